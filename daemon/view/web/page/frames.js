// What the views count by. Each distinct function, class or line gets a number, which profiles share.

import { baseName } from "./format.js";

/** @typedef {{name: string, file: string, object: string, category: string}} Frame */

const KERNEL = 1;
const JIT = 2;
const INTERPRETED = 3;
const MARKER = 4;

/** @type {[RegExp, string][]} by source file */
const LANGUAGES = [
  [/\.go$/, "Go"],
  [/\.py$|^<frozen /, "Python"],
  [/\.(java|kt|scala)$/, "Java"],
  [/\.[cm]?[jt]sx?$|^node:/, "JavaScript"],
  [/\.jl$/, "Julia"],
  [/\.rs$/, "Rust"],
];

/**
 * @param {number} kind
 * @param {string} file
 */
function categoryOf(kind, file) {
  if (kind === KERNEL) return "Kernel";
  if (kind === MARKER) return "Other";
  const language = LANGUAGES.find(([pattern]) => pattern.test(file));
  return language?.[1] ?? (kind === JIT ? "JIT" : kind === INTERPRETED ? "Interpreted" : "Native");
}

/** @param {string} object */
function nameAfter(object) {
  const name = baseName(object) || "unknown";
  return name.startsWith("[") ? name : `[${name}]`;
}

export class FrameTable {
  /** @type {Frame[]} */
  frames = [];

  /** @type {Map<string, number>} */
  #numbers = new Map();

  /** @param {string} by "function", "class" or "line" */
  constructor(by) {
    this.by = by;
  }

  /** @param {string} name */
  find(name) {
    return this.#numbers.get(name);
  }

  /** @param {Frame} frame */
  #numberOf(frame) {
    let number = this.#numbers.get(frame.name);
    if (number === undefined) this.#numbers.set(frame.name, (number = this.frames.push(frame) - 1));
    return number;
  }

  /** The frame of samples that have no stack. */
  noStack() {
    return this.#numberOf({ name: "[no stack]", file: "", object: "", category: "Other" });
  }

  /**
   * The numbers of a location's frames, the outermost first. They are named as `everprof report` names them.
   * @param {import("./profile.js").Profile} profile
   * @param {import("./profile.js").Location} location
   */
  add(profile, { kind, object: objectIndex, lines }) {
    const object = profile.objects[objectIndex];
    const numbers = [];
    for (let at = 0; at < lines.length; at += 2) {
      const source = profile.functions[lines[at]];
      const byClass = this.by === "class" && kind !== MARKER;
      const line = this.by === "line" && source.name && lines[at + 1] ? `:${lines[at + 1]}` : "";
      const name = byClass ? source.class : source.name + (line && ` ${baseName(source.file)}${line}`);
      const file = byClass ? "" : source.file + line;
      const category = categoryOf(kind, source.file);
      numbers.push(this.#numberOf({ name: name || nameAfter(object), file, object, category }));
    }
    return numbers;
  }

  /**
   * Which frames a search finds. It is text or a regular expression, and minds case only if it has a capital.
   * @param {string} search
   */
  search(search) {
    const flags = /[A-Z]/.test(search) ? "" : "i";
    const literal = search.replace(/[^\w\s]/g, "\\$&");
    let pattern;
    try {
      pattern = new RegExp(`${search}|${literal}`, flags);
    } catch {
      pattern = new RegExp(literal, flags);
    }
    return this.frames.map(({ name }) => pattern.test(name));
  }
}
