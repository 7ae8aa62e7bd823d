// What every page needs. Data reaches the document only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);
export const data = JSON.parse(byId("data").textContent);

/** Makes an element. A child that is a string becomes text. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** A stranger's text, which keeps its direction to itself and shows in full on hover. */
export function keyLabel(text) {
  const label = element("span", "label", element("bdi", "", text));
  label.title = text;
  return label;
}

export function bar(share) {
  const fill = element("span", share < 0 ? "fill negative" : "fill");
  fill.style.width = `${100 * Math.abs(share)}%`;
  fill.hidden = !share;
  return element("span", "bar", fill);
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Reads a column that `Packed` wrote. */
export function unpack({ varints, floats }) {
  const bytes = fromBase64(varints ?? floats);
  if (varints === undefined) return new Float64Array(bytes.buffer);
  const values = new Float64Array(bytes.length);
  let count = 0;
  for (let at = 0; at < bytes.length; at++) {
    // Shifts would cut a value to 32 bits.
    const negative = bytes[at] & 1;
    let half = (bytes[at] & 127) >> 1;
    for (let weight = 64; bytes[at] & 128; weight *= 128) half += (bytes[++at] & 127) * weight;
    values[count++] = negative ? -half - 1 : half;
  }
  return values.subarray(0, count);
}

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

const integers = new Intl.NumberFormat("en");
const fractions = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });

export function formatNumber(value) {
  const size = Math.abs(value);
  if (size >= 1e21 || (size > 0 && size < 1e-9)) return value.toExponential();
  return (Number.isInteger(value) ? integers : fractions).format(value + 0);
}

/** Floats to draw with, and the exact text of each. */
export function unpackNumbers({ values, exact }) {
  const floats = unpack(values);
  return { values: floats, text: (index) => exact[index] ?? formatNumber(floats[index]) };
}

export const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Draws before the first paint, and again when the colour scheme or the size of the box changes. */
export function keepDrawn(box, draw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  new ResizeObserver(draw).observe(box);
}

/** Runs the action named by a pressed key, unless the key is part of a browser's shortcut. */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
