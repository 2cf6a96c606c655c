// Use over time, as stacked bars.

import { clamp, DAY, MARGIN, roundNumber, roundTime, windowMarks } from "./axis.js";
import { clearCanvas, element, swatch, themeValue } from "./dom.js";
import { formatClock, formatDate, formatRange } from "./format.js";

/** @typedef {{name: string, color: string, steps: number[]}} Series `color` names one in the style sheet */

const LABEL_SPACING = 110;

export class Chart {
  #plot = { width: 1, height: 1 };

  /**
   * @param {import("./state.js").Range} span
   * @param {number} stepMs
   * @param {Series[]} series
   * @param {(value: number) => string} format
   */
  constructor(span, stepMs, series, format) {
    this.span = span;
    this.cellMs = this.columnMs = stepMs;
    this.series = series;
    this.format = format;
    this.sums = Array.from({ length: Math.round((span.to - span.from) / stepMs) }, (_, step) =>
      series.reduce((sum, { steps }) => sum + (steps[step] ?? 0), 0),
    );
    this.most = roundNumber(Math.max(...this.sums));
  }

  /** @param {number} time */
  #x(time) {
    return (
      MARGIN.left + this.#plot.width * clamp((time - this.span.from) / (this.span.to - this.span.from), 0, 1)
    );
  }

  /** @param {number} value */
  #y(value) {
    return Math.round(MARGIN.top + this.#plot.height * (1 - value / this.most));
  }

  /** @param {number} x */
  cellAt(x) {
    return clamp(
      Math.floor(((x - MARGIN.left) / this.#plot.width) * this.sums.length),
      0,
      this.sums.length - 1,
    );
  }

  /** @param {number} step */
  describe(step) {
    const from = this.span.from + step * this.cellMs;
    const rows = this.series
      .filter(({ steps }) => steps[step] > 0)
      .flatMap(({ name, color, steps }) => [
        element("dt", {}, swatch(`var(--${color})`), name),
        element("dd", {}, this.format(steps[step])),
      ]);
    return [element("strong", {}, formatRange(from, from + this.cellMs)), element("dl", {}, ...rows)];
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {import("./picker.js").Windows} windows
   */
  draw(canvas, windows) {
    const { context, width, height } = clearCanvas(canvas);
    this.#plot = { width: width - MARGIN.left - MARGIN.right, height: height - MARGIN.top - MARGIN.bottom };
    if (this.#plot.width <= 0) return;
    const marks = windowMarks(windows);
    this.#drawAxes(context);
    this.#drawBars(context, marks);
    context.textAlign = "left";
    for (const { from, to, color, name } of marks) {
      const [left, right] = [Math.round(this.#x(from)), Math.round(this.#x(to))];
      context.fillStyle = context.strokeStyle = color;
      context.fillText(name, left + 1, MARGIN.top / 2 - 1);
      context.strokeRect(left - 0.5, MARGIN.top - 2.5, right - left, this.#plot.height + 3);
      context.globalAlpha = 0.08;
      context.fillRect(left, MARGIN.top - 2, right - left, this.#plot.height + 2);
      context.globalAlpha = 1;
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawAxes(context) {
    const [ink, rule] = [themeValue("muted"), themeValue("rule")];
    context.textAlign = "right";
    for (const value of [0, this.most / 2, this.most]) {
      context.fillStyle = rule;
      context.fillRect(MARGIN.left, this.#y(value), this.#plot.width, 1);
      context.fillStyle = ink;
      context.fillText(value ? this.format(value) : "0", MARGIN.left - 6, this.#y(value), MARGIN.left - 6);
    }
    const { from, to } = this.span;
    const every = roundTime(Math.max(1000, ((to - from) * LABEL_SPACING) / this.#plot.width));
    const zone = new Date(from).getTimezoneOffset() * 60_000;
    context.textAlign = "center";
    for (let time = Math.ceil((from - zone) / every) * every + zone; time < to; time += every) {
      const isMidnight = (time - zone) % DAY === 0;
      const text = isMidnight ? formatDate(time) : formatClock(time).slice(0, every < 60_000 ? 8 : 5);
      context.fillRect(Math.round(this.#x(time)), this.#y(0), 1, 4);
      context.fillText(text, this.#x(time), this.#y(0) + 12);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./state.js").Range[]} picked
   */
  #drawBars(context, picked) {
    const colors = this.series.map(({ color }) => themeValue(color));
    const gap = this.#plot.width / this.sums.length >= 4 ? 1 : 0;
    for (let step = 0; step < this.sums.length; step++) {
      const time = this.span.from + step * this.cellMs;
      const [left, right] = [Math.round(this.#x(time)), Math.round(this.#x(time + this.cellMs))];
      const isPicked = picked.some(({ from, to }) => time < to && time + this.cellMs > from);
      context.globalAlpha = picked.length === 0 || isPicked ? 1 : 0.4;
      let below = 0;
      this.series.forEach(({ steps }, index) => {
        const above = below + (steps[step] ?? 0);
        context.fillStyle = colors[index];
        context.fillRect(left, this.#y(above), right - left - gap, this.#y(below) - this.#y(above));
        below = above;
      });
    }
    context.globalAlpha = 1;
  }
}
