// The lower part of the page: one profile or comparison, as a table and flame graphs that are linked.

import { Analysis } from "./analysis.js";
import { dimmedColor } from "./colors.js";
import { byId, fill, span } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatChange, formatCount, formatShare, plural } from "./format.js";
import { changeState, currentState } from "./state.js";
import { FunctionTable } from "./table.js";
import { hideTooltip } from "./tooltip.js";
import { ALL } from "./tree.js";

/** @typedef {import("./analysis.js").Subject} Subject */
/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./state.js").State} State */

export class Explorer {
  /** @type {Subject | undefined} */
  #subject;

  /** @type {Analysis | undefined} */
  #analysis;

  #table = new FunctionTable(byId("table", HTMLTableElement));
  #search = byId("search", HTMLInputElement);
  #by = byId("by", HTMLSelectElement);
  #callers = new FlameGraph(byId("callers"), { upwards: true, onPick: (node) => this.#pick(node) });
  #flame = new FlameGraph(byId("flame"), {
    onPick: (node) => this.#pick(node),
    onLayout: () => this.#sayHidden(),
  });

  constructor() {
    this.#search.oninput = () => changeState({ search: this.#search.value }, { replace: true });
    this.#by.onchange = () => changeState({ by: this.#by.value, zoom: [], selected: "" });
    for (const button of byId("views").querySelectorAll("button"))
      button.onclick = () => changeState({ view: button.value, zoom: [] });
    byId("table-toggle").onclick = () => changeState({ table: currentState().table ? "" : "hidden" });
    byId("reset").onclick = () => changeState({ zoom: [], selected: "" });
  }

  get stacks() {
    return this.#analysis?.stacks;
  }

  /**
   * @param {Subject | string} subject or why there is none
   */
  show(subject) {
    const isMessage = typeof subject === "string";
    this.#subject = isMessage ? undefined : subject;
    this.#analysis = undefined;
    fill(byId("message"), isMessage && subject);
    byId("message").hidden = !isMessage;
    byId("panes").hidden = byId("status").hidden = isMessage;
    hideTooltip();
  }

  /** @param {State} state */
  update(state) {
    if (this.#search.value !== state.search) this.#search.value = state.search;
    this.#by.value = state.by;
    for (const button of byId("views").querySelectorAll("button"))
      button.ariaPressed = `${button.value === state.view}`;
    byId("table-toggle").ariaPressed = `${!state.table}`;
    byId("table-pane").hidden = Boolean(state.table);
    byId("reset").hidden = state.zoom.length === 0;
    if (!this.#subject) return;

    if (this.#analysis?.stacks.table.by !== state.by) this.#analysis = new Analysis(this.#subject, state.by);
    const analysis = this.#analysis;
    const { stacks } = analysis;
    const found = state.search ? stacks.table.search(state.search) : undefined;
    const rows = analysis.rows.filter(({ frame }) => !found || found[frame]);
    const selected = stacks.table.find(state.selected) ?? this.#defaultSelection(analysis, state);
    const { sort, search } = state;
    const isChance = analysis.isChance.bind(analysis);
    this.#table.show({ stacks, rows, unit: this.#subject.unit, sort, search, selected, isChance });
    this.#showGraphs(analysis, state, selected, found);
    fill(byId("legend"), ...analysis.legend());
    const share = found && formatShare(stacks.valueWith(found) / stacks.total.value);
    fill(byId("found"), found && `${formatCount(rows.length)} found, in ${share} of the total`);
  }

  /**
   * Callers and callees need a function: without one they take the heaviest.
   * @param {Analysis} analysis
   * @param {State} state
   */
  #defaultSelection({ rows }, state) {
    if (state.view !== "callers" || rows.length === 0) return undefined;
    return rows.reduce((most, row) => (row.self.value > most.self.value ? row : most)).frame;
  }

  /**
   * @param {Analysis} analysis
   * @param {State} state
   * @param {number | undefined} selected
   * @param {boolean[] | undefined} found
   */
  #showGraphs(analysis, state, selected, found) {
    const { compared, total } = analysis.stacks;
    const look = {
      selected,
      describe: (/** @type {TreeNode} */ node) => analysis.describe(node),
      note: (/** @type {TreeNode} */ { base, value }) =>
        compared ? formatChange(base, value) : formatShare(value / total.value),
      color: (/** @type {TreeNode} */ node) =>
        found && !found[node.frame] ? dimmedColor() : analysis.color(node),
    };
    const centre = state.view === "callers" ? (selected ?? ALL) : ALL;
    byId("graphs").classList.toggle("split", centre !== ALL);
    if (centre !== ALL) this.#callers.show({ ...look, zoom: analysis.tree(-1, centre) });
    const tree = analysis.tree(state.view === "inverted" ? -1 : 1, centre);
    this.#flame.show({ ...look, zoom: tree.descend(state.zoom) });
  }

  /** @param {TreeNode} node */
  #pick(node) {
    const ids = node.path().map(({ id }) => id);
    changeState({ zoom: currentState().view === "callers" ? [] : ids.slice(1), selected: node.id });
  }

  #sayHidden() {
    const count = this.#flame.hiddenCount;
    const text = `${plural(count, "call")} too narrow to draw: zoom in, or search the table`;
    fill(byId("narrow"), count > 0 && span("swatch hatched"), count > 0 && text);
  }
}
