// Call trees that grow only where they are looked at, so that a huge profile costs what is on the screen.

import { END } from "./stacks.js";

/** @typedef {import("./stacks.js").Stacks} Stacks */

/** The frame number of a node that stands for all stacks. */
export const ALL = -1;

export class TreeNode {
  value = 0;
  base = 0;

  /** @type {number[]} pairs of a stack that passes through here, and the position of its next frame */
  #cursors = [];

  /** @type {TreeNode[] | undefined} */
  #children;

  /**
   * @param {Stacks} stacks
   * @param {1 | -1} direction 1 towards callees, -1 towards callers
   * @param {number} frame
   * @param {TreeNode} [parent]
   */
  constructor(stacks, direction, frame, parent) {
    this.stacks = stacks;
    this.direction = direction;
    this.frame = frame;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** How wide it is drawn. Both sides of a comparison count, so that what has gone can be seen. */
  get weight() {
    return Math.abs(this.value) + Math.abs(this.base);
  }

  get name() {
    return this.frame === ALL ? "all" : this.stacks.table.frames[this.frame].name;
  }

  get id() {
    return this.stacks.table.frames[this.frame]?.id ?? "";
  }

  /**
   * @param {number} stack
   * @param {number} next
   */
  addStack(stack, next) {
    this.#cursors.push(stack, next);
    this.value += this.stacks.values[stack];
    this.base += this.stacks.baseValues[stack];
  }

  /** The heaviest first. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<number, TreeNode>} */
    const byFrame = new Map();
    const cursors = this.#cursors;
    const { frames } = this.stacks;
    /** @type {TreeNode | undefined} */
    let child;
    for (let at = 0; at < cursors.length; at += 2) {
      const frame = frames[cursors[at + 1]];
      if (frame === END) continue;
      if (child?.frame !== frame) child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = new TreeNode(this.stacks, this.direction, frame, this)));
      child.addStack(cursors[at], cursors[at + 1] + this.direction);
    }
    this.#cursors = [];
    this.#children = [...byFrame.values()].sort((a, b) => b.weight - a.weight || a.frame - b.frame);
    return this.#children;
  }

  /** The nodes from the root down to this one. */
  path() {
    /** @type {TreeNode[]} */
    const nodes = [this];
    for (let node = this.parent; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  /**
   * Follows frames down for as long as they exist.
   * @param {string[]} ids
   */
  descend(ids) {
    /** @type {TreeNode} */
    let node = this;
    for (const id of ids) {
      const child = node.children.find((candidate) => candidate.id === id);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/**
 * All stacks, from their roots (direction 1) or from their leaves (-1).
 * @param {Stacks} stacks
 * @param {1 | -1} direction
 */
export function wholeTree(stacks, direction) {
  const root = new TreeNode(stacks, direction, ALL);
  for (let stack = 0; stack < stacks.count; stack++)
    root.addStack(stack, direction > 0 ? stacks.starts[stack] : stacks.starts[stack + 1] - 2);
  return root;
}

/**
 * What a frame calls (direction 1) or is called by (-1), from its outermost call in each stack.
 * @param {Stacks} stacks
 * @param {1 | -1} direction
 * @param {number} frame
 */
export function treeAround(stacks, direction, frame) {
  const root = new TreeNode(stacks, direction, frame);
  for (let stack = 0; stack < stacks.count; stack++) {
    let at = stacks.starts[stack];
    while (stacks.frames[at] !== END && stacks.frames[at] !== frame) at++;
    if (stacks.frames[at] === frame) root.addStack(stack, at + direction);
  }
  return root;
}
