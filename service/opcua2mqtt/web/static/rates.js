// Rates and their chart. The history lives in the browser, so the bridge keeps none.

import { duration, find, number, setText } from "./show.js";

const SMOOTHING = 5; // seconds; one reading against the next would beat against the publishing interval
const SHORTEST_SPAN = 30;
const LONGEST_SPAN = 300;

let started;
let readings = [];
let history = [];

// Takes in a status, and gives the rates. They are undefined until there are two readings.
export function measure(status) {
  if (status.started_us !== started) [started, readings, history] = [status.started_us, [], []];
  const time = status.uptime;
  const values = new Map(status.sources.map((source) => [source.id, source.values]));
  readings.push({ time, values, published: status.broker.published });
  while (readings.length > 2 && time - readings[1].time >= SMOOTHING) readings.shift();

  const [first] = readings;
  const elapsed = time - first.time;
  if (elapsed < 0.9) return { sources: new Map() };
  const perSecond = (now, before = now) => Math.max(0, now - before) / elapsed;
  const sources = new Map([...values].map(([id, now]) => [id, perSecond(now, first.values.get(id))]));
  const total = [...sources.values()].reduce((sum, each) => sum + each, 0);
  history = [...history.filter((point) => time - point.time <= LONGEST_SPAN), { time, total }];
  return { sources, values: total, published: perSecond(status.broker.published, first.published) };
}

export function drawChart() {
  const now = history.at(-1)?.time ?? 0;
  const span = Math.max(SHORTEST_SPAN, now - (history[0]?.time ?? 0));
  const peak = 1.1 * Math.max(1, ...history.map((point) => point.total));
  const decade = 10 ** Math.floor(Math.log10(peak));
  const top = decade * [1, 2, 3, 4, 6, 10].find((step) => step * decade >= peak);

  // Where the page was hidden or cut off, the line breaks.
  const runs = [];
  history.forEach((point, i) => {
    if (i === 0 || point.time - history[i - 1].time > 2 * SMOOTHING) runs.push([]);
    runs.at(-1).push([1000 * (1 - (now - point.time) / span), 100 * (1 - point.total / top)]);
  });
  const line = (run) => `M${run.join("L")}`;
  find("#chart-line").setAttribute("d", runs.map(line).join(""));
  find("#chart-area").setAttribute("d", runs.map((run) => `${line(run)}V100H${run[0][0]}Z`).join(""));
  setText(find("#chart-top"), number(top));
  setText(find("#chart-middle"), number(top / 2));
  setText(find("#chart-start"), `${duration(span)} ago`);
}
