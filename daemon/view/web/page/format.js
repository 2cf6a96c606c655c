// Numbers and times as people read them. Times are milliseconds since the epoch, shown in the local zone.

/** @typedef {[size: number, suffix: string][]} Scale the largest first */

/** @type {Scale} */
const TIME = [
  [3600e9, " h"],
  [1e9, " s"],
  [1e6, " ms"],
  [1e3, " µs"],
  [1, " ns"],
];

/** @type {Scale} */
const BYTES = [
  [2 ** 40, " TiB"],
  [2 ** 30, " GiB"],
  [2 ** 20, " MiB"],
  [2 ** 10, " KiB"],
  [1, " B"],
];

const UNITS = new Map([
  ["nanoseconds", { scale: TIME, size: 1 }],
  ["microseconds", { scale: TIME, size: 1e3 }],
  ["milliseconds", { scale: TIME, size: 1e6 }],
  ["seconds", { scale: TIME, size: 1e9 }],
  ["bytes", { scale: BYTES, size: 1 }],
]);

/** @type {(number: number) => string} */
const threeDigits = (number) =>
  number.toFixed(Math.abs(number) < 9.995 ? 2 : Math.abs(number) < 99.95 ? 1 : 0);

/** @type {(count: number) => string} */
export const formatCount = (count) => Math.round(count).toLocaleString("en-US");

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {string} unit as pprof spells it
 */
export function formatValue(value, unit) {
  const known = UNITS.get(unit);
  if (!known || value === 0) return formatCount(value);
  const amount = value * known.size;
  const reaches = (/** @type {number} */ least) => Math.abs(amount) >= least * 0.9995; // once it is rounded
  const [size, suffix] = known.scale.find(([least]) => reaches(least)) ?? known.scale.slice(-1)[0];
  return threeDigits(amount / size) + suffix;
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 59_950) return `${Number((milliseconds / 1000).toPrecision(3))} s`;
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.round(seconds / 60);
  const parts =
    seconds < 3600
      ? [`${Math.floor(seconds / 60)} min`, `${seconds % 60} s`]
      : [`${Math.floor(minutes / 60)} h`, `${minutes % 60} min`];
  return parts.filter((part) => !part.startsWith("0")).join(" ");
}

/** @param {number} share from 0 to 1 */
export function formatShare(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share || 0).toFixed(1)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatChange(before, after) {
  if (before === after) return "0%";
  if (before === 0 || after === 0) return before === 0 ? "new" : "gone";
  if (after / before >= 11) return `×${Math.round(after / before)}`;
  const percent = (100 * (after - before)) / Math.abs(before);
  return `${percent > 0 ? "+" : "−"}${Math.abs(percent).toFixed(Math.abs(percent) < 10 ? 1 : 0)}%`;
}

/** @param {number} cores */
export function formatCores(cores) {
  return cores >= 0.0995 ? threeDigits(cores) : cores >= 0.0005 || cores === 0 ? cores.toFixed(3) : "<0.001";
}

/** @type {(number: number) => string} */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @type {(time: number) => Date} */
const nearestSecond = (time) => new Date(Math.round(time / 1000) * 1000);

/** @param {number} time */
export function formatDate(time) {
  const date = nearestSecond(time);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

/** @param {number} time */
export function formatClock(time) {
  const date = nearestSecond(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/**
 * @param {number} from
 * @param {number} to
 */
export function formatRange(from, to) {
  const endDate = formatDate(to) === formatDate(from) ? "" : `${formatDate(to)} `;
  return `${formatDate(from)} ${formatClock(from)} – ${endDate}${formatClock(to)}`;
}

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @type {(from: number, to: number) => string} both since the start of a recording */
export const formatOffsets = (from, to) => `${from / 1000} s – ${to / 1000} s`;

/**
 * How a value that took some time to gather is best shown: CPU time as cores, all else as it is.
 * @param {string} sampleType
 * @param {string} unit
 */
export function usageOf(sampleType, unit) {
  const inCores = sampleType === "cpu" && unit === "nanoseconds";
  return {
    title: inCores ? "cores" : sampleType,
    /** @type {(value: number, durationMs: number) => number} */
    amount: (value, durationMs) => (inCores ? value / (durationMs * 1e6) : value),
    /** @type {(amount: number) => string} */
    format: (amount) => (inCores ? formatCores(amount) : formatValue(amount, unit)),
  };
}
