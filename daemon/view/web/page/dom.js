// Builds and finds elements. Text only ever becomes text nodes: nothing in the page parses HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  fill(node, ...children);
  return node;
}

/**
 * Replaces the node's children, leaving out those that are false or empty.
 * @param {Element} node
 * @param {...Child} children
 */
export function fill(node, ...children) {
  node.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * The same, for a list that may hold the keyboard's focus: that stays at its position.
 * @param {Element} node
 * @param {Child[]} children
 */
export function refill(node, children) {
  const at = [...node.querySelectorAll("button")].findIndex((button) => button === document.activeElement);
  fill(node, ...children);
  node.querySelectorAll("button")[at]?.focus({ preventScroll: true });
}

/**
 * @template {HTMLElement} [Type=HTMLElement]
 * @param {string} id
 * @param {new () => Type} [type]
 * @returns {Type}
 */
export function byId(id, type) {
  const node = document.getElementById(id);
  if (!(node instanceof (type ?? HTMLElement))) throw new Error(`the page lacks the element ${id}`);
  return /** @type {Type} */ (node);
}

/** @type {(className: string, ...children: Child[]) => HTMLSpanElement} */
export const span = (className, ...children) => element("span", { className }, ...children);

/** @param {string} color */
export function swatch(color) {
  const node = span("swatch");
  node.style.background = color;
  return node;
}

/**
 * Paints the left part of a node's background as a bar.
 * @template {HTMLElement} Type
 * @param {Type} node
 * @param {number} share from 0 to 1
 */
export function withBar(node, share) {
  node.classList.add("bar");
  node.style.setProperty("--share", `${Math.min(100, 100 * share) || 0}%`);
  return node;
}

/**
 * @param {HTMLSelectElement} select
 * @param {[value: string, text: string][]} options
 * @param {string} value
 */
export function setOptions(select, options, value) {
  fill(select, ...options.map(([optionValue, text]) => element("option", { value: optionValue }, text)));
  select.value = value;
}

/** @param {string} title */
export function showTitle(title) {
  document.title = title ? `${title} · everprof` : "everprof";
  fill(byId("title"), title);
}

/** @param {string} name of a custom property in the style sheet, without the dashes */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas and gives it a pixel for each of the screen's. Drawing is in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function clearCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${themeValue("font")}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
