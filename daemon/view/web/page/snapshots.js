// The list of the window's snapshots: the profiles as the agent stored them.

import { getJson } from "./api.js";
import { byId, element, refill, span, withBar } from "./dom.js";
import { formatClock, formatCount, formatRange } from "./format.js";
import { changeState, currentState } from "./state.js";

/**
 * @typedef {object} Snapshot
 * @property {string} name
 * @property {number} startMs
 * @property {number} durationMs
 * @property {Record<string, string>} labels
 * @property {number} pid
 * @property {number} total
 */

/**
 * @typedef {object} Listing
 * @property {import("./api.js").Parameters} parameters
 * @property {number} count
 * @property {ReturnType<import("./format.js").usageOf>} usage
 * @property {AbortSignal} signal
 */

/**
 * @param {Listing} listing
 * @param {Snapshot[]} [known] from earlier pages
 * @param {string} [pageToken]
 */
export async function showSnapshots(listing, known = [], pageToken = "") {
  /** @type {{snapshots: Snapshot[], nextPageToken: string}} */
  const page = await getJson("snapshots", { ...listing.parameters, pageToken }, listing.signal);
  const snapshots = [...known, ...page.snapshots];
  const { usage } = listing;
  const amounts = snapshots.map(({ total, durationMs }) => usage.amount(total, durationMs));
  const most = Math.max(...amounts);
  const rows = snapshots.map((snapshot, at) => {
    const { name, startMs, durationMs, labels, pid } = snapshot;
    const process = `${labels.comm ?? labels.service_name ?? ""} ${pid || ""}`;
    const node = row(
      name,
      span("name", formatClock(startMs), span("detail", process)),
      usage.format(amounts[at]),
    );
    node.title = [
      formatRange(startMs, startMs + durationMs),
      ...Object.entries(labels).map((pair) => pair.join("=")),
    ].join("\n");
    return withBar(node, amounts[at] / most);
  });
  const onclick = () => showSnapshots(listing, snapshots, page.nextPageToken);
  byId("snapshot-list").hidden = false;
  refill(byId("snapshots"), [
    row("", span("name", `All ${formatCount(listing.count)}, aggregated`)),
    ...rows,
    page.nextPageToken && element("button", { className: "more-rows", onclick }, "Show later ones"),
  ]);
}

/**
 * @param {string} snapshot
 * @param {HTMLElement} text
 * @param {string} [value]
 */
function row(snapshot, text, value) {
  const ariaPressed = `${currentState().snapshot === snapshot}`;
  return element(
    "button",
    { ariaPressed, onclick: () => changeState({ snapshot }) },
    text,
    span("value", value),
  );
}
