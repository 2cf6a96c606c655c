// Profiles from a store: the server selects and adds them up.

import { ApiError, getFile, getJson, rangeParameters } from "./api.js";
import { Chart } from "./chart.js";
import { byId, fill, setOptions, showTitle, span, swatch } from "./dom.js";
import { formatRange, usageOf } from "./format.js";
import { selectValues } from "./profile.js";
import { fitSteps, RANGES } from "./ranges.js";
import { matchesOf } from "./selection.js";
import { ServiceList } from "./services.js";
import { showSnapshots } from "./snapshots.js";
import { changeState, currentState, parseRange, rangeText } from "./state.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./services.js").Group & {steps: number[], profileCount: number, fromMs: number, toMs: number}} Group */
/** @typedef {{sampleType: string, unit: string, all: Group, groups: Group[], omitted: number}} Totals */
/** @typedef {import("./ranges.js").History & {host: string, types: string[]}} Status */

const SERIES_COLORS = 7;
const RETRY_MS = 2000;

export class StoreSource {
  serviceKey = "service_name";
  #services = new ServiceList();
  #span = { from: 0, to: 1 };
  #stepMs = 1;
  #profiledMs = [1];
  #type = "";
  #isStale = true;

  /** @param {import("./picker.js").WindowPicker} picker */
  constructor(picker) {
    this.picker = picker;
    /** @type {Status} */
    this.status = { host: "", fromMs: 0, toMs: 0, intervalMs: 0, recentStartMs: 0, types: [] };
    const [range, type] = [byId("range", HTMLSelectElement), byId("type", HTMLSelectElement)];
    range.onchange = () => changeState({ range: range.value, window: "", baseWindow: "", snapshot: "" });
    type.onchange = () => changeState({ type: type.value, sampleType: "", snapshot: "", zoom: [] });
    byId("zoom-time").onclick = () => changeState({ range: currentState().window, window: "" });
  }

  /** Until this is called, a range such as the last hour stays where it is. */
  refresh() {
    this.#isStale = true;
  }

  timeSpan() {
    return this.#span;
  }

  /**
   * @param {State} state
   * @param {AbortSignal} signal
   */
  async prepare(state, signal) {
    if (this.#isStale) this.status = await getJson("status", {}, signal);
    const { host, types } = this.status;
    showTitle(host);
    if (types.length === 0) {
      setTimeout(() => signal.aborted || byId("refresh").click(), RETRY_MS);
      throw new Error("the store has no profiles yet; they appear here when the agent's first interval ends");
    }
    this.#isStale = false;
    this.#type = state.type || (types.includes("cpu") ? "cpu" : types[0]);
    ({
      span: this.#span,
      stepMs: this.#stepMs,
      profiledMs: this.#profiledMs,
    } = fitSteps(state.range, this.status));
    this.#showControls(state);
  }

  /** @param {State} state */
  #showControls(state) {
    /** @type {[string, string][]} */
    const ranges = [...RANGES].map(([value, [, title]]) => [value, title]);
    if (parseRange(state.range)) ranges.push([state.range, formatRange(this.#span.from, this.#span.to)]);
    setOptions(byId("range", HTMLSelectElement), ranges, state.range);
    setOptions(
      byId("type", HTMLSelectElement),
      this.status.types.map((type) => [type, type]),
      this.#type,
    );
    byId("zoom-time").hidden = !state.window || state.window === rangeText(this.#span);
  }

  /**
   * @param {string[]} match
   * @param {import("./state.js").Range} [range]
   */
  #parameters(match, range = this.#span) {
    return { type: this.#type, match, ...rangeParameters(range) };
  }

  /**
   * @param {State} state
   * @param {AbortSignal} signal
   */
  async showOverview(state, signal) {
    await Promise.all([this.#showChart(state, signal), this.#showLists(state, signal)]);
  }

  /**
   * All services are told apart by colour, and one service's versions.
   * @param {State} state
   * @param {AbortSignal} signal
   */
  async #showChart(state, signal) {
    const by = state.service ? "version" : this.serviceKey;
    const compared = state.compare === "label" ? state.baseMatch.replace(/=.*/s, "=") : "";
    const matches = matchesOf(state, this.serviceKey).filter(
      (text) => !compared || !text.startsWith(compared),
    );
    const parameters = { sampleType: state.sampleType, by, step: `${this.#stepMs}ms`, limit: SERIES_COLORS };
    /** @type {Totals} */
    const totals = await getJson("totals", { ...this.#parameters(matches), ...parameters }, signal);
    const usage = usageOf(totals.sampleType, totals.unit);
    const series = totals.groups.map(({ labels, steps }, rank) => ({
      name: labels[by] ? `${state.service ? "version " : ""}${labels[by]}` : state.service || "no service",
      color: `series-${rank}`,
      steps,
    }));
    const rest = totals.all.steps.map((all, step) =>
      series.reduce((left, { steps }) => left - steps[step], all),
    );
    if (totals.omitted > 0)
      series.push({ name: `${totals.omitted} more`, color: "series-rest", steps: rest });
    for (const one of series)
      one.steps = one.steps.map((value, step) => usage.amount(value, this.#profiledMs[step]));
    this.picker.show(new Chart(this.#span, this.#stepMs, series, usage.format));
    fill(byId("time-title"), `${usage.title || "use"} over time`);
    fill(byId("series"), ...series.map(({ name, color }) => span("entry", swatch(`var(--${color})`), name)));
  }

  /**
   * @param {State} state
   * @param {AbortSignal} signal
   */
  async #showLists(state, signal) {
    const window = parseRange(state.window);
    const everything = { ...this.#parameters(state.match, window), sampleType: state.sampleType };
    const parameters = this.#parameters(matchesOf(state, this.serviceKey), window);
    /** @type {Totals[]} */
    const [services, processes, selected] = await Promise.all([
      getJson("totals", { ...everything, by: this.serviceKey }, signal),
      getJson("totals", { ...everything, by: "instance" }, signal),
      getJson("totals", parameters, signal),
    ]);
    const usage = usageOf(services.sampleType, services.unit);
    this.#services.show({
      key: this.serviceKey,
      services: services.groups,
      processes: processes.groups,
      omitted: processes.omitted,
      unitTitle: usage.title,
      format: (total) => usage.format(usage.amount(total, services.all.toMs - services.all.fromMs)),
    });
    await showSnapshots({
      parameters,
      count: selected.all.profileCount,
      usage: usageOf(selected.sampleType, selected.unit),
      signal,
    });
  }

  /**
   * @param {Selection} selection
   * @returns {[path: string, parameters: import("./api.js").Parameters]}
   */
  #request({ matches, window, snapshot }) {
    if (snapshot) return [`profiles/${encodeURIComponent(snapshot)}`, { match: matches }];
    return ["aggregate", { ...this.#parameters(matches, window), keep: this.serviceKey }];
  }

  /**
   * @param {Selection} selection
   * @param {AbortSignal} signal
   * @returns {Promise<import("./selection.js").Loaded>}
   */
  async load(selection, signal) {
    const [path, parameters] = this.#request(selection);
    /** @type {import("./profile.js").Profile} */
    const profile = await getJson(path, { ...parameters, format: "json" }, signal).catch((error) => {
      const isEmpty = error instanceof ApiError && error.status === 404 && !selection.snapshot;
      throw isEmpty ? new Error("no profile matches; pick another window, or remove a filter") : error;
    });
    const { startMs, durationMs } = profile;
    const when = formatRange(startMs, startMs + durationMs);
    const values = (/** @type {number} */ column) => selectValues(profile, column);
    if (!selection.lastsWindow || selection.snapshot) return { profile, values, durationMs, when };

    /** @type {Totals} */
    const { all } = await getJson("totals", this.#parameters([], selection.window), signal);
    return { profile, values, durationMs: all.toMs - all.fromMs, when };
  }

  /** @param {State} state */
  async labelPairs(state) {
    const match = state.service ? [`${this.serviceKey}=${state.service}`] : [];
    /** @type {{labels: {key: string, values: string[]}[]}} */
    const { labels } = await getJson("labels", this.#parameters(match));
    return labels.flatMap(({ key, values }) => values.map((value) => `${key}=${value}`));
  }

  /** @param {Selection} selection */
  download(selection) {
    return getFile(...this.#request(selection));
  }
}
