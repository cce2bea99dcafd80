// Rates from counters. The history lives in the browser, so the bridge keeps none.
//
// A rate is measured from one rise of its counter to a later one, and not over a fixed time. So a poll every 30 s has
// a steady rate, where a window of 5 s would mostly find nothing. Until there are two rises, the rate is undefined.

import { number, sum } from "./show.js";

const SMOOTHING = 5; // seconds; one answer against the next would beat against the publishing interval
const SHORTEST = 1.5;
const UNWATCHED = 20; // seconds with no answer, after which we do not know when a counter rose

let started;
let meters = new Map();

// The rate of one counter.
class Meter {
  #rises = [];
  #last;

  measure(count, time) {
    const last = this.#last;
    this.#last = { count, time };
    if (!last || count < last.count || time - last.time > UNWATCHED) this.#rises = [];
    else if (count > last.count) this.#rises.push(this.#last);

    const rises = this.#rises;
    const newest = rises.at(-1);
    while (rises.length > 2 && newest.time - rises[1].time >= SMOOTHING) rises.shift();
    if (!newest || newest.time - rises[0].time < SHORTEST) return undefined;
    const longestPause = Math.max(...rises.slice(1).map((rise, before) => rise.time - rises[before].time));
    if (time - newest.time > 2 * longestPause + SHORTEST) return 0;
    return (newest.count - rises[0].count) / (newest.time - rises[0].time);
  }
}

// Gives the status, and each source, group and broker in it, a `rate` for a second.
export function addRates(status, time) {
  const known = status.started_us === started ? meters : new Map();
  started = status.started_us;
  meters = new Map();

  function measure(path, running, count) {
    if (!running) return 0; // and its meter is forgotten, so that the outage is no part of the next rate
    const key = JSON.stringify(path);
    meters.set(key, known.get(key) ?? new Meter());
    return meters.get(key).measure(count, time);
  }

  for (const source of status.sources) {
    for (const group of source.groups) group.rate = measure([source.id, group.id], group.streaming, group.values);
    source.rate = total(source.groups);
  }
  status.rate = total(status.sources);
  for (const broker of status.brokers) broker.rate = measure([broker.name], broker.state === "connected", broker.published);
}

// It is 0 only if every part is known to be.
function total(parts) {
  const measured = sum(parts, (part) => part.rate ?? 0);
  return measured || parts.every((part) => part.rate === 0) ? measured : undefined;
}

// In a unit that does not round it to 0. While there is no rate yet, the count stands in.
export function rateFigure(rate, count, thing) {
  const figure = (amount, per) => ({ amount, unit: `${thing}${amount === "1" ? "" : "s"}${per}` });
  if (rate === undefined) return figure(number(count), " so far");
  const [seconds, unit] = [[1, "s"], [60, "min"]].find(([seconds]) => !rate || rate * seconds >= 0.95) ?? [3600, "h"];
  return figure(number(rate * seconds), `/${unit}`);
}
