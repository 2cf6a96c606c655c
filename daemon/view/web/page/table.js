// The Self/Total table.

import { frameColor } from "./colors.js";
import { element, fill, refill, span, swatch, withBar } from "./dom.js";
import { formatChange, formatCount, formatShare, formatValue } from "./format.js";
import { splitName } from "./names.js";
import { changeState } from "./state.js";

/** @typedef {ReturnType<import("./stacks.js").Stacks["totals"]>[number]} Row */
/** @typedef {import("./stacks.js").Amount} Amount */

/**
 * @typedef {object} TableScene
 * @property {import("./stacks.js").Stacks} stacks
 * @property {Row[]} rows
 * @property {string} unit
 * @property {string} sort "total", or anything else for self
 * @property {string} search
 * @property {number | undefined} selected
 * @property {(amount: Amount) => boolean} isChance whether a change is within sampling error
 */

const PAGE_SIZE = 100;

/**
 * @param {Amount} amount
 * @param {TableScene} scene
 */
function amountCell({ value, base }, { stacks, unit, isChance }) {
  const cell = element("td", {});
  if (!stacks.compared) {
    const share = value / stacks.total.value;
    fill(cell, span("value", formatValue(value, unit)), span("share", formatShare(share)));
    return withBar(cell, share);
  }
  const sign = value > base ? "+" : value < base ? "−" : "";
  const isNoise = value === base || isChance({ value, base });
  cell.className = isNoise ? "noise" : value > base ? "more" : "less";
  cell.title = `Before ${formatValue(base, unit)}, after ${formatValue(value, unit)}`;
  if (isNoise) cell.title += ": within sampling error";
  fill(
    cell,
    span("value", sign + formatValue(Math.abs(value - base), unit)),
    span("share", formatChange(base, value)),
  );
  return withBar(cell, Math.abs(value - base) / Math.max(stacks.total.value, stacks.total.base));
}

/**
 * @param {Row} row
 * @param {TableScene} scene
 */
function tableRow(row, scene) {
  const { id, name, file, object, category } = scene.stacks.table.frames[row.frame];
  const [qualifier, rest] = splitName(name);
  const isSelected = row.frame === scene.selected;
  const title = [name, file, object].filter(Boolean).join("\n");
  return element(
    "tr",
    {
      className: isSelected ? "selected" : "",
      onclick: ({ detail: clicks }) =>
        changeState(clicks > 1 ? { selected: id, view: "callers", zoom: [] } : { selected: id }),
    },
    amountCell(row.self, scene),
    amountCell(row.total, scene),
    element(
      "td",
      {},
      element(
        "button",
        { title, ariaPressed: `${isSelected}` },
        swatch(frameColor(category)),
        span("name", span("qualifier", qualifier), span("rest", rest)),
      ),
    ),
  );
}

export class FunctionTable {
  #limit = PAGE_SIZE;

  /** @type {TableScene | undefined} */
  #scene;

  /** @param {HTMLTableElement} table */
  constructor(table) {
    this.table = table;
  }

  /** @param {TableScene} scene */
  show(scene) {
    const last = this.#scene;
    const isNewList =
      scene.stacks !== last?.stacks || scene.sort !== last.sort || scene.search !== last.search;
    const moved = scene.stacks !== last?.stacks || scene.selected !== last.selected;
    if (isNewList) this.#limit = PAGE_SIZE;
    this.#scene = scene;
    const [first, second] = /** @type {("self" | "total")[]} */ (
      scene.sort === "total" ? ["total", "self"] : ["self", "total"]
    );
    const size = (/** @type {Amount} */ { value, base }) => Math.abs(value - base);
    const rows = scene.rows.sort(
      (a, b) => size(b[first]) - size(a[first]) || size(b[second]) - size(a[second]),
    );
    const shown = rows.filter((row, rank) => rank < this.#limit || row.frame === scene.selected);
    const header = element(
      "tr",
      {},
      this.#heading("self", first, scene.stacks.compared ? "Self change" : "Self"),
      this.#heading("total", first, scene.stacks.compared ? "Total change" : "Total"),
      element("th", { className: "noun" }, scene.stacks.table.by),
    );
    refill(this.table, [
      element("thead", {}, header),
      element("tbody", {}, ...shown.map((row) => tableRow(row, scene))),
      shown.length < rows.length && this.#footer(rows.length - shown.length, scene),
    ]);
    if (isNewList) this.table.parentElement?.scrollTo(0, 0);
    if (moved) this.table.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {string} sort
   * @param {string} current
   * @param {string} text
   */
  #heading(sort, current, text) {
    const title = sort === "self" ? "In its own code" : "In its own code and in all that it calls";
    const button = element("button", { title, onclick: () => changeState({ sort }) }, text);
    return element("th", { ariaSort: sort === current ? "descending" : null }, button);
  }

  /**
   * @param {number} left
   * @param {TableScene} scene
   */
  #footer(left, scene) {
    const onclick = () => {
      this.#limit += 5 * PAGE_SIZE;
      this.show(scene);
    };
    const button = element("button", { onclick }, `${formatCount(left)} more: show some, or search`);
    return element("tfoot", {}, element("tr", {}, element("td", { colSpan: 3 }, button)));
  }
}
