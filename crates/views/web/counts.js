// Counts as a bar chart.
import { KeyList } from "./list.js";
import { bar, byId, clamp, data, element, keyLabel, unpackNumbers } from "./page.js";

/** A list this short is taken in at a glance. */
const NO_SEARCH = 12;

const { labels } = data.keys;
const measures = data.measures.map(([name, numbers]) => ({ name, ...unpackNumbers(numbers) }));
const leading = measures[data.leading].values;
const longestBar = leading.reduce((longest, value) => Math.max(longest, Math.abs(value)), 0);

/** In characters: a list whose rows come and go cannot size its columns by their content. */
function measureWidth({ name, values, text }) {
  let widest = Math.min(name.length, 16);
  for (let key = 0; key < values.length; key += key < 2000 ? 1 : 100) widest = Math.max(widest, text(key).length);
  return widest;
}

const widths = measures.map(measureWidth);

function row(label, figures, share) {
  const cells = figures.map((text, column) => {
    const cell = element("span", column === data.leading ? "figure" : "figure minor", text);
    cell.style.width = `${widths[column] + 1}ch`;
    cell.title = text;
    return cell;
  });
  return element("div", "row", keyLabel(label), ...cells, bar(share));
}

const labelWidth = labels.slice(0, 200).reduce((most, label) => Math.max(most, label.length), data.keys.name.length);
document.body.style.setProperty("--label", `${clamp(labelWidth + 3, 8, 60)}ch`);
document.body.style.setProperty("--figures", `${widths.reduce((sum, width) => sum + width + 3, 0)}ch`);
byId("tools").hidden = labels.length <= NO_SEARCH;
const names = measures.map(({ name }) => name);
byId("headings").append(row(data.keys.name, names, 0));

new KeyList((key) => {
  const figures = measures.map(({ text }) => text(key));
  const made = row(labels[key], figures, leading[key] / longestBar);
  made.setAttribute("role", "listitem");
  return made;
}).arrange();
