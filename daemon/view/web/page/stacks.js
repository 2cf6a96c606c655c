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
 * The array, or a larger copy of it.
 * @param {Int32Array} array
 * @param {number} size
 */
function withRoom(array, size) {
  if (size <= array.length) return array;
  const larger = new Int32Array(2 * size);
  larger.set(array);
  return larger;
}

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

/**
 * The build IDs on the stacks of the selected samples. Both sides may be parts of one profile.
 * @param {Side} side
 */
function buildsOf(side) {
  const { stacks, locations, buildIds } = side.profile;
  const { first } = samplesByStack(side);
  const isUsed = new Uint8Array(buildIds.length);
  /** @type {number[]} */
  const path = [];
  for (let at = 0, stack = 0; stack < first.length; stack++) {
    path.length = stacks[at++];
    for (let added = stacks[at++]; added > 0; added--) path.push(locations[stacks[at++]].object);
    if (first[stack] !== END) for (const object of path) isUsed[object] = 1;
  }
  return new Set(buildIds.filter((id, object) => id && isUsed[object]));
}

/** The frames of one stack after another. Each keeps some locations of the one before, and adds its own. */
class Path {
  /** @type {Int32Array} */
  #frames = new Int32Array(64);

  /** How many frames the first 0, 1, 2… locations give. */
  #lengths = [0];
  #depth = 0;

  /** @param {FrameTable} table */
  constructor(table) {
    this.joinsRepeats = table.by === "class";
    this.noStack = Int32Array.of(table.noStack());
  }

  get frames() {
    return this.#depth > 0 ? this.#frames.subarray(0, this.#lengths[this.#depth]) : this.noStack;
  }

  /** @param {number} depth */
  keep(depth) {
    this.#depth = depth;
  }

  /** @param {number[]} frames of one location */
  add(frames) {
    let length = this.#lengths[this.#depth];
    this.#frames = withRoom(this.#frames, length + frames.length);
    for (const frame of frames)
      if (!this.joinsRepeats || length === 0 || frame !== this.#frames[length - 1])
        this.#frames[length++] = frame;
    this.#lengths[++this.#depth] = length;
  }
}

export class Stacks {
  /** @type {Int32Array} frame numbers: END, a stack from its root to its leaf, END, the next stack, and so on. */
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
    this.#addSide(side, { isBase: false, other: base, serviceKey });
    if (base) this.#addSide(base, { isBase: true, other: side, serviceKey });
  }

  get count() {
    return this.values.length;
  }

  /**
   * @param {Side} side
   * @param {{isBase: boolean, other?: Side, serviceKey?: string}} role
   */
  #addSide(side, { isBase, other, serviceKey }) {
    const { profile, values, scale } = side;
    const encoded = profile.stacks;
    const { first, next } = samplesByStack(side);
    const otherBuilds = other && buildsOf(other);
    const expanded = profile.locations.map((location) => this.table.add(profile, location, otherBuilds));
    const roots = profile.labelSets.map((labels) =>
      serviceKey ? this.table.service(labels[serviceKey]) : END,
    );
    const path = new Path(this.table);
    for (let at = 0, stack = 0; stack < first.length; stack++) {
      path.keep(encoded[at++]);
      for (let added = encoded[at++]; added > 0; added--) path.add(expanded[encoded[at++]]);
      // Neighbouring samples with one root add up. Others repeat the stack, which only takes room.
      for (let sample = first[stack], lastRoot; sample !== END; sample = next[sample]) {
        const root = roots[profile.samples.labelSet[sample]];
        if (root !== lastRoot) this.#appendStack(root, path.frames);
        lastRoot = root;
        (isBase ? this.baseValues : this.values)[this.count - 1] += values[sample] * scale;
        this.total[isBase ? "base" : "value"] += values[sample] * scale;
      }
    }
  }

  /**
   * @param {number} root a frame that comes before the path, or END
   * @param {Int32Array} path
   */
  #appendStack(root, path) {
    let end = this.starts[this.count];
    this.frames = withRoom(this.frames, end + path.length + 2);
    if (root !== END) this.frames[end++] = root;
    this.frames.set(path, end);
    end += path.length;
    this.frames[end] = END;
    this.starts.push(end + 1);
    this.values.push(0);
    this.baseValues.push(0);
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
