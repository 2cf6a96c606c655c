// The stretch of history that the chart spans, and its division into bars.

import { DAY, HOUR, ROUND_TIMES } from "./axis.js";
import { parseRange } from "./state.js";

/** @typedef {{fromMs: number, toMs: number, intervalMs: number, recentStartMs: number}} History */

/** @type {Map<string, [length: number, title: string]>} */
export const RANGES = new Map([
  ["5m", [HOUR / 12, "Last 5 minutes"]],
  ["15m", [HOUR / 4, "Last 15 minutes"]],
  ["", [HOUR, "Last hour"]],
  ["6h", [6 * HOUR, "Last 6 hours"]],
  ["24h", [DAY, "Last 24 hours"]],
  ["7d", [7 * DAY, "Last 7 days"]],
  ["all", [Infinity, "All history"]],
]);

const MOST_BARS = 400;
const MOST_JITTER_MS = 250;

/**
 * A profile counts in the bar in which it starts. So a bar is a whole number of intervals long, and
 * begins a little before one of them: otherwise jitter would give one bar two and the next none.
 * `profiledMs` is how much of each bar the history covers.
 * @param {string} range a key of RANGES, which ends with the newest profile, or FROM..TO
 * @param {History} history
 */
export function fitSteps(range, { fromMs, toMs, intervalMs, recentStartMs }) {
  const jitter = Math.min(MOST_JITTER_MS, intervalMs / 10);
  const [length] = RANGES.get(range) ?? [HOUR];
  const { from, to } = parseRange(range) ?? {
    from: Math.max(fromMs, toMs - length),
    to: Math.max(toMs - 2 * jitter, recentStartMs + 1),
  };
  const interval = Math.round(intervalMs);
  const least = Math.max(interval, (to - from) / MOST_BARS);
  const round = ROUND_TIMES.find((time) => time >= least && time % interval === 0);
  const stepMs = round ?? Math.ceil(least / interval) * interval;
  const phase = Math.floor(recentStartMs - jitter) % interval;
  const span = {
    from: Math.floor((from - phase) / stepMs) * stepMs + phase,
    to: Math.ceil((to - phase) / stepMs) * stepMs + phase,
  };
  const profiledMs = Array.from({ length: (span.to - span.from) / stepMs }, (_, step) => {
    const start = span.from + step * stepMs + jitter;
    return Math.max(interval, Math.min(start + stepMs, toMs) - Math.max(start, fromMs));
  });
  return { span, stepMs, profiledMs };
}
