// The controls that narrow a selection: label filters, the sample type and the comparison.

import { byId, element, fill, refill, setOptions, span } from "./dom.js";
import { parseMatch } from "./profile.js";
import { changeState, currentState, parseRange, rangeText } from "./state.js";

/** @typedef {import("./state.js").State} State */

const MOST_SUGGESTIONS = 2000;

export class Controls {
  #filter = byId("filter", HTMLInputElement);
  #sampleType = byId("sample-type", HTMLSelectElement);
  #compare = byId("compare", HTMLSelectElement);
  #baseMatch = byId("base-match", HTMLSelectElement);
  #normalize = byId("normalize", HTMLSelectElement);

  /** @param {import("./selection.js").Source} source */
  constructor(source) {
    this.source = source;
    this.#filter.onfocus = () => this.#suggest().catch(() => fill(byId("suggestions")));
    this.#filter.oninput = () => this.#filter.setCustomValidity("");
    byId("filters").onsubmit = (event) => {
      event.preventDefault();
      this.#addFilter();
    };
    this.#sampleType.onchange = () => changeState({ sampleType: this.#sampleType.value });
    this.#compare.onchange = () => this.#startComparison();
    this.#baseMatch.onchange = () => changeState({ baseMatch: this.#baseMatch.value });
    this.#normalize.onchange = () => changeState({ normalize: this.#normalize.value });
    byId("clear-window").onclick = () => changeState({ window: "", snapshot: "" });
  }

  async #suggest() {
    const pairs = await this.source.labelPairs(currentState());
    fill(
      byId("suggestions"),
      ...pairs.slice(0, MOST_SUGGESTIONS).map((value) => element("option", { value })),
    );
  }

  #addFilter() {
    const text = this.#filter.value.trim();
    try {
      parseMatch(text);
    } catch (error) {
      this.#filter.setCustomValidity(/** @type {Error} */ (error).message);
      this.#filter.reportValidity();
      return;
    }
    this.#filter.value = "";
    changeState({ match: [...new Set([...currentState().match, text])], snapshot: "" });
  }

  /** The first guess: the window against as much time before it, or the second half against the first. */
  #startComparison() {
    const compare = this.#compare.value;
    const whole = this.source.timeSpan();
    if (compare !== "window" || !whole)
      return changeState({ compare, baseWindow: "", baseMatch: "", zoom: [] });
    const picked = parseRange(currentState().window);
    const window =
      picked && picked.from > whole.from
        ? picked
        : { from: Math.round((whole.from + whole.to) / 2), to: whole.to };
    const base = { from: Math.max(whole.from, 2 * window.from - window.to), to: window.from };
    changeState({ compare, window: rangeText(window), baseWindow: rangeText(base), zoom: [] });
  }

  /** @param {State} state */
  async show(state) {
    const chips = state.match.map((text) => {
      const onclick = () => changeState({ match: state.match.filter((other) => other !== text) });
      return element(
        "button",
        { type: "button", className: "chip", title: "Remove this filter", onclick },
        span("name", text),
        "×",
      );
    });
    refill(byId("chips"), chips);
    this.#compare.value = state.compare;
    this.#normalize.value = state.normalize;
    byId("compare-window").hidden = !this.source.timeSpan();
    byId("picks").hidden = state.compare !== "window";
    byId("clear-window").hidden = !state.window;
    byId("time-hint").hidden = Boolean(state.window);
    this.#normalize.hidden = !state.compare;
    this.#baseMatch.hidden = state.compare !== "label";
    if (state.compare === "label") this.#offerBases(await this.source.labelPairs(state), state.baseMatch);
  }

  /**
   * Offers the labels that have several values, the version first.
   * @param {string[]} pairs
   * @param {string} current
   */
  #offerBases(pairs, current) {
    const keyOf = (/** @type {string} */ pair) => pair.slice(0, pair.indexOf("="));
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const key of pairs.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
    const offered = pairs
      .filter((pair) => pair === current || counts.get(keyOf(pair)) !== 1)
      .sort((a, b) => Number(keyOf(b) === "version") - Number(keyOf(a) === "version"))
      .slice(0, MOST_SUGGESTIONS);
    /** @type {[string, string][]} */
    const options = offered.map((pair) => [pair, `Before: ${pair}`]);
    setOptions(
      this.#baseMatch,
      [["", offered.length > 0 ? "Before: choose…" : "No label varies"], ...options],
      current,
    );
  }

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {number} column
   */
  showSampleTypes({ sampleTypes }, column) {
    setOptions(
      this.#sampleType,
      sampleTypes.map(({ type, unit }) => [type, `${type} (${unit})`]),
      sampleTypes[column].type,
    );
    this.#sampleType.hidden = sampleTypes.length < 2;
  }
}
