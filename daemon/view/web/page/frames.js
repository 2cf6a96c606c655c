// What the views count by. Each distinct function, class or line gets a number, which profiles share.

import { baseName } from "./format.js";

/**
 * @typedef {object} Frame
 * @property {string} id the name, marked if it is the kernel's or a service's: the kernel has a memset too
 * @property {string} name
 * @property {string} file empty if unknown, or if the frames of this name differ in it
 * @property {string} object likewise
 * @property {string} category
 */

/** The category of a frame that is no code, but holds the stacks of one service or program. */
export const SERVICE = "Service";

const KERNEL = 1;
const JIT = 2;
const INTERPRETED = 3;
const MARKER = 4;

/** By the word in a runtime's object, such as "[jit:java]". */
const RUNTIMES = new Map([
  ["python", "Python"],
  ["java", "Java"],
  ["javascript", "JavaScript"],
  ["julia", "Julia"],
  ["ruby", "Ruby"],
  ["dotnet", ".NET"],
  ["erlang", "Erlang"],
  ["lua", "Lua"],
  ["php", "PHP"],
  ["wasm", "WebAssembly"],
]);

/** @type {[RegExp, string][]} by source file, for native code and other profilers' files */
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
 * @param {string} object
 */
function categoryOf(kind, file, object) {
  if (kind === KERNEL) return "Kernel";
  if (kind === MARKER) return "Other";
  const runtime = RUNTIMES.get(/^\[(?:jit|interpreted):(\w+)\]$/.exec(object)?.[1] ?? "");
  if (runtime) return runtime;
  const language = LANGUAGES.find(([pattern]) => pattern.test(file));
  return language?.[1] ?? (kind === JIT ? "JIT" : kind === INTERPRETED ? "Interpreted" : "Native");
}

/** @param {string} object */
function nameAfter(object) {
  const name = baseName(object) || "unknown";
  return name.startsWith("[") ? name : `[${name}]`;
}

/**
 * A function without a symbol is named by its address, which means nothing in another build.
 * @param {string} name
 */
const withoutAddress = (name) => name.replace(/(?:(\.so)\.[^+]*)?\+0x[0-9a-f]+$/, "$1 (no symbols)");

export class FrameTable {
  /** @type {Frame[]} */
  frames = [];

  /** @type {Map<string, number>} */
  #numbers = new Map();

  /** @param {string} by "function", "class" or "line" */
  constructor(by) {
    this.by = by;
  }

  /** @param {string} id */
  find(id) {
    return this.#numbers.get(id);
  }

  /** @param {Omit<Frame, "id">} frame */
  #numberOf({ name, file, object, category }) {
    const id = category === "Kernel" || category === SERVICE ? `${name} [${category}]` : name;
    const number = this.#numbers.get(id);
    if (number === undefined) {
      this.#numbers.set(id, this.frames.length);
      return this.frames.push({ id, name, file, object, category }) - 1;
    }
    const known = this.frames[number];
    if (known.file !== file) known.file = "";
    if (known.object !== object) known.object = "";
    return number;
  }

  /** @param {string} name */
  service(name) {
    return this.#numberOf({ name: name || "[unknown]", file: "", object: "", category: SERVICE });
  }

  /** The frame of samples that have no stack. */
  noStack() {
    return this.#numberOf({ name: "[no stack]", file: "", object: "", category: "Other" });
  }

  /**
   * The numbers of a location's frames, the outermost first. They are named as `everprof report` names them.
   * @param {import("./profile.js").Profile} profile
   * @param {import("./profile.js").Location} location
   * @param {Set<string>} [otherBuilds] in a comparison, the build IDs of the other side
   */
  add(profile, { kind, object: objectIndex, lines }, otherBuilds) {
    const object = profile.objects[objectIndex];
    const isOneSided = otherBuilds && !otherBuilds.has(profile.buildIds[objectIndex]);
    const numbers = [];
    for (let at = 0; at < lines.length; at += 2) {
      const source = profile.functions[lines[at]];
      const byClass = this.by === "class" && kind !== MARKER;
      const line = this.by === "line" && source.name && lines[at + 1] ? `:${lines[at + 1]}` : "";
      const plain = isOneSided ? withoutAddress(source.name) : source.name;
      const name = byClass ? source.class : plain + (line && ` ${baseName(source.file)}${line}`);
      const file = byClass ? "" : source.file + line;
      const category = categoryOf(kind, source.file, object);
      const isInScript = byClass && (kind === JIT || kind === INTERPRETED) && baseName(source.file);
      const home = isInScript ? source.file : object;
      numbers.push(this.#numberOf({ name: name || nameAfter(home), file, object, category }));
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
