// The one tooltip of the page.

import { byId, fill } from "./dom.js";

const GAP = 14;

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {...import("./dom.js").Child} content
 */
export function showTooltip({ clientX: x, clientY: y }, ...content) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.max(0, Math.min(x + GAP, innerWidth - width - GAP));
  const top = y + GAP + height < innerHeight ? y + GAP : y - GAP - height;
  tooltip.style.translate = `${left}px ${top}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
