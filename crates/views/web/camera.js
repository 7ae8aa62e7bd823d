// Which part of the world a map shows, and the gestures that move it. The world is a square of side 1 that repeats
// to the east and the west; the screen is measured in CSS pixels from the map's top left corner.
import { byId, clamp, data, onKeys } from "./page.js";

const KEY_STEP = 80;
/** Zooming stops when a cell is this wide. */
const LARGEST_CELL = 400;

export class Camera {
  width = 1;
  height = 1;
  /** The side of the world on the screen. */
  size = 1;
  /** The place at the top left corner. */
  left = 0;
  top = 0;
  #box = byId("map");
  /** Until it is moved, the view follows the size of its box. */
  #fitted = true;
  #pointers = new Map();
  #onMove;

  constructor(onMove) {
    const box = this.#box;
    this.#onMove = onMove;
    box.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      box.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.pointOf(event));
    });
    box.addEventListener("pointermove", (event) => this.#drag(event));
    box.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    box.addEventListener("dblclick", (event) => this.#zoom(2, this.pointOf(event)));
    const wheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      this.#zoom(2 ** clamp(-pixels / (event.ctrlKey ? 60 : 240), -1, 1), this.pointOf(event));
    };
    box.addEventListener("wheel", wheel, { passive: false });

    const [closer, further, fit] = [() => this.#zoom(2), () => this.#zoom(0.5), () => this.#fit()];
    for (const [id, action] of Object.entries({ closer, further, fit })) byId(id).addEventListener("click", action);
    onKeys(box, {
      ArrowLeft: () => this.#pan(KEY_STEP, 0),
      ArrowRight: () => this.#pan(-KEY_STEP, 0),
      ArrowUp: () => this.#pan(0, KEY_STEP),
      ArrowDown: () => this.#pan(0, -KEY_STEP),
      "+": closer,
      "=": closer,
      "-": further,
      0: fit,
    });
  }

  get isHeld() {
    return this.#pointers.size > 0;
  }

  get middle() {
    return [this.width / 2, this.height / 2];
  }

  pointOf(event) {
    const { left, top } = this.#box.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** The first and the last copy of the world in which the stretch from `from` to `to` shows. */
  copies(from, to) {
    return [Math.ceil(this.left - to), Math.floor(this.left + this.width / this.size - from)];
  }

  resize() {
    this.width = Math.max(1, this.#box.clientWidth);
    this.height = Math.max(1, this.#box.clientHeight);
    if (this.#fitted) this.#fit();
    else this.#pan(0, 0);
  }

  get #fittedSize() {
    const { left, top, right, bottom } = data.bounds;
    return Math.min(this.width / (right - left), this.height / (bottom - top));
  }

  #fit() {
    const { left, top, right, bottom } = data.bounds;
    this.size = this.#fittedSize;
    this.left = (left + right - this.width / this.size) / 2;
    this.top = (top + bottom - this.height / this.size) / 2;
    this.#pan(0, 0);
    this.#fitted = true;
  }

  #pan(x, y) {
    const spare = 1 - this.height / this.size;
    this.left -= x / this.size;
    this.top = spare < 0 ? spare / 2 : clamp(this.top - y / this.size, 0, spare);
    this.#fitted = false;
    this.#onMove();
  }

  /** The place at the given point stays where it is. */
  #zoom(times, [x, y] = this.middle) {
    const smallest = Math.min(this.width, this.#fittedSize);
    const size = clamp(this.size * times, smallest, LARGEST_CELL * Math.max(data.side, 16));
    const grown = size / this.size - 1;
    this.size = size;
    this.#pan(-x * grown, -y * grown);
  }

  /** One pointer pans; a second one pinches around it. */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.pointOf(event);
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    if (!other) return this.#pan(to[0] - from[0], to[1] - from[1]);
    const reach = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    this.#zoom(reach(to) / reach(from), other);
  }
}
