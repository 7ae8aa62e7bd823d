// The trend explorer. What is drawn, searched and sorted lives in the address, so a view can be shared.
import { Chart } from "./chart.js";
import { KeyList } from "./list.js";
import { byId, clamp, data, element, keyLabel, onKeys } from "./page.js";
import { gaps, hasWeeks, labels, periods, ranking, totals, valuesOf, valueText } from "./series.js";

const COLORS = [0, 1, 2, 3, 4, 5, 6, 7];
const FIRST_LINES = 3;
const SVG = "http://www.w3.org/2000/svg";
const SPARK_WIDTH = 84;
const SPARK_HEIGHT = 26;

/** The drawn keys, oldest first. Each keeps its colour for as long as it is drawn. */
let lines = [];
/** The position in the list that the keyboard is at. */
let active = 0;

const linesFor = (keys) => keys.slice(0, COLORS.length).map((key, color) => ({ key, color }));

/** Where periods share a pixel it shows the highest, so that no peak is lost. */
function sparkline(values) {
  const columns = new Array(Math.min(values.length, SPARK_WIDTH)).fill(null);
  for (const [period, value] of values.entries()) {
    const column = Math.floor((period * columns.length) / values.length);
    if (value !== null) columns[column] = Math.max(columns[column] ?? value, value);
  }
  const [low, high] = [Math.min(0, ...columns), Math.max(0, ...columns)];
  const y = (value) => (SPARK_HEIGHT - 2 - ((value - low) / (high - low) || 0) * (SPARK_HEIGHT - 4)).toFixed(1);
  let [line, area] = ["", ""];
  for (const [column, value] of columns.entries()) {
    if (value === null) continue;
    const x = (((column + 0.5) / columns.length) * SPARK_WIDTH).toFixed(1);
    const point = `${x} ${y(value)}`;
    const [starts, ends] = [column - 1, column + 1].map((next) => (columns[next] ?? null) === null);
    line += starts ? `M${point}h0` : `L${point}`;
    area += `${starts ? `M${x} ${y(0)}` : ""}L${point}${ends ? `V${y(0)}` : ""}`;
  }
  const [svg, under, over] = ["svg", "path", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", `0 0 ${SPARK_WIDTH} ${SPARK_HEIGHT}`);
  svg.setAttribute("aria-hidden", true);
  under.setAttribute("d", area);
  over.setAttribute("d", line);
  svg.append(under, over);
  return svg;
}

function keyRow(key, position) {
  const figures = [totals.text(key), ranking(byId("sort").value).note(key)].filter(Boolean).join(" · ");
  const words = element("span", "words", keyLabel(labels[key]), element("span", "note", figures));
  const row = element("div", "row", element("span", "tick"), words, sparkline(valuesOf(key)));
  const line = lines.find((line) => line.key === key);
  if (line) row.style.setProperty("--color", `var(--series-${line.color})`);
  row.id = `row-${position}`;
  row.classList.toggle("active", position === active);
  row.setAttribute("role", "option");
  row.setAttribute("aria-selected", Boolean(line));
  row.addEventListener("click", (event) => {
    active = position;
    const compares = event.target.matches(".tick") || event.shiftKey || event.ctrlKey || event.metaKey;
    (compares ? toggle : drawAlone)(key);
  });
  return row;
}

function legendEntry({ key, color }) {
  const remove = element("button", "", "×");
  remove.setAttribute("aria-label", `Remove ${labels[key]}`);
  remove.addEventListener("click", () => {
    toggle(key);
    byId("chart").focus();
  });
  const entry = element("li", "", element("span", "swatch"), keyLabel(labels[key]), element("span", "value"), remove);
  entry.style.setProperty("--color", `var(--series-${color})`);
  return entry;
}

/** Shows the values of a period in the legend, or the totals. */
function readOut(period) {
  byId("period").textContent = period === null ? `Total ${data.measure}` : periods[period];
  for (const [index, cell] of byId("legend").querySelectorAll(".value").entries()) {
    const { key } = lines[index];
    cell.textContent = period === null ? totals.text(key) : valueText(key, period);
  }
}

const list = new KeyList(keyRow);
const chart = new Chart(readOut);

function showLines() {
  byId("legend").replaceChildren(...lines.map(legendEntry));
  chart.show(lines, byId("log").checked ? "log" : "linear");
  list.redraw();
}

function drawAlone(key) {
  if (key === undefined) return;
  lines = linesFor([key]);
  showLines();
  saveAddress();
}

/** With no colour left, the oldest line makes way. */
function toggle(key) {
  if (key === undefined) return;
  const others = lines.filter((line) => line.key !== key);
  if (others.length === lines.length) {
    if (others.length === COLORS.length) others.shift();
    others.push({ key, color: COLORS.find((color) => others.every((line) => line.color !== color)) });
  }
  lines = others;
  showLines();
  saveAddress();
}

function moveTo(position) {
  active = clamp(position, 0, Math.max(0, list.shown.length - 1));
  list.box.setAttribute("aria-activedescendant", `row-${active}`);
  list.reveal(active);
  list.redraw();
}

function saveAddress() {
  // In a notebook the page is the source of a frame, which has no address to change.
  if (location.protocol === "about:") return;
  // No label is empty, so an empty key stands for nothing drawn.
  const address = new URLSearchParams(lines.length > 0 ? lines.map(({ key }) => ["key", labels[key]]) : [["key", ""]]);
  if (byId("search").value) address.set("search", byId("search").value);
  if (byId("sort").value !== "total") address.set("sort", byId("sort").value);
  if (byId("log").checked) address.set("scale", "log");
  history.replaceState(null, "", `#${address}`);
}

function loadAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const sort = [...byId("sort").options].find((option) => option.value === address.get("sort") && !option.disabled);
  byId("sort").value = sort?.value ?? "total";
  byId("search").value = address.get("search") ?? "";
  byId("log").checked = address.get("scale") === "log";
  list.arrange(ranking(byId("sort").value).order);
  const named = [...new Set(address.getAll("key"))].map((label) => labels.indexOf(label)).filter((key) => key >= 0);
  lines = linesFor(address.has("key") ? named : list.shown.slice(0, FIRST_LINES));
  showLines();
}

const page = () => Math.floor(list.box.clientHeight / list.rowHeight);
onKeys(list.box, {
  ArrowDown: () => moveTo(active + 1),
  ArrowUp: () => moveTo(active - 1),
  PageDown: () => moveTo(active + page()),
  PageUp: () => moveTo(active - page()),
  Home: () => moveTo(0),
  End: () => moveTo(Infinity),
  Enter: () => drawAlone(list.shown[active]),
  " ": () => toggle(list.shown[active]),
});
onKeys(byId("search"), { ArrowDown: () => list.box.focus(), Enter: () => drawAlone(list.shown[0]) });
list.box.addEventListener("arrange", () => moveTo(0));
byId("search").addEventListener("input", saveAddress);
byId("sort").addEventListener("change", () => {
  list.arrange(ranking(byId("sort").value).order);
  saveAddress();
});
byId("log").addEventListener("change", () => {
  showLines();
  saveAddress();
});
addEventListener("hashchange", loadAddress);

byId("sort").querySelector("[value=weekly]").disabled = !hasWeeks;
byId("chart").dataset.empty = labels.length > 0 ? "Pick a key to draw it" : "No rows";
byId("gaps").hidden = gaps.size === 0;
byId("keys").hidden = labels.length <= 1;
loadAddress();
