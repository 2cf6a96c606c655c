// The distinct stacks of a profile, or of two that are compared, in flat arrays that are quick to scan.

import { FrameTable, SERVICE } from "./frames.js";

/** Stands before and after each stack. */
export const END = -1;

/**
 * @typedef {object} Side
 * @property {import("./profile.js").Profile} profile
 * @property {Float64Array} values one for each sample
 * @property {number} scale what the values are multiplied by
 */

/** @typedef {{value: number, base: number}} Amount `base` is 0 unless there is a comparison */

/**
 * Lists of the selected samples, one for each stack: `first[stack]`, then `next[sample]` until END.
 * @param {Side} side
 */
function samplesByStack({ profile, values }) {
  const { stack } = profile.samples;
  const first = new Int32Array(stack.reduce((most, number) => Math.max(most, number), 0) + 1).fill(END);
  const next = new Int32Array(stack.length);
  for (let sample = 0; sample < stack.length; sample++) {
    if (values[sample] === 0) continue;
    next[sample] = first[stack[sample]];
    first[stack[sample]] = sample;
  }
  return { first, next };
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
   * @param {import("./analysis.js").Subject} subject
   */
  constructor(by, { side, base, serviceKey }) {
    this.table = new FrameTable(by);
    this.compared = Boolean(base);
    this.total = { value: 0, base: 0 };
    this.#addSide(side, false, serviceKey);
    if (base) this.#addSide(base, true, serviceKey);
  }

  get count() {
    return this.values.length;
  }

  /**
   * @param {Side} side
   * @param {boolean} isBase
   * @param {string} [serviceKey]
   */
  #addSide(side, isBase, serviceKey) {
    const { profile, values, scale } = side;
    const encoded = profile.stacks;
    const { first, next } = samplesByStack(side);
    const expanded = profile.locations.map((location) => this.table.add(profile, location));
    const roots = profile.labelSets.map((labels) =>
      serviceKey ? this.table.service(labels[serviceKey]) : END,
    );
    const noStack = [[this.table.noStack()]];
    /** @type {number[][]} */
    const path = [];
    for (let at = 0, stack = 0; stack < first.length; stack++) {
      let depth = encoded[at++];
      for (let added = encoded[at++]; added > 0; added--) path[depth++] = expanded[encoded[at++]];
      // Neighbouring samples with one root add up. Others repeat the stack, which only takes room.
      for (let sample = first[stack], lastRoot; sample !== END; sample = next[sample]) {
        const root = roots[profile.samples.labelSet[sample]];
        if (root !== lastRoot) this.#appendStack(root, depth ? path : noStack, depth || 1);
        lastRoot = root;
        (isBase ? this.baseValues : this.values)[this.count - 1] += values[sample] * scale;
        this.total[isBase ? "base" : "value"] += values[sample] * scale;
      }
    }
  }

  /**
   * @param {number} root a frame that comes before the path, or END
   * @param {number[][]} path
   * @param {number} depth how much of the path counts
   */
  #appendStack(root, path, depth) {
    const joinsRepeats = this.table.by === "class";
    let end = this.starts[this.count];
    this.#reserve(end + 1);
    if (root !== END) this.frames[end++] = root;
    for (let level = 0; level < depth; level++) {
      const frames = path[level];
      this.#reserve(end + frames.length + 1);
      for (let at = 0; at < frames.length; at++)
        if (!joinsRepeats || frames[at] !== this.frames[end - 1]) this.frames[end++] = frames[at];
    }
    this.frames[end] = END;
    this.starts.push(end + 1);
    this.values.push(0);
    this.baseValues.push(0);
  }

  /** @param {number} size */
  #reserve(size) {
    if (size <= this.frames.length) return;
    const larger = new Int32Array(2 * size);
    larger.set(this.frames);
    this.frames = larger;
  }

  /**
   * Self and total for each frame of code that occurs. A recursive function counts once in a stack.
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
      .filter((frame) => lastSeenIn[frame] >= 0 && this.table.frames[frame].category !== SERVICE)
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
    /** @type {Map<string, number>} */
    const sums = new Map();
    this.values.forEach((value, stack) => {
      const frames = [...this.frames.subarray(this.starts[stack], this.starts[stack + 1] - 1)];
      const text = frames.map((frame) => names[frame]).join(";");
      if (value) sums.set(text, (sums.get(text) ?? 0) + value);
    });
    return [...sums].map(([text, value]) => `${text} ${value}\n`);
  }
}
