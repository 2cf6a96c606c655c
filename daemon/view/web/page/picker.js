// A canvas of cells of time, on which the pointer or the keyboard picks a window.

import { byId } from "./dom.js";
import { changeState, currentState, parseRange, rangeText } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./state.js").Range} Range */
/** @typedef {{window?: Range, baseWindow?: Range}} Windows */

/**
 * @typedef {object} Picture
 * @property {Range} span
 * @property {number} cellMs
 * @property {number} columnMs how far the left and right keys move
 * @property {(x: number, y: number) => number} cellAt counted from 0
 * @property {(cell: number) => HTMLElement[]} describe
 * @property {(canvas: HTMLCanvasElement, windows: Windows) => void} draw
 */

export class WindowPicker {
  #canvas = byId("chart", HTMLCanvasElement);

  /** @type {Picture | undefined} */
  #picture;

  /** @type {{key: keyof Windows, first: number, last: number} | undefined} */
  #drag;

  constructor() {
    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => this.#onDown(event);
    canvas.onpointermove = (event) => this.#onMove(event);
    canvas.onpointerup = () => this.#onUp();
    canvas.onpointercancel = () => (this.#drag = undefined);
    canvas.onpointerleave = hideTooltip;
    canvas.onkeydown = (event) => this.#onKey(event);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** @param {Picture} picture */
  show(picture) {
    this.#picture = picture;
    byId("time").hidden = false;
    this.draw();
  }

  draw() {
    const { window, compare, baseWindow } = currentState();
    const windows = {
      window: parseRange(window),
      baseWindow: parseRange(compare === "window" ? baseWindow : ""),
    };
    if (this.#drag) windows[this.#drag.key] = this.#draggedRange();
    this.#picture?.draw(this.#canvas, windows);
  }

  /** @returns {keyof Windows} */
  #target() {
    const picksBase =
      currentState().compare === "window" && byId("picks", HTMLSelectElement).value === "base";
    return picksBase ? "baseWindow" : "window";
  }

  #draggedRange() {
    if (!this.#drag || !this.#picture) return undefined;
    const { first, last } = this.#drag;
    const { span, cellMs } = this.#picture;
    return {
      from: span.from + Math.min(first, last) * cellMs,
      to: span.from + (Math.max(first, last) + 1) * cellMs,
    };
  }

  /** @param {PointerEvent} event */
  #onDown(event) {
    if (!this.#picture || event.button !== 0) return;
    const cell = this.#picture.cellAt(event.offsetX, event.offsetY);
    this.#drag = { key: event.shiftKey ? "baseWindow" : this.#target(), first: cell, last: cell };
    this.#canvas.setPointerCapture(event.pointerId);
    this.draw();
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    if (!this.#picture) return;
    const cell = this.#picture.cellAt(event.offsetX, event.offsetY);
    showTooltip(event, ...this.#picture.describe(cell));
    if (!this.#drag) return;
    this.#drag.last = cell;
    this.draw();
  }

  #onUp() {
    const key = this.#drag?.key;
    const text = rangeText(this.#draggedRange());
    this.#drag = undefined;
    if (key === "baseWindow") changeState({ baseWindow: text, compare: "window" });
    else if (key) changeState({ window: text, snapshot: "" });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const direction = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    if (!this.#picture || !direction || event.altKey) return;
    event.preventDefault();
    const { span, columnMs } = this.#picture;
    const key = this.#target();
    const old = parseRange(currentState()[key]);
    const start = direction > 0 ? span.from : span.to - columnMs;
    const range = old
      ? { from: old.from + (event.shiftKey ? 0 : direction * columnMs), to: old.to + direction * columnMs }
      : { from: start, to: start + columnMs };
    if (range.from >= span.from && range.from < range.to && range.to <= span.to)
      changeState({ [key]: rangeText(range), snapshot: "" }, { replace: Boolean(old) });
  }
}
