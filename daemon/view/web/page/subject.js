// Turns what a source has loaded into what the explorer shows, and says in words what that is.

import { element, span } from "./dom.js";
import { formatChange, formatCores, formatDuration, formatValue, plural, usageOf } from "./format.js";
import { findColumn, sum } from "./profile.js";

/** @typedef {import("./selection.js").Loaded} Loaded */
/** @typedef {import("./analysis.js").Subject} Subject */

/** Durations that differ by no more than this fraction are the same. */
const JITTER = 0.001;

/** @type {(...parts: (string | false | 0)[]) => string} */
const join = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * @param {Loaded} loaded
 * @param {number} column
 * @returns {{subject: Subject, summary: HTMLElement[]}}
 */
export function singleSubject({ profile, values: valuesOf, durationMs, when }, column) {
  const { type, unit } = profile.sampleTypes[column];
  const values = valuesOf(column);
  if (!values.some(Boolean)) throw new Error("no sample matches; pick another window, or remove a filter");
  const total = sum(values);
  const countColumn = profile.sampleTypes.findIndex((other) => other.type === "samples");
  const sampleCount = countColumn < 0 ? 0 : sum(valuesOf(countColumn));
  const usage = usageOf(type, unit);
  const details = join(
    durationMs > 0 && usage.title === "cores" && `${formatCores(usage.amount(total, durationMs))} cores`,
    sampleCount && countColumn !== column && plural(sampleCount, "sample"),
    `${when} ${durationMs > 0 ? `(${formatDuration(durationMs)})` : ""}`.trim(),
  );
  return {
    subject: { side: { profile, values, scale: 1 }, unit, sampleCount },
    summary: [element("strong", {}, `${formatValue(total, unit)} ${type}`), span("detail", details)],
  };
}

/**
 * @param {Loaded} after
 * @param {Loaded} before
 * @param {number} column of `after`
 * @param {string} normalize "duration", "total" or "none"
 * @returns {{subject: Subject, summary: HTMLElement[]}}
 */
export function comparedSubject(after, before, column, normalize) {
  const { subject } = singleSubject(after, column);
  const { type, unit } = after.profile.sampleTypes[column];
  const values = before.values(findColumn(before.profile, type));
  const [total, baseTotal] = [sum(subject.side.values), sum(values)];
  if (baseTotal === 0)
    throw new Error("there is no sample before; pick another window or value to compare with");
  // A state, such as memory in use, does not grow with the window.
  const growth = /^inuse_|^goroutine$/.test(type) ? 1 : after.durationMs / before.durationMs;
  const ratio = normalize === "total" ? total / baseTotal : growth;
  const scale =
    normalize !== "none" && Number.isFinite(ratio) && ratio > 0 && Math.abs(ratio - 1) > JITTER ? ratio : 1;
  const scaling = scale !== 1 ? `, scaled ×${Number(scale.toPrecision(3))} to the same ${normalize}` : "";
  return {
    subject: { ...subject, base: { profile: before.profile, values, scale } },
    summary: [
      element("strong", {}, `${formatChange(baseTotal * scale, total)} ${type}`),
      span(
        "detail",
        span("before", "Before "),
        `${formatValue(baseTotal, unit)} in ${formatDuration(before.durationMs)}${scaling}`,
      ),
      span(
        "detail",
        span("after", "After "),
        `${formatValue(total, unit)} in ${formatDuration(after.durationMs)}`,
      ),
    ],
  };
}
