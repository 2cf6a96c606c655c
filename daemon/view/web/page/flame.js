// A flame graph on a canvas. The canvas is only as large as the visible part, however deep the tree is.

import { clearCanvas, element, themeValue } from "./dom.js";
import { splitName } from "./names.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {{node: TreeNode, x: number, width: number}} Box */

/**
 * @typedef {object} Scene
 * @property {TreeNode} zoom the node that fills the width
 * @property {number | undefined} selected a frame to outline wherever it occurs
 * @property {(node: TreeNode) => string} color
 * @property {(node: TreeNode) => string} note follows the name where there is room
 * @property {(node: TreeNode) => HTMLElement[]} describe
 */

const ROW_HEIGHT = 20;
const NARROWEST = 1;
const NARROWEST_WITH_TEXT = 28;
const PADDING = 4;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function shorten(context, text, room) {
  const fits = (/** @type {string} */ some) => some.length < room && context.measureText(some).width <= room;
  if (fits(text)) return text;
  const [qualifier, rest] = splitName(text);
  if (qualifier && fits(`…${rest}`)) return `…${rest}`;
  let kept = rest.slice(0, Math.ceil(room / 3));
  for (let width; kept && (width = context.measureText(`${kept}…`).width) > room; )
    kept = kept.slice(0, Math.min(kept.length - 1, Math.floor((kept.length * room) / width)));
  return kept && `${kept}…`;
}

export class FlameGraph {
  /** @type {Box[][]} by depth, and from left to right */
  #rows = [];

  /** @type {{depth: number, x: number, width: number}[]} the room of calls that are too narrow to draw */
  #crowds = [];

  /** @type {Scene | undefined} */
  #scene;

  /** @type {TreeNode | undefined} where the keyboard is */
  #cursor;

  #canvas = element("canvas", {});
  #spacer = element("div", {}, this.#canvas);
  #width = 0;

  /** How many branches are too narrow to be drawn. */
  hiddenCount = 0;

  /**
   * @param {HTMLElement} pane
   * @param {{upwards?: boolean, onPick: (node: TreeNode) => void, onLayout?: () => void}} options
   */
  constructor(pane, options) {
    this.pane = pane;
    this.options = options;
    pane.append(this.#spacer);
    pane.addEventListener("scroll", () => this.#draw());
    pane.addEventListener("keydown", (event) => this.#onKey(event));
    pane.addEventListener("blur", () => this.#moveCursor(undefined));
    this.#canvas.addEventListener("pointermove", (event) => this.#onHover(event));
    this.#canvas.addEventListener("pointerleave", hideTooltip);
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) options.onPick(box.node);
    });
    new ResizeObserver(() => this.#layOut()).observe(pane);
  }

  /** @param {Scene} scene */
  show(scene) {
    const moved = scene.zoom !== this.#scene?.zoom;
    this.#scene = scene;
    if (moved || this.#width !== this.pane.clientWidth) this.#layOut();
    if (moved) this.#reveal(scene.zoom.depth);
    this.#draw();
  }

  #layOut() {
    this.#width = this.pane.clientWidth;
    if (!this.#scene || this.#width === 0) return;
    this.hiddenCount = 0;
    this.#crowds = [];
    this.#rows = this.#scene.zoom.path().map((node) => [{ node, x: 0, width: this.#width }]);
    for (let row; (row = this.#rows[this.#rows.length - 1].flatMap((box) => this.#boxesBelow(box))).length; )
      this.#rows.push(row);
    this.#spacer.style.height = `${this.#height}px`;
    this.#canvas.style.height = `${this.pane.clientHeight}px`;
    if (this.options.upwards) this.#reveal(this.#scene.zoom.depth);
    this.#draw();
    this.options.onLayout?.();
  }

  get #height() {
    return Math.max(this.#rows.length * ROW_HEIGHT, this.pane.clientHeight);
  }

  /** @param {Box} parent */
  #boxesBelow(parent) {
    const { children, weight } = parent.node;
    const childWeight = children.reduce((sum, child) => sum + child.weight, 0);
    const scale = parent.width / Math.max(weight, childWeight);
    /** @type {Box[]} */
    const boxes = [];
    let { x } = parent;
    for (const node of children) {
      const width = node.weight * scale;
      if (!(width >= NARROWEST)) break;
      boxes.push({ node, x, width });
      x += width;
    }
    this.hiddenCount += children.length - boxes.length;
    const width = parent.x + childWeight * scale - x;
    if (width >= NARROWEST) this.#crowds.push({ depth: parent.node.depth + 1, x, width });
    return boxes;
  }

  /** @param {number} depth */
  #rowTop(depth) {
    const top = this.options.upwards ? this.#height - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT;
    return top - this.pane.scrollTop;
  }

  /** @param {number} depth */
  #reveal(depth) {
    const top = this.#rowTop(depth);
    const room = this.pane.clientHeight - ROW_HEIGHT;
    if (top < 0 || top > room) this.pane.scrollTop += top - room / 2;
  }

  #draw() {
    const scene = this.#scene;
    if (!scene) return;
    const { context, height } = clearCanvas(this.#canvas);
    const ink = themeValue("frame-text");
    this.#drawCrowds(context);
    context.strokeStyle = themeValue("text");
    this.#rows.forEach((row, depth) => {
      const top = this.#rowTop(depth);
      if (top < -ROW_HEIGHT || top > height) return;
      context.globalAlpha = depth < scene.zoom.depth ? 0.55 : 1;
      for (const box of row) {
        const { node, x, width } = box;
        context.fillStyle = scene.color(node);
        context.fillRect(x, top, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
        context.fillStyle = ink;
        if (width >= NARROWEST_WITH_TEXT) this.#drawText(context, box, scene.note(node), top);
        context.lineWidth = node === this.#cursor ? 3 : 1;
        if (node === this.#cursor || (node.frame === scene.selected && width > 3))
          context.strokeRect(x + 0.5, top + 0.5, width - 2, ROW_HEIGHT - 2);
      }
    });
  }

  /**
   * Stripes, since a gap would be read as the caller's own time.
   * @param {CanvasRenderingContext2D} context
   */
  #drawCrowds(context) {
    context.fillStyle = themeValue("hatch");
    for (const { depth, x, width } of this.#crowds) {
      const top = this.#rowTop(depth);
      for (let at = Math.ceil(x); at < x + width - 1; at += 2) context.fillRect(at, top, 1, ROW_HEIGHT - 1);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {string} note
   * @param {number} top
   */
  #drawText(context, { node, x, width }, note, top) {
    const name = shorten(context, node.name, width - 2 * PADDING);
    context.fillText(name, x + PADDING, top + ROW_HEIGHT / 2);
    const noteAt = context.measureText(name).width + 3 * PADDING;
    if (noteAt + context.measureText(note).width + PADDING > width) return;
    context.save();
    context.globalAlpha *= 0.68;
    context.fillText(note, x + noteAt, top + ROW_HEIGHT / 2);
    context.restore();
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX: x, offsetY: y }) {
    const depth = Math.floor((y - this.#rowTop(0)) / ROW_HEIGHT) * (this.options.upwards ? -1 : 1);
    return this.#rows[depth]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** @param {PointerEvent} event */
  #onHover(event) {
    const box = this.#boxAt(event);
    this.#canvas.style.cursor = box ? "pointer" : "";
    if (box && this.#scene) showTooltip(event, ...this.#scene.describe(box.node));
    else hideTooltip();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.#scene || event.altKey || !/^(Arrow|Enter)/.test(event.key)) return;
    event.preventDefault();
    const visible = (/** @type {TreeNode | undefined} */ node) =>
      node && this.#rows[node.depth]?.find((box) => box.node === node);
    const box = visible(this.#cursor) ?? visible(this.#scene.zoom);
    if (!box) return;
    const { node } = box;
    const row = this.#rows[node.depth];
    let next = box;
    if (event.key === "Enter") this.options.onPick(node);
    else if (event.key === "ArrowLeft") next = row[row.indexOf(box) - 1];
    else if (event.key === "ArrowRight") next = row[row.indexOf(box) + 1];
    else if ((event.key === "ArrowUp") === Boolean(this.options.upwards))
      next = visible(node.children[0]) ?? box;
    else next = visible(node.parent) ?? box;
    this.#moveCursor(visible((next ?? box).node));
  }

  /** @param {Box | undefined} box */
  #moveCursor(box) {
    this.#cursor = box?.node;
    if (box && this.#scene) {
      this.#reveal(box.node.depth);
      const { left, top } = this.pane.getBoundingClientRect();
      const point = { clientX: left + box.x, clientY: top + this.#rowTop(box.node.depth) + ROW_HEIGHT / 2 };
      showTooltip(point, ...this.#scene.describe(box.node));
    } else {
      hideTooltip();
    }
    this.#draw();
  }
}
