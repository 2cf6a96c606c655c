// The whole view, kept in the address's fragment: a link reproduces it, and Back undoes a step.

// Ranges are "FROM..TO" in milliseconds since the epoch, or in a file since its start.
const SELECTION = {
  type: "",
  sampleType: "",
  range: "", // what the chart spans; also a length that ends now, such as "1h"
  window: "",
  service: "",
  instance: "", // KEY=VALUE
  match: /** @type {string[]} */ ([]),
  snapshot: "",

  // What it is compared with.
  compare: "", // "window" or "label"
  baseWindow: "",
  baseMatch: "",
  normalize: "duration",
};

const DEFAULTS = {
  ...SELECTION,

  // How it is shown.
  view: "flame",
  by: "function",
  table: "", // or "hidden"
  sort: "",
  search: "",
  selected: "",
  zoom: /** @type {string[]} */ ([]),
};

/** @typedef {typeof DEFAULTS} State */
/** @typedef {{from: number, to: number}} Range */

/** @type {(() => void)[]} */
const listeners = [];

/** @returns {State} */
export function currentState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, fallback]) => [
    key,
    Array.isArray(fallback) ? given.getAll(key) : (given.get(key) ?? fallback),
  ]);
  return Object.fromEntries(entries);
}

/**
 * @param {Partial<State>} changes
 * @param {{replace?: boolean}} [options] `replace` makes no step of its own in the browser's history
 */
export function changeState(changes, { replace = false } = {}) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries({ ...currentState(), ...changes })) {
    if (value === DEFAULTS[/** @type {keyof State} */ (key)]) continue;
    for (const item of [value].flat()) fragment.append(key, item);
  }
  const unchanged = `${fragment}` === location.hash.slice(1);
  history[replace || unchanged ? "replaceState" : "pushState"](null, "", `#${fragment}`);
  for (const listener of listeners) listener();
}

/**
 * Differs between two states if they need different samples.
 * @param {State} state
 */
export function selectionKey(state) {
  return JSON.stringify(state, Object.keys(SELECTION));
}

/** @param {() => void} listener */
export function onStateChange(listener) {
  listeners.push(listener);
  addEventListener("popstate", listener);
}

/**
 * @param {string} text
 * @returns {Range | undefined}
 */
export function parseRange(text) {
  const [from, to] = text.split("..").map(Number);
  return from < to && from >= 0 && to < 8e12 ? { from, to } : undefined;
}

/** @type {(range: Range | undefined) => string} */
export const rangeText = (range) => (range ? `${range.from}..${range.to}` : "");
