// Starts the page, and brings it up to date whenever the state changes.

import { Controls } from "./controls.js";
import { byId, element, fill, saveFile, showTitle } from "./dom.js";
import { Explorer } from "./explorer.js";
import { FileSource } from "./file_source.js";
import { listenForKeys } from "./keys.js";
import { WindowPicker } from "./picker.js";
import { findColumn } from "./profile.js";
import { selectionsOf } from "./selection.js";
import { currentState, onStateChange, selectionKey } from "./state.js";
import { StoreSource } from "./store_source.js";
import { comparedSubject, singleSubject } from "./subject.js";
import { followTheme } from "./theme.js";

/** @typedef {import("./state.js").State} State */

/** @type {{title: string, served: boolean, profile?: import("./profile.js").Profile}} */
const embedded = JSON.parse(byId("data").textContent ?? "");

showTitle(embedded.title);

const picker = new WindowPicker();
const explorer = new Explorer();
/** @type {import("./selection.js").Source} */
const source = embedded.profile
  ? new FileSource(picker, embedded.profile, embedded.served)
  : new StoreSource(picker);
const controls = new Controls(source);

const PAUSE_MS = 150;

let loadedKey = "";
let loading = new AbortController();

/** @type {(error: unknown) => string} */
const messageOf = (error) => (error instanceof Error ? error.message : `${error}`);

/**
 * @param {State} state
 * @param {AbortSignal} signal
 */
async function loadProfile(state, signal) {
  const { shown, base } = selectionsOf(state, source.serviceKey);
  const [after, before] = await Promise.all([source.load(shown, signal), base && source.load(base, signal)]);
  signal.throwIfAborted();
  const column = findColumn(after.profile, state.sampleType);
  if (after.profile.sampleTypes.length === 0) throw new Error("the profile is empty");
  controls.showSampleTypes(after.profile, column);
  fill(byId("comments"), ...after.profile.comments.map((text) => element("p", {}, text)));
  const { subject, summary } = before
    ? comparedSubject(after, before, column, state.normalize)
    : singleSubject(after, column);
  fill(byId("summary"), ...summary);
  const services = [after, before].flatMap((side) =>
    side?.profile.labelSets.map((labels) => labels[source.serviceKey]),
  );
  const hasSeveral = !state.service && new Set(services.filter(Boolean)).size > 1;
  explorer.show({ ...subject, serviceKey: hasSeveral ? source.serviceKey : undefined });
  explorer.update(currentState());
}

/** @param {State} state */
async function load(state) {
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const interrupts = document.body.ariaBusy === "true";
  document.body.ariaBusy = "true";
  try {
    // The server finishes what it has begun, so a key that is held down must not ask it for each step.
    if (interrupts) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    signal.throwIfAborted();
    await source.prepare(state, signal);
    const parts = [loadProfile(state, signal), controls.show(state), source.showOverview(state, signal)];
    for (const outcome of await Promise.allSettled(parts))
      if (outcome.status === "rejected") throw outcome.reason;
  } catch (error) {
    if (signal.aborted) return;
    fill(byId("summary"));
    explorer.show(messageOf(error));
  }
  if (!signal.aborted) document.body.ariaBusy = "false";
}

function update() {
  const state = currentState();
  const key = selectionKey(state);
  picker.draw();
  if (key === loadedKey) return explorer.update(state);
  loadedKey = key;
  void load(state);
}

async function download() {
  try {
    if (!source.download) return saveFile(new Blob(explorer.stacks?.folded()), "profile.folded");
    const { blob, name } = await source.download(selectionsOf(currentState(), source.serviceKey).shown);
    saveFile(blob, name);
  } catch (error) {
    fill(byId("summary"), `No download: ${messageOf(error)}`);
  }
}

function refresh() {
  if (source instanceof StoreSource) source.refresh();
  loadedKey = "";
  update();
}

document.body.className = embedded.profile ? "file" : "store";
fill(byId("download"), source.download ? "Download pprof" : "Download stacks");
byId("download").onclick = download;
byId("refresh").onclick = refresh;
followTheme(update);
listenForKeys();
onStateChange(update);
update();
