// One profile that came with the page, which selects from it by itself.

import { getFile, rangeParameters } from "./api.js";
import { byId, fill, showTitle } from "./dom.js";
import { formatOffsets, formatRange, formatValue } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { findColumn, labelPairs, selectValues } from "./profile.js";
import { matchesOf } from "./selection.js";
import { ServiceList } from "./services.js";
import { parseRange } from "./state.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./selection.js").Selection} Selection */

export class FileSource {
  #services = new ServiceList();

  /**
   * @param {import("./picker.js").WindowPicker} picker
   * @param {import("./profile.js").Profile} profile
   * @param {boolean} isServed
   */
  constructor(picker, profile, isServed) {
    this.picker = picker;
    this.profile = profile;
    this.serviceKey = profile.labelSets.some((labels) => labels.service_name) ? "service_name" : "comm";
    if (!isServed) this.#titleByProgram();
    this.download = isServed ? (/** @type {Selection} */ selection) => this.#download(selection) : undefined;
  }

  /** The name that the busiest program ran under says more than its binary's, which is the title otherwise. */
  #titleByProgram() {
    const { labelSets, samples } = this.profile;
    /** @type {Map<string, number>} */
    const totals = new Map();
    selectValues(this.profile, this.profile.defaultSampleType).forEach((value, sample) => {
      const name = labelSets[samples.labelSet[sample]][this.serviceKey];
      if (name) totals.set(name, (totals.get(name) ?? 0) + value);
    });
    const [busiest, ...others] = [...totals].sort((a, b) => b[1] - a[1]);
    if (busiest) showTitle(busiest[0] + (others.length > 0 ? ` and ${others.length} more` : ""));
  }

  async prepare() {}

  timeSpan() {
    return this.profile.samples.timeMs && { from: 0, to: Math.ceil(this.profile.durationMs) };
  }

  /** @param {State} state */
  async showOverview(state) {
    const { profile } = this;
    const column = findColumn(profile, state.sampleType);
    const { type, unit } = profile.sampleTypes[column] ?? { type: "", unit: "" };
    if (profile.samples.timeMs) {
      const values = selectValues(profile, column, matchesOf(state, this.serviceKey));
      this.picker.show(new HeatMap(profile.samples.timeMs, values, unit, profile.durationMs));
      fill(byId("time-title"), `${type} heat map`);
    }

    const groups = profile.labelSets.map((labels) => ({ labels, pid: Number(labels.pid ?? 0), total: 0 }));
    if (new Set(groups.map(({ labels, pid }) => `${labels[this.serviceKey]} ${pid}`)).size < 2) return;
    selectValues(profile, column, state.match, parseRange(state.window)).forEach((value, sample) => {
      groups[profile.samples.labelSet[sample]].total += value;
    });
    const used = groups.filter(({ total }) => total !== 0);
    const format = (/** @type {number} */ total) => formatValue(total, unit);
    this.#services.show({
      key: this.serviceKey,
      services: used,
      processes: used,
      omitted: 0,
      unitTitle: type,
      format,
    });
    fill(byId("service-title"), this.serviceKey === "comm" ? "Programs" : "Services");
  }

  /**
   * @param {Selection} selection
   * @returns {Promise<import("./selection.js").Loaded>}
   */
  async load({ matches, window }) {
    const { profile } = this;
    const { startMs, durationMs } = profile;
    const values = (/** @type {number} */ column) => selectValues(profile, column, matches, window);
    if (!window || !profile.samples.timeMs)
      return { profile, values, durationMs, when: startMs ? formatRange(startMs, startMs + durationMs) : "" };
    const end = Math.min(window.to, Math.max(durationMs, window.from + 1));
    return { profile, values, durationMs: end - window.from, when: formatOffsets(window.from, window.to) };
  }

  async labelPairs() {
    return labelPairs(this.profile);
  }

  /** @param {Selection} selection */
  #download({ matches, window }) {
    const { startMs } = this.profile;
    const range = window && rangeParameters({ from: startMs + window.from, to: startMs + window.to });
    return getFile("aggregate", { match: matches, ...range });
  }
}
