// Which samples the state asks for, and what a source of profiles must do about it.

import { parseMatch } from "./profile.js";
import { parseRange } from "./state.js";

/** @typedef {import("./state.js").State} State */

/**
 * @typedef {object} Selection
 * @property {string[]} matches
 * @property {import("./state.js").Range | undefined} window
 * @property {string} snapshot
 * @property {boolean} [lastsWindow] its duration is all the profiled time in the window, even if it ran less
 */

/**
 * @typedef {object} Loaded
 * @property {import("./profile.js").Profile} profile
 * @property {(column: number) => Float64Array} values
 * @property {number} durationMs
 * @property {string} when
 */

/**
 * @typedef {object} Source
 * @property {string} serviceKey the label that names a service
 * @property {(state: State, signal: AbortSignal) => Promise<void>} prepare comes before the rest
 * @property {(state: State, signal: AbortSignal) => Promise<void>} showOverview all but the profile itself
 * @property {(selection: Selection, signal: AbortSignal) => Promise<Loaded>} load
 * @property {() => import("./state.js").Range | undefined} timeSpan what windows can be picked from
 * @property {(state: State) => Promise<string[]>} labelPairs each KEY=VALUE that is worth offering
 * @property {((selection: Selection) => Promise<{blob: Blob, name: string}>) | undefined} download
 */

/**
 * The filters, with those that the chosen service and instance stand for.
 * @param {State} state
 * @param {string} serviceKey
 */
export function matchesOf({ service, instance, match }, serviceKey) {
  return [service && `${serviceKey}=${service}`, instance, ...match].filter(Boolean);
}

/**
 * What is shown, and what it is compared with. A label's value is compared with the filter on the same
 * label, and without one, with all its other values.
 * @param {State} state
 * @param {string} serviceKey
 * @returns {{shown: Selection, base?: Selection}}
 */
export function selectionsOf(state, serviceKey) {
  const matches = matchesOf(state, serviceKey);
  const shown = { matches, window: parseRange(state.window), snapshot: state.snapshot };
  const baseWindow = parseRange(state.baseWindow);
  if (state.compare === "window" && baseWindow)
    return {
      shown: { ...shown, lastsWindow: true },
      base: { matches, window: baseWindow, snapshot: "", lastsWindow: true },
    };
  if (state.compare !== "label" || !state.baseMatch) return { shown };

  const { key, value } = parseMatch(state.baseMatch);
  const others = matches.filter((text) => parseMatch(text).key !== key);
  if (others.length === matches.length) shown.matches = [...matches, `${key}!=${value}`];
  return { shown, base: { matches: [...others, state.baseMatch], window: shown.window, snapshot: "" } };
}
