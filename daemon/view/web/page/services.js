// The list of services and their instances, ranked by use.

import { byId, element, fill, refill, span, withBar } from "./dom.js";
import { formatCount } from "./format.js";
import { changeState, currentState } from "./state.js";

/** @typedef {{labels: Record<string, string>, pid: number, total: number}} Group */
/** @typedef {{match: string, name: string, detail: string, total: number}} Instance */

const MOST_SERVICES = 200;
const MOST_INSTANCES = 30;

/**
 * What a process is, and is in: its pod, its container and itself.
 * @param {Group} process
 * @param {boolean} withVersion
 * @returns {Omit<Instance, "total">[]}
 */
function instancesOf({ labels, pid }, withVersion) {
  const { pod, container, container_id: containerId, comm = "", version = "" } = labels;
  const found = [];
  if (pod) found.push({ match: `pod=${pod}`, name: pod, detail: "pod" });
  if (containerId)
    found.push({
      match: `container_id=${containerId}`,
      name: container ?? containerId.slice(0, 12),
      detail: "container",
    });
  if (pid) found.push({ match: `pid=${pid}`, name: `${comm} ${pid}`, detail: withVersion ? version : "" });
  else if (comm) found.push({ match: `comm=${comm}`, name: comm, detail: "(all)" });
  return found;
}

/**
 * @param {Group[]} processes of one service
 * @returns {Instance[]}
 */
function rankInstances(processes) {
  const versionsDiffer = new Set(processes.map(({ labels }) => labels.version)).size > 1;
  const instances = processes.flatMap((process) => instancesOf(process, versionsDiffer));
  const byMatch = new Map(instances.map((one) => [one.match, { ...one, total: 0 }]));
  for (const process of processes) {
    const matches = new Set([
      `comm=${process.labels.comm}`,
      ...instancesOf(process, false).map(({ match }) => match),
    ]);
    for (const match of matches) {
      const instance = byMatch.get(match);
      if (instance) instance.total += process.total;
    }
  }
  return [...byMatch.values()].sort((a, b) => b.total - a.total);
}

/**
 * Groups by the value of one label.
 * @param {Group[]} groups
 * @param {string} key
 */
function groupsByLabel(groups, key) {
  /** @type {Map<string, Group[]>} */
  const byValue = new Map();
  for (const group of groups) {
    const value = group.labels[key] ?? "";
    if (!byValue.get(value)?.push(group)) byValue.set(value, [group]);
  }
  return byValue;
}

/** @type {(groups: Group[]) => number} */
const totalOf = (groups) => groups.reduce((sum, { total }) => sum + total, 0);

/** @type {(count: number) => HTMLElement | false} */
const moreNote = (count) => count > 0 && element("p", {}, `${formatCount(count)} more: search or filter`);

export class ServiceList {
  /** @type {{name: string, total: number, instances: Instance[]}[]} */
  #services = [];

  #total = 0;
  #omitted = 0;
  #format = (/** @type {number} */ total) => `${total}`;
  #search = byId("service-search", HTMLInputElement);

  constructor() {
    this.#search.oninput = () => this.#render();
  }

  /**
   * @param {object} list
   * @param {string} list.key the label that names a service
   * @param {Group[]} list.services summed by that label
   * @param {Group[]} list.processes
   * @param {number} list.omitted how many small processes are not among them
   * @param {string} list.unitTitle
   * @param {(total: number) => string} list.format
   */
  show({ key, services, processes, omitted, unitTitle, format }) {
    const processesOf = groupsByLabel(processes, key);
    this.#services = [...groupsByLabel(services, key)]
      .filter(([name]) => name)
      .map(([name, groups]) => ({
        name,
        total: totalOf(groups),
        instances: rankInstances(processesOf.get(name) ?? []),
      }))
      .sort((a, b) => b.total - a.total);
    this.#total = totalOf(services);
    this.#omitted = omitted;
    this.#format = format;
    fill(byId("service-unit"), unitTitle);
    byId("sidebar").hidden = false;
    this.#render();
  }

  #render() {
    const search = this.#search.value.toLowerCase();
    const finds = (/** @type {string} */ text) => text.toLowerCase().includes(search);
    const { service: current } = currentState();
    const found = this.#services.flatMap((service) => {
      const byInstance = search ? service.instances.filter((one) => finds(`${one.name} ${one.detail}`)) : [];
      if (!finds(service.name)) return byInstance.length > 0 ? [{ ...service, instances: byInstance }] : [];
      return [{ ...service, instances: service.name === current ? service.instances : [] }];
    });
    const rows = found
      .slice(0, MOST_SERVICES)
      .flatMap(({ name, total, instances }) => [
        this.#row(name, { match: "", name, detail: "", total }),
        ...instances.slice(0, MOST_INSTANCES).map((instance) => this.#row(name, instance)),
        moreNote(instances.length - MOST_INSTANCES),
      ]);
    refill(byId("services"), [
      !search && this.#row("", { match: "", name: "Everything", detail: "", total: this.#total }),
      ...rows,
      moreNote(found.length - MOST_SERVICES),
      this.#omitted > 0 && element("p", {}, `${formatCount(this.#omitted)} small instances are not listed`),
    ]);
  }

  /**
   * @param {string} service
   * @param {Instance} instance with no match for the service as a whole
   */
  #row(service, { match, name, detail, total }) {
    const state = currentState();
    const properties = {
      className: match ? "instance" : "service",
      title: `${name} ${detail}`.trim(),
      ariaPressed: `${state.service === service && state.instance === match}`,
      onclick: () => changeState({ service, instance: match, snapshot: "", zoom: [], selected: "" }),
    };
    const text = span("name", name, detail && span("detail", detail));
    return withBar(
      element("button", properties, text, span("value", this.#format(total))),
      total / this.#total,
    );
  }
}
