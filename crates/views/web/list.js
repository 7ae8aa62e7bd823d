// A searchable list of keys. Only the rows in view exist, so its length costs nothing.
import { byId, data, element, formatNumber } from "./page.js";

/** Rows made beyond each edge, so that scrolling shows no blank. */
const SPARE_ROWS = 6;

export class KeyList {
  /** The keys that match the search, in order. */
  shown = [];
  box = byId("list");
  #sheet = element("div", "sheet");
  /** The rows that exist, by position. */
  #rows = new Map();
  #order = data.keys.labels.map((_, key) => key);
  #searchable;
  #makeRow;

  /** `makeRow` turns the index of a key and its position into an element. */
  constructor(makeRow) {
    this.#makeRow = makeRow;
    this.box.append(this.#sheet);
    this.box.addEventListener("scroll", () => this.#fill());
    new ResizeObserver(() => this.#fill()).observe(this.box);
    byId("search").addEventListener("input", () => this.arrange());
  }

  get rowHeight() {
    return Number.parseFloat(getComputedStyle(this.box).getPropertyValue("--row"));
  }

  /** Lists the keys that hold every word of the search, in the given order or else the last. */
  arrange(order = this.#order) {
    this.#order = this.shown = order;
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length > 0) {
      this.#searchable ??= data.keys.labels.map((label) => label.toLowerCase());
      this.shown = order.filter((key) => words.every((word) => this.#searchable[key].includes(word)));
    }
    const found = `${formatNumber(this.shown.length)} of ${formatNumber(order.length)}`;
    byId("found").textContent = words.length > 0 ? found : "";
    this.box.dataset.empty = this.shown.length > 0 ? "" : order.length > 0 ? "No key matches" : "No rows";
    this.#sheet.style.height = `calc(${this.shown.length} * var(--row))`;
    this.box.scrollTop = 0;
    this.box.dispatchEvent(new Event("arrange"));
    this.redraw();
  }

  redraw() {
    this.#rows.clear();
    this.#sheet.replaceChildren();
    this.#fill();
  }

  /** Scrolls no further than it takes to show a position. */
  reveal(position) {
    const [box, height] = [this.box, this.rowHeight];
    box.scrollTop = Math.min(Math.max(box.scrollTop, (position + 1) * height - box.clientHeight), position * height);
  }

  #fill() {
    const [box, height] = [this.box, this.rowHeight];
    const first = Math.max(0, Math.floor(box.scrollTop / height) - SPARE_ROWS);
    const end = Math.min(this.shown.length, Math.ceil((box.scrollTop + box.clientHeight) / height) + SPARE_ROWS);
    for (const [position, row] of this.#rows) {
      if (position >= first && position < end) continue;
      row.remove();
      this.#rows.delete(position);
    }
    // Backwards, so that each new row can go in before the next and the document stays in reading order.
    for (let position = end - 1; position >= first; position--) {
      if (this.#rows.has(position)) continue;
      const row = this.#makeRow(this.shown[position], position);
      row.style.top = `calc(${position} * var(--row))`;
      row.setAttribute("aria-posinset", position + 1);
      row.setAttribute("aria-setsize", this.shown.length);
      this.#sheet.insertBefore(row, this.#rows.get(position + 1) ?? null);
      this.#rows.set(position, row);
    }
  }
}
