// A profile or a comparison, grouped by function, class or line, with all that is computed from it.

import { changeColor, frameColor, neutralColor } from "./colors.js";
import { element, span, swatch } from "./dom.js";
import { formatChange, formatShare, formatValue } from "./format.js";
import { Stacks } from "./stacks.js";
import { ALL, treeAround, wholeTree } from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */

/**
 * @typedef {object} Subject
 * @property {import("./stacks.js").Side} side
 * @property {import("./stacks.js").Side} [base]
 * @property {string} [serviceKey] a label whose values become the roots of the stacks
 * @property {string} unit
 * @property {number} sampleCount 0 if the profile does not say
 */

/** @type {(color: string, text: string) => HTMLElement} */
const legendEntry = (color, text) => span("entry", swatch(color), text);

export class Analysis {
  /** @type {Map<string, TreeNode>} */
  #trees = new Map();

  /**
   * @param {Subject} subject
   * @param {string} by
   */
  constructor(subject, by) {
    this.subject = subject;
    this.stacks = new Stacks(by, subject);
    this.rows = this.stacks.totals();
  }

  /**
   * @param {1 | -1} direction
   * @param {number} frame
   */
  tree(direction, frame) {
    const key = `${direction} ${frame}`;
    let tree = this.#trees.get(key);
    if (tree) return tree;
    tree = frame === ALL ? wholeTree(this.stacks, direction) : treeAround(this.stacks, direction, frame);
    if (this.#trees.size > 8) this.#trees.clear();
    this.#trees.set(key, tree);
    return tree;
  }

  legend() {
    if (this.stacks.compared)
      return [
        legendEntry(changeColor(2, 1), "Less than before"),
        legendEntry(changeColor(1, 2), "More than before"),
        legendEntry(neutralColor(), "Within 5%, or within sampling error"),
      ];
    /** @type {Map<string, number>} */
    const shares = new Map();
    for (const { frame, self } of this.rows) {
      const { category } = this.stacks.table.frames[frame];
      shares.set(category, (shares.get(category) ?? 0) + self.value / this.stacks.total.value);
    }
    return [...shares]
      .filter(([, share]) => share !== 0)
      .sort((a, b) => b[1] - a[1])
      .map(([category, share]) => legendEntry(frameColor(category), `${category} ${formatShare(share)}`));
  }

  /**
   * Whether sampling alone would make the sides differ by this much, more than 1 time in 20.
   * @param {import("./stacks.js").Amount} amount
   */
  isChance({ value, base }) {
    const { sampleCount, base: before } = this.subject;
    const valuePerSample = sampleCount && this.stacks.total.value / sampleCount;
    return (value - base) ** 2 < 1.96 ** 2 * valuePerSample * (value + base * (before?.scale ?? 1));
  }

  /** @param {TreeNode} node */
  color(node) {
    const frame = this.stacks.table.frames[node.frame];
    if (this.stacks.compared)
      return this.isChance(node) ? neutralColor() : changeColor(node.base, node.value);
    return frame ? frameColor(frame.category, frame.name) : neutralColor();
  }

  /** @param {number} value */
  #amountText(value) {
    const { unit, sampleCount } = this.subject;
    const share = value / this.stacks.total.value;
    const error = 1.96 * Math.sqrt((share * (1 - share)) / sampleCount);
    const margin =
      Number.isFinite(error) && error > 0 ? ` ± ${(100 * error).toFixed(error < 0.001 ? 2 : 1)}` : "";
    return `${formatValue(value, unit)} · ${formatShare(share)}${margin}`;
  }

  /** @param {TreeNode} node */
  describe(node) {
    const { unit } = this.subject;
    const frame = this.stacks.table.frames[node.frame];
    const facts = this.stacks.compared
      ? [
          ["Before", formatValue(node.base, unit)],
          ["After", formatValue(node.value, unit)],
          [
            "Change",
            formatChange(node.base, node.value) + (this.isChance(node) ? ", within sampling error" : ""),
          ],
        ]
      : [["Total", this.#amountText(node.value)]];
    if (frame && node.direction > 0 && !this.stacks.compared)
      facts.push([
        "Self",
        this.#amountText(node.children.reduce((left, child) => left - child.value, node.value)),
      ]);
    if (frame) facts.push(["Kind", frame.category], ["Source", frame.file], ["Object", frame.object]);
    const items = facts.flatMap(([term, text]) =>
      text ? [element("dt", {}, term), element("dd", {}, text)] : [],
    );
    return [element("strong", {}, node.name), element("dl", {}, ...items)];
  }
}
