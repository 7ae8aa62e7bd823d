// A trend's series, and the orders that bring the remarkable ones to the top.
import { data, formatNumber, unpack, unpackNumbers } from "./page.js";

const WEEKDAYS = ["Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"];

export const { labels } = data.keys;
export const { periods } = data;
export const totals = unpackNumbers(data.totals);
export const gaps = new Set(unpack(data.gaps));

// Only periods with events have a point. A key's points run from `firsts[key]` to `firsts[key + 1]`.
const points = unpackNumbers(data.points);
const places = unpack(data.places);
const firsts = [0];
for (const length of unpack(data.lengths)) firsts.push(firsts.at(-1) + length);

/** A value for every period: zero where the key had no events, null where there was no input. */
export function valuesOf(key) {
  const values = periods.map((_, period) => (gaps.has(period) ? null : 0));
  for (let point = firsts[key]; point < firsts[key + 1]; point++) values[places[point]] = points.values[point];
  return values;
}

export function valueText(key, period) {
  if (gaps.has(period)) return "no input";
  const found = places.subarray(firsts[key], firsts[key + 1]).indexOf(period);
  return found < 0 ? "0" : points.text(firsts[key] + found);
}

const measuredPeriods = periods.length - gaps.size;

/**
 * The largest rise from one period with input to the next, against the key's mean in its other periods. The median
 * key's mean is added to that, or every key with one stray event would have an endless jump.
 */
function jumps() {
  let latest = -1;
  const before = periods.map((_, period) => {
    const previous = latest;
    if (!gaps.has(period)) latest = period;
    return previous;
  });
  const usual = totals.values.map(Math.abs).sort()[labels.length >> 1] / measuredPeriods || Number.MIN_VALUE;
  return labels.map((_, key) => {
    let [rise, peak] = [0, -1];
    for (let point = firsts[key]; point < firsts[key + 1]; point++) {
      const previous = before[places[point]];
      const from = point > firsts[key] && places[point - 1] === previous ? points.values[point - 1] : 0;
      if (previous < 0 || points.values[point] - from <= rise) continue;
      rise = points.values[point] - from;
      peak = point;
    }
    if (peak < 0) return { score: 0, note: () => "never rises" };
    const others = Math.abs(totals.values[key] - points.values[peak]) / (measuredPeriods - 1);
    return { score: rise / (others + usual), note: () => `+${formatNumber(rise)} on ${periods[places[peak]]}` };
  });
}

const days = unpack(data.days);
const weekdayOf = (day) => ((day % 7) + 7) % 7;
/** How many periods with input each day has. */
const dayLengths = new Map();
for (const [period, day] of days.entries()) {
  if (!gaps.has(period)) dayLengths.set(day, (dayLengths.get(day) ?? 0) + 1);
}
const weekdayCounts = WEEKDAYS.map(
  (_, weekday) => [...dayLengths.keys()].filter((d) => weekdayOf(d) === weekday).length,
);

/** A rhythm cannot be told from a single peak until each weekday has come twice. */
export const hasWeeks =
  weekdayCounts.filter((count) => count > 1).length >= 5 && days.at(-1) - days[0] < periods.length + 1;

/**
 * The share of a key's day-to-day variation that the weekday explains (the adjusted R² of a one-way analysis of
 * variance). It is near 1 for a weekly show, and near 0 for one leap, for steady growth and for noise.
 */
function rhythms() {
  const count = dayLengths.size;
  const groups = weekdayCounts.filter(Boolean).length;
  const shares = days.map((day) => 1 / dayLengths.get(day));
  return labels.map((_, key) => {
    const sums = [0, 0, 0, 0, 0, 0, 0];
    let [squares, level] = [0, 0];
    for (let point = firsts[key]; point < firsts[key + 1]; point++) {
      const day = days[places[point]];
      level += points.values[point] * shares[places[point]];
      if (point + 1 < firsts[key + 1] && days[places[point + 1]] === day) continue;
      sums[weekdayOf(day)] += level;
      squares += level * level;
      level = 0;
    }
    const means = sums.map((sum, weekday) => (weekdayCounts[weekday] ? sum / weekdayCounts[weekday] : -Infinity));
    const variation = squares - sums.reduce((a, b) => a + b) ** 2 / count;
    const left = squares - sums.reduce((all, sum, weekday) => (sum ? all + sum * means[weekday] : all), 0);
    // Variation this small is the rounding of the squares.
    const score = variation > squares * 1e-12 ? 1 - left / (count - groups) / (variation / (count - 1)) : 0;
    if (!(score >= 0.01)) return { score: 0, note: () => "no rhythm" };
    return { score, note: () => `${WEEKDAYS[means.indexOf(Math.max(...means))]}, ${Math.round(100 * score)}%` };
  });
}

const rankings = new Map();

/** The keys in the order of `total`, `jump` or `weekly`, and what put each there. Ties stay in order of total. */
export function ranking(sort) {
  if (!rankings.has(sort)) {
    const scored = { jump: jumps, weekly: rhythms }[sort]?.();
    const order = labels.map((_, key) => key);
    if (scored) order.sort((a, b) => scored[b].score - scored[a].score);
    rankings.set(sort, { order, note: (key) => scored?.[key].note() });
  }
  return rankings.get(sort);
}
