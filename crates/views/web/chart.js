// The trend's line chart. Its x is the index of a period, so that it needs no notion of time zones.
import { byId, clamp, data, formatNumber, keepDrawn, onKeys, themeValue } from "./page.js";
import { gaps, periods, valuesOf } from "./series.js";

const FONT = "12px system-ui, sans-serif";
/** The room that a label of the time axis needs. */
const TICK = 68;
const WHOLE = { min: -0.5, max: periods.length - 0.5 };

/** A scale places values, spans a range of places, and names some of them. This one counts in round steps. */
function linearScale(values) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0);
  const rough = Math.max(high / 7 - low / 7, values.every(Number.isInteger) ? 1 : 1e-300);
  const step = roundNumbers(Math.log10(rough), Math.log10(rough) + 1, [1, 2, 5]).find((step) => step >= rough);
  const range = [(low / step) * 1.04, (high > low ? high / step : 1) * 1.04];
  const steps = Array.from({ length: 17 }, (_, index) => index - 8);
  return { place: (value) => value / step, range, named: new Map(steps.map((at) => [at, at * step])) };
}

/** Zero has no logarithm, so it is put one decade below the smallest value, with any negative values below it. */
function logScale(values) {
  const sizes = values.map(Math.abs).filter(Boolean);
  if (sizes.length === 0) return linearScale(values);
  const floor = Math.floor(Math.log10(sizes.reduce((a, b) => Math.min(a, b)))) - 1;
  const place = (value) => (value ? Math.sign(value) * (Math.log10(Math.abs(value)) - floor) : 0);
  const low = Math.floor(place(values.reduce((a, b) => Math.min(a, b))));
  const high = Math.max(place(values.reduce((a, b) => Math.max(a, b))) + 0.1, low + 1);
  const round = roundNumbers(floor + 1, floor + Math.max(high, -low), high - low < 3 ? [1, 2, 5] : [1]);
  const named = [...round.map((value) => -value).reverse(), 0, ...round];
  return { place, range: [low, high], named: new Map(named.map((value) => [place(value), value])) };
}

/** Each of `digits` times each power of ten in a range of exponents. */
function roundNumbers(from, to, digits) {
  const exponents = Array.from({ length: Math.floor(to) - Math.floor(from) + 1 }, (_, step) => Math.floor(from) + step);
  return exponents.flatMap((exponent) => digits.map((digit) => Number(`${digit}e${exponent}`)));
}

function valueTicks({ named, range: [low, high] }) {
  const places = [...named.keys()].filter((at) => at >= low && at <= high);
  return places.filter((_, index) => index % Math.ceil(places.length / 12) === 0);
}

function timeTicks(plot) {
  const { min, max } = plot.scales.x;
  const pitch = (plot.width - 70) / (max - min);
  const ticks = data.ticks.find(({ spacing }) => spacing * pitch >= TICK);
  return ticks?.labels.filter(([period]) => period >= min && period <= max) ?? [];
}

function shadeGaps(plot) {
  const { ctx, bbox } = plot;
  const edge = (x) => Math.round(clamp(plot.valToPos(x, "x", true), bbox.left, bbox.left + bbox.width));
  ctx.save();
  ctx.fillStyle = themeValue("wash");
  for (const period of gaps) {
    ctx.fillRect(edge(period - 0.5), bbox.top, edge(period + 0.5) - edge(period - 0.5), bbox.height);
  }
  ctx.restore();
}

/** The periods that have no neighbour to draw a line to. */
const lonePeriods = [...periods.keys()].filter((period) =>
  [period - 1, period + 1].every((next) => gaps.has(next) || !(next in periods)),
);

export class Chart {
  #box = byId("chart");
  #plot;
  #lines = [];
  #scale = linearScale;
  #view = WHOLE;
  #onCursor;

  /** `onCursor` is given the period under the cursor, or null. */
  constructor(onCursor) {
    this.#onCursor = onCursor;
    keepDrawn(this.#box, () => this.#draw());
    byId("whole").addEventListener("click", () => this.#zoom(WHOLE));
    this.#box.addEventListener("dblclick", () => this.#zoom(WHOLE));
    this.#box.addEventListener("blur", () => this.#plot?.setCursor({ left: -10, top: -10 }));
    onKeys(this.#box, {
      ArrowLeft: () => this.#point((this.#plot?.cursor.idx ?? Infinity) - 1),
      ArrowRight: () => this.#point((this.#plot?.cursor.idx ?? -1) + 1),
      Home: () => this.#point(0),
      End: () => this.#point(Infinity),
      "+": () => this.#magnify(2),
      "-": () => this.#magnify(0.5),
    });
  }

  /** Each line is a key and the index of its colour. */
  show(lines, scale) {
    this.#lines = lines;
    this.#scale = scale === "log" ? logScale : linearScale;
    this.#draw();
  }

  #point(period) {
    const within = clamp(period, Math.ceil(this.#view.min), Math.floor(this.#view.max));
    this.#plot?.setCursor({ left: this.#plot.valToPos(within, "x"), top: 0 });
  }

  #magnify(times) {
    const { min, max } = this.#view;
    const middle = this.#plot?.cursor.idx ?? (min + max) / 2;
    this.#zoom({ min: middle - (max - min) / times / 2, max: middle + (max - min) / times / 2 });
  }

  /** Shows whole periods only. */
  #zoom({ min, max }) {
    const first = clamp(Math.round(min + 0.5), 0, periods.length - 1);
    this.#view = { min: first - 0.5, max: clamp(Math.round(max - 0.5), first, periods.length - 1) + 0.5 };
    byId("whole").hidden = this.#view.max - this.#view.min === periods.length;
    this.#draw();
  }

  #draw() {
    this.#plot?.destroy();
    this.#plot = undefined;
    this.#onCursor(null);
    if (this.#lines.length === 0) return;
    const { min, max } = this.#view;
    const series = this.#lines.map(({ key }) => valuesOf(key));
    const scale = this.#scale(series.flatMap((values) => values.slice(min + 0.5, max + 0.5).filter((v) => v !== null)));
    const placed = series.map((values) => values.map((value) => (value === null ? null : scale.place(value))));
    this.#plot = new uPlot(this.#options(scale), [[...periods.keys()], ...placed], this.#box);
  }

  #options(scale) {
    const { min, max } = this.#view;
    const [width, height] = [this.#box.clientWidth, this.#box.clientHeight];
    const pitch = width / (max - min);
    const axis = { font: FONT, stroke: themeValue("muted"), grid: { stroke: themeValue("rule"), width: 1 } };
    const line = ({ color }) => ({
      stroke: themeValue(`series-${color}`),
      width: pitch < 2 ? 1 : 2,
      points: {
        show: pitch > 40,
        size: 6,
        fill: themeValue(`series-${color}`),
        filter: pitch > 40 ? null : lonePeriods,
      },
    });
    const zoomToSelection = (plot) => {
      const { left, width } = plot.select;
      const view = { min: plot.posToVal(left, "x"), max: plot.posToVal(left + width, "x") };
      // The plot is still handling the event, and must not be replaced under it.
      if (width > 4) queueMicrotask(() => this.#zoom(view));
    };
    return {
      width,
      height,
      padding: [10, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { setScale: false }, points: { size: 9 } },
      scales: { x: { time: false, range: [min, max] }, y: { range: scale.range } },
      series: [{}, ...this.#lines.map(line)],
      axes: [
        {
          ...axis,
          size: 32,
          grid: { show: false },
          ticks: { stroke: themeValue("muted"), width: 1, size: 5 },
          splits: (plot) => timeTicks(plot).map(([period]) => period),
          values: (plot) => timeTicks(plot).map(([, label]) => label),
        },
        {
          ...axis,
          splits: () => valueTicks(scale),
          ticks: { show: false },
          values: (_, splits) => splits.map((at) => formatNumber(scale.named.get(at))),
          size: (_, texts) => 12 + 7 * Math.max(2, ...(texts ?? []).map((text) => text.length)),
        },
      ],
      hooks: {
        drawClear: [shadeGaps],
        setCursor: [(plot) => this.#onCursor(plot.cursor.idx ?? null)],
        setSelect: [zoomToSelection],
      },
    };
  }
}
