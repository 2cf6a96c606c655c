// The distinct stacks of a profile, or of two that are compared, in flat arrays that are quick to scan.

import { FrameTable } from "./frames.js";

/** Stands before and after each stack. */
export const END = -1;

/**
 * @typedef {object} Side
 * @property {import("./profile.js").Profile} profile
 * @property {Float64Array} values one for each sample
 * @property {number} scale what the values are multiplied by
 */

/** @typedef {{value: number, base: number}} Amount `base` is 0 unless there is a comparison */

/** @param {Side} side */
function valuesByStack({ profile, values, scale }) {
  const { stack } = profile.samples;
  const sums = new Float64Array(stack.reduce((most, number) => Math.max(most, number), 0) + 1);
  values.forEach((value, sample) => (sums[stack[sample]] += value * scale));
  return sums;
}

export class Stacks {
  /** Frame numbers: END, a stack from its root to its leaf, END, the next stack, and so on. */
  frames = new Int32Array(1024).fill(END);

  /** @type {number[]} where in `frames` each stack starts; one more entry marks the end */
  starts = [1];

  /** @type {number[]} */
  values = [];

  /** @type {number[]} */
  baseValues = [];

  /**
   * @param {string} by
   * @param {Side} side
   * @param {Side} [base]
   */
  constructor(by, side, base) {
    this.table = new FrameTable(by);
    this.compared = Boolean(base);
    this.total = { value: 0, base: 0 };
    this.#addSide(side, false);
    if (base) this.#addSide(base, true);
  }

  get count() {
    return this.values.length;
  }

  /**
   * @param {Side} side
   * @param {boolean} isBase
   */
  #addSide(side, isBase) {
    const { profile } = side;
    const encoded = profile.stacks;
    const sums = valuesByStack(side);
    const expanded = profile.locations.map((location) => this.table.add(profile, location));
    /** @type {number[][]} */
    const path = [];
    for (let at = 0, stack = 0; at < encoded.length; stack++) {
      let depth = encoded[at++];
      for (let added = encoded[at++]; added > 0; added--) path[depth++] = expanded[encoded[at++]];
      if (!sums[stack]) continue;
      if (depth > 0) this.#appendFrames(path, depth);
      else this.#appendFrames([[this.table.noStack()]], 1);
      this.values.push(isBase ? 0 : sums[stack]);
      this.baseValues.push(isBase ? sums[stack] : 0);
      this.total[isBase ? "base" : "value"] += sums[stack];
    }
  }

  /**
   * @param {number[][]} path
   * @param {number} depth how much of the path counts
   */
  #appendFrames(path, depth) {
    const joinsRepeats = this.table.by === "class";
    let end = this.starts[this.count];
    for (let level = 0; level < depth; level++) {
      const frames = path[level];
      this.#reserve(end + frames.length + 1);
      for (let at = 0; at < frames.length; at++)
        if (!joinsRepeats || frames[at] !== this.frames[end - 1]) this.frames[end++] = frames[at];
    }
    this.#reserve(end + 1);
    this.frames[end] = END;
    this.starts.push(end + 1);
  }

  /** @param {number} size */
  #reserve(size) {
    if (size <= this.frames.length) return;
    const larger = new Int32Array(2 * size);
    larger.set(this.frames);
    this.frames = larger;
  }

  /**
   * Self and total for each frame that occurs. A recursive function counts once in a stack.
   * @returns {{frame: number, self: Amount, total: Amount}[]}
   */
  totals() {
    const size = this.table.frames.length;
    const [self, baseSelf, total, baseTotal] = [0, 0, 0, 0].map(() => new Float64Array(size));
    const lastSeenIn = new Int32Array(size).fill(-1);
    const { frames, starts, values, baseValues } = this;
    for (let stack = 0; stack < values.length; stack++) {
      let frame = END;
      for (let at = starts[stack]; frames[at] !== END; at++) {
        frame = frames[at];
        if (lastSeenIn[frame] === stack) continue;
        lastSeenIn[frame] = stack;
        total[frame] += values[stack];
        baseTotal[frame] += baseValues[stack];
      }
      self[frame] += values[stack];
      baseSelf[frame] += baseValues[stack];
    }
    return [...lastSeenIn.keys()]
      .filter((frame) => lastSeenIn[frame] >= 0)
      .map((frame) => ({
        frame,
        self: { value: self[frame], base: baseSelf[frame] },
        total: { value: total[frame], base: baseTotal[frame] },
      }));
  }

  /**
   * The value of the stacks that hold any of these frames.
   * @param {boolean[]} found by frame number
   */
  valueWith(found) {
    let value = 0;
    for (let stack = 0; stack < this.count; stack++) {
      let at = this.starts[stack];
      while (this.frames[at] !== END && !found[this.frames[at]]) at++;
      if (this.frames[at] !== END) value += this.values[stack];
    }
    return value;
  }

  /** The folded format: a line for each stack, with its names and its value. */
  folded() {
    const names = this.table.frames.map(({ name }) => name.replace(/[;\p{Cc}]/gu, "_"));
    return this.values.flatMap((value, stack) => {
      const frames = [...this.frames.subarray(this.starts[stack], this.starts[stack + 1] - 1)];
      return value ? [`${frames.map((frame) => names[frame]).join(";")} ${value}\n`] : [];
    });
  }
}
