// A small chart of the last five minutes. Its points live in the browser only.

import { duration, find, setText } from "./show.js";

const SHORTEST_SPAN = 30; // seconds
const LONGEST_SPAN = 300;
const BREAK_AFTER = 12; // with no point for so long, the page was hidden or cut off
const MAX_POINTS = 1000;

export class Chart {
  #element;
  #runs = [[]]; // unbroken stretches of the line
  #now = 0;

  constructor(element) {
    this.#element = element;
    element.replaceChildren(find("#chart").content.cloneNode(true));
  }

  // Each has a time, a value and the text that was added with it.
  get points() {
    return this.#runs.flat();
  }

  // An undefined value breaks the line.
  add(time, value, text) {
    if (value === undefined || time - this.#now > BREAK_AFTER) this.#runs.push([]);
    if (value !== undefined) this.#runs.at(-1).push({ time, value, text });
    this.#now = time;
    const earliest = Math.max(time - LONGEST_SPAN, this.points.at(-MAX_POINTS)?.time ?? -Infinity);
    this.#runs = this.#runs
      .map((run) => run.filter((point) => point.time >= earliest))
      .filter((run, place, runs) => run.length || place === runs.length - 1);
  }

  // Takes the value and the text of each edge.
  draw(bottom, top) {
    const span = Math.max(SHORTEST_SPAN, this.#now - (this.points[0]?.time ?? this.#now));
    const height = top.value - bottom.value;
    const x = (point) => 1000 * (1 - (this.#now - point.time) / span);
    const y = (point) => (height ? 100 * ((top.value - point.value) / height) : 50);
    // It starts with a line of no length, which draws a lone point as a dot.
    const line = (run) => `M${[run[0], ...run].map((point) => `${x(point)},${y(point)}`).join("L")}`;
    const runs = this.#runs.filter((run) => run.length);
    find(".curve", this.#element).setAttribute("d", runs.map(line).join(""));
    find(".area", this.#element).setAttribute("d", runs.map((run) => `${line(run)}V100H${x(run[0])}Z`).join(""));
    setText(find(".top", this.#element), top.text);
    setText(find(".bottom", this.#element), bottom.text);
    setText(find(".span", this.#element), `last ${duration(span)}`);
  }
}
