// The colours of frames. Those of everything else are in the style sheet.

/** @type {Map<string, [hue: number, saturation: number]>} */
const CATEGORIES = new Map([
  ["Native", [44, 85]],
  ["Kernel", [12, 85]],
  ["Go", [190, 62]],
  ["Python", [218, 75]],
  ["Java", [125, 45]],
  ["JavaScript", [78, 58]],
  ["Julia", [280, 55]],
  ["Rust", [335, 62]],
  ["Ruby", [352, 45]],
  [".NET", [262, 60]],
  ["Erlang", [308, 40]],
  ["Lua", [232, 40]],
  ["PHP", [200, 35]],
  ["WebAssembly", [100, 35]],
  ["Service", [215, 22]],
  ["JIT", [158, 50]],
  ["Interpreted", [248, 65]],
]);

export const isDark = () => document.documentElement.dataset.theme === "dark";

/**
 * Frames are lighter than their text in both themes.
 * @param {number} hue
 * @param {number} saturation
 * @param {number} strength from 0 to 1
 */
function tint(hue, saturation, strength) {
  return isDark()
    ? `hsl(${hue} ${saturation * 0.72}% ${70 - 14 * strength}%)`
    : `hsl(${hue} ${saturation}% ${92 - 28 * strength}%)`;
}

/** A frame that is no function, or has not changed. */
export const neutralColor = () => tint(220, 10, 0.1);

/** A frame that a search did not find. */
export const dimmedColor = () => (isDark() ? "hsl(220 8% 38%)" : "hsl(220 10% 92%)");

/**
 * The category gives the hue. The name varies it a little, to set neighbours apart.
 * @param {string} category
 * @param {string} [name]
 */
export function frameColor(category, name = "") {
  const [hue, saturation] = CATEGORIES.get(category) ?? [220, 8];
  let hash = 7;
  for (let at = 0; at < name.length && at < 64; at++) hash = (hash * 31 + name.charCodeAt(at)) % 1009;
  return tint(hue + (hash % 9) - 6, saturation, 0.45 + (hash % 11) / 28);
}

/**
 * Red for more and blue for less, at full strength from a doubling or a halving.
 * @param {number} before
 * @param {number} after
 */
export function changeColor(before, after) {
  const change = (after - before) / Math.max(Math.abs(before), Math.abs(after)) || 0;
  const strength = Math.min(1, 2 * Math.abs(change));
  return strength < 0.1
    ? neutralColor()
    : tint(change > 0 ? 2 : 212, 30 + 55 * strength, 0.1 + 0.8 * strength);
}

/** @param {number} heat from 0 to 1 */
export function heatColor(heat) {
  if (!(heat > 0)) return isDark() ? "hsl(220 12% 14%)" : "hsl(220 10% 96%)";
  return isDark()
    ? `hsl(${8 + 30 * heat} 85% ${16 + 44 * heat}%)`
    : `hsl(${42 - 36 * heat} 88% ${86 - 38 * heat}%)`;
}
