// The chart of all values read.

import { Chart } from "./chart.js";
import { find } from "./show.js";

const chart = new Chart(find("#activity .chart"));

export function showActivity(status, time) {
  chart.add(time, status.rate);
  const peak = 1.1 * Math.max(0, ...chart.points.map((point) => point.value)) || 1;
  const decade = 10 ** Math.floor(Math.log10(peak));
  const top = decade * [1, 2, 3, 4, 6, 8, 10].find((step) => step * decade >= peak);
  chart.draw({ value: 0, text: "0" }, { value: top, text: top.toLocaleString("en", { maximumSignificantDigits: 1 }) });
}
