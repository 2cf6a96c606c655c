// Sub-second time: each column is a stretch of the recording, read from the bottom up.

import { clamp, MARGIN, ROUND_TIMES, roundTime, windowMarks } from "./axis.js";
import { heatColor } from "./colors.js";
import { clearCanvas, element, themeValue } from "./dom.js";
import { formatDuration, formatOffsets, formatValue } from "./format.js";

const ROWS = 20;
const MOST_COLUMNS = 150;
const LEAST_SAMPLES_PER_CELL = 2;
const LABEL_SPACING = 80;

export class HeatMap {
  #size = { width: 1, height: 1 }; // of a cell

  /**
   * @param {number[]} times of each sample, since the start
   * @param {Float64Array} values
   * @param {string} unit
   * @param {number} durationMs
   */
  constructor(times, values, unit, durationMs) {
    const end = times.reduce((latest, time) => Math.max(latest, time + 0.001), Math.max(durationMs, 1));
    const columns = clamp(times.length / ROWS / LEAST_SAMPLES_PER_CELL, 10, MOST_COLUMNS);
    this.unit = unit;
    this.columnMs = roundTime(Math.max(ROUND_TIMES[0], end / columns));
    this.cellMs = this.columnMs / ROWS;
    this.span = { from: 0, to: Math.ceil(end / this.columnMs) * this.columnMs };
    this.cells = new Float64Array(Math.ceil(end / this.cellMs));
    values.forEach((value, sample) => (this.cells[Math.floor(times[sample] / this.cellMs)] += value));
    this.most = Math.max(...this.cells);
  }

  get #columnCount() {
    return this.span.to / this.columnMs;
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  cellAt(x, y) {
    const column = clamp(Math.floor((x - MARGIN.left) / this.#size.width), 0, this.#columnCount - 1);
    return column * ROWS + clamp(ROWS - 1 - Math.floor((y - MARGIN.top) / this.#size.height), 0, ROWS - 1);
  }

  /** @param {number} cell */
  describe(cell) {
    return [
      element("strong", {}, formatOffsets(cell * this.cellMs, (cell + 1) * this.cellMs)),
      element("div", {}, formatValue(this.cells[cell] ?? 0, this.unit)),
    ];
  }

  /**
   * The rectangle of the cells from `first` up to `last`, which are in one column.
   * @param {number} first
   * @param {number} last
   * @returns {[x: number, y: number, width: number, height: number]}
   */
  #rectangle(first, last) {
    const x = (/** @type {number} */ column) => Math.round(MARGIN.left + column * this.#size.width);
    const y = (/** @type {number} */ row) => Math.round(MARGIN.top + (ROWS - row) * this.#size.height);
    const column = Math.floor(first / ROWS);
    return [
      x(column),
      y((last % ROWS) + 1),
      x(column + 1) - x(column),
      y(first % ROWS) - y((last % ROWS) + 1),
    ];
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {import("./picker.js").Windows} windows
   */
  draw(canvas, windows) {
    const { context, width, height } = clearCanvas(canvas);
    if (width <= MARGIN.left + MARGIN.right) return;
    this.#size = {
      width: (width - MARGIN.left - MARGIN.right) / this.#columnCount,
      height: (height - MARGIN.top - MARGIN.bottom) / ROWS,
    };
    const marks = windowMarks(windows);
    this.cells.forEach((value, cell) => {
      const time = cell * this.cellMs;
      const isPicked = marks.some(({ from, to }) => time >= from && time < to);
      const [x, y, cellWidth, cellHeight] = this.#rectangle(cell, cell);
      context.globalAlpha = marks.length === 0 || isPicked ? 1 : 0.3;
      context.fillStyle = heatColor(value / this.most);
      context.fillRect(x, y, cellWidth - 1, cellHeight);
    });
    context.globalAlpha = 1;
    for (const { from, to, color, name } of marks) {
      const [left, right] = [from, Math.min(to, this.span.to) - this.cellMs].map((time) => {
        const cell = Math.floor(time / this.cellMs);
        return this.#rectangle(cell, cell)[0];
      });
      context.fillStyle = color;
      context.fillRect(left, MARGIN.top - 4, right - left + this.#size.width - 1, 3);
      context.fillText(name, left, MARGIN.top / 2 - 2);
    }
    this.#drawAxes(context, height - MARGIN.bottom);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} bottom
   */
  #drawAxes(context, bottom) {
    context.fillStyle = themeValue("muted");
    const least = Math.ceil(LABEL_SPACING / this.#size.width);
    const round = ROUND_TIMES.find((time) => time >= least * this.columnMs && time % this.columnMs === 0);
    const every = round ? round / this.columnMs : least;
    for (let column = 0; column < this.#columnCount; column += every)
      context.fillText(
        formatDuration(column * this.columnMs),
        MARGIN.left + column * this.#size.width,
        bottom + 12,
      );
    context.textAlign = "right";
    context.fillText("+0", MARGIN.left - 6, bottom - 4);
    context.fillText(`+${formatDuration(this.columnMs)}`, MARGIN.left - 6, MARGIN.top + 4);
  }
}
