// Keys that work anywhere on the page. index.html lists them.

import { byId } from "./dom.js";
import { changeState, currentState } from "./state.js";

/** @param {string} view */
function toggleView(view) {
  changeState({ view: currentState().view === view ? "flame" : view, zoom: [] });
}

function stepBack() {
  const { zoom, search, selected } = currentState();
  if (zoom.length > 0 || selected) changeState({ zoom: [], selected: "" });
  else if (search) changeState({ search: "" });
}

const ACTIONS = new Map([
  ["/", () => byId("search").focus()],
  ["s", () => byId("service-search").focus()],
  ["l", () => byId("filter").focus()],
  ["w", () => byId("chart").focus()],
  ["f", () => byId("flame").focus()],
  ["i", () => toggleView("inverted")],
  ["c", () => toggleView("callers")],
  ["d", () => byId("download").click()],
  ["r", () => byId("refresh").click()],
  ["t", () => byId("theme").click()],
  ["?", () => byId("help-button").click()],
  ["Escape", stepBack],
]);

/**
 * Up and down move through the buttons of a list.
 * @param {KeyboardEvent} event
 */
function moveInList(event) {
  const direction = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
  const buttons = [...(document.activeElement?.closest(".list, table")?.querySelectorAll("button") ?? [])];
  if (!direction || buttons.length === 0) return;
  event.preventDefault();
  buttons[buttons.findIndex((button) => button === document.activeElement) + direction]?.focus();
}

export function listenForKeys() {
  const help = byId("help", HTMLDialogElement);
  byId("help-button").onclick = () => help.showModal();
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const action = ACTIONS.get(event.key);
    if (!action) return moveInList(event);
    event.preventDefault();
    action();
  });
}
