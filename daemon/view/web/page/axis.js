// What the chart and the heat map share: round numbers, the margins, and the marks of picked windows.

import { themeValue } from "./dom.js";

export const MARGIN = { left: 66, right: 10, top: 18, bottom: 20 };

const SECOND = 1000;
const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Lengths of time, in milliseconds, that people count in. */
export const ROUND_TIMES = [
  ...[20, 100, 200, 500],
  ...[1, 2, 5, 10, 20, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 20, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12, 24].map((count) => count * HOUR),
];

/** @type {(least: number) => number} */
export const roundTime = (least) => ROUND_TIMES.find((time) => time >= least) ?? Math.ceil(least / DAY) * DAY;

/**
 * The next number that is easy to read, and so is its half.
 * @param {number} least
 */
export function roundNumber(least) {
  if (!(least > 0)) return 1;
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Each picked window, with its colour and what it is called.
 * @param {import("./picker.js").Windows} windows
 */
export function windowMarks({ window, baseWindow }) {
  const marks = [
    { range: baseWindow, color: themeValue("before"), name: "Before" },
    { range: window, color: themeValue("accent"), name: baseWindow ? "After" : "" },
  ];
  return marks.flatMap(({ range, color, name }) => (range ? [{ ...range, color, name }] : []));
}

/** @type {(number: number, least: number, most: number) => number} */
export const clamp = (number, least, most) => Math.max(least, Math.min(most, number));
