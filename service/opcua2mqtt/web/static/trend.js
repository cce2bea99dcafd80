// The trend of an opened tag: what it was at each of the page's requests, since it was opened.

import { Chart } from "./chart.js";

const charts = new WeakMap(); // by element

export function showTrend(element, tag, time) {
  if (!charts.has(element)) charts.set(element, new Chart(element));
  const chart = charts.get(element);
  chart.add(time, tag.level === "good" && !tag.stale ? numeric(tag.value) : undefined, tag.value);
  const points = chart.points.sort((one, other) => one.value - other.value);
  element.hidden = !points.length;
  if (points.length) chart.draw(points[0], points.at(-1));
}

export function forgetTrend(element) {
  charts.delete(element);
  element.hidden = true;
}

// Takes a value's JSON.
function numeric(text) {
  if (text === "true" || text === "false") return Number(text === "true");
  return /^-?\d/.test(text) ? Number(text) : undefined;
}
