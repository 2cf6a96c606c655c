// Light or dark: as the system has it, until the button is pressed.

import { isDark } from "./colors.js";
import { byId } from "./dom.js";

const KEY = "everprof-theme";

/**
 * Some browsers refuse a page from a file any storage. The choice then lasts until it is closed.
 * @param {(storage: Storage) => string | null | void} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** @param {() => void} redraw */
export function followTheme(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem(KEY));
  const apply = () =>
    (document.documentElement.dataset.theme = chosen ?? (system.matches ? "dark" : "light"));
  apply();
  system.onchange = () => {
    apply();
    redraw();
  };
  byId("theme").onclick = () => {
    const theme = isDark() ? "light" : "dark";
    chosen = theme;
    withStorage((storage) => storage.setItem(KEY, theme));
    apply();
    redraw();
  };
}
