// The summary of sessions: figures, histograms and a few timelines.
import { bar, byId, data, element, formatNumber, keyLabel } from "./page.js";

function colored(made, input) {
  made.style.setProperty("--color", `var(--series-${input % 8})`);
  return made;
}

function panel({ title, bars }) {
  const longest = Math.max(...bars.map(({ count }) => count));
  const rows = bars.map(({ label, count, share }) => {
    const cells = [formatNumber(count), share, bar(count / longest)].map((content) => element("td", "", content));
    return element("tr", "", element("th", "", keyLabel(label)), ...cells);
  });
  const headings = [title, "sessions", "share"].map((text) => element("th", "", text));
  const head = element("thead", "", element("tr", "", ...headings, element("td")));
  return element("table", "", head, element("tbody", "", ...rows));
}

/** A timeline from the session's first event to its last, which opens into a list of the events. */
function timeline({ label, summary, events }) {
  const marks = events.map(({ input, place, time, details }) => {
    const mark = colored(element("span", input > 0 ? "mark later" : "mark"), input);
    mark.style.left = `${100 * place}%`;
    mark.title = `${time}\n${data.inputs[input]}\n${details}`;
    return mark;
  });
  const items = events.map(({ input, time, details }) => {
    const name = element("span", "input", element("span", "swatch"), keyLabel(data.inputs[input]));
    return colored(element("li", "", element("time", "", time), name, element("bdi", "", details)), input);
  });
  const words = element("span", "words", keyLabel(label), element("span", "note", summary));
  const heading = element("summary", "", words, element("span", "track", ...marks));
  return element("details", "", heading, element("ol", "", ...items));
}

for (const [name, value] of data.figures) {
  byId("figures").append(element("div", "", element("dt", "", name), element("dd", "", value)));
}
byId("panels").append(...data.panels.map(panel));
for (const [input, name] of data.inputs.entries()) {
  byId("inputs").append(colored(element("li", "input", element("span", "swatch"), keyLabel(name)), input));
}
byId("examples").append(...data.examples.map(timeline));
byId("examples").hidden = data.examples.length === 0;
