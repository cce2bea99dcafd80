// Which tags the reader asks for. The search is kept in the page's address, so it survives a reload and can be sent on.

import { find } from "./show.js";

const MAX_OPENED = 5; // as the bridge allows

let search;
let opened = []; // the keys of the opened rows, oldest first
let changed;
let offered;

export const queryText = () => `${new URLSearchParams({ ...search, open: opened.join(" ") })}`;

export const isNarrowed = () => Boolean(search.q.trim() || search.source || search.problems);

export const isOpened = (key) => opened.includes(key);

export function setOpened(key, open) {
  if (open === isOpened(key)) return;
  opened = open ? [...opened, key].slice(-MAX_OPENED) : opened.filter((other) => other !== key);
  changed();
}

export const moveTo = (offset) => change({ offset: Math.max(0, offset) });

export function watchQuery(onChange) {
  changed = onChange;
  readAddress();
  addEventListener("hashchange", () => {
    readAddress();
    changed();
  });
  find("#search").addEventListener("input", ({ target }) => change({ q: target.value }));
  find("#problems").addEventListener("change", ({ target }) => change({ problems: target.checked ? "1" : "" }));
  find("#source").addEventListener("change", ({ target }) => change(JSON.parse(target.value)));
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (name) => given.get(name) ?? "";
  search = {
    q: text("q").slice(0, find("#search").maxLength),
    source: text("source"),
    group: text("group"),
    problems: text("problems") === "1" ? "1" : "",
    offset: /^\d{1,9}$/.test(text("offset")) ? Number(text("offset")) : 0,
  };
  find("#search").value = search.q;
  find("#problems").checked = Boolean(search.problems);
}

function change(parts) {
  search = { ...search, offset: 0, ...parts };
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(search).filter(([, value]) => value))}`);
  changed();
}

export function offerSources({ sources }) {
  const choices = [{ source: "", group: "" }];
  for (const { id, groups } of sources) {
    choices.push({ source: id, group: "" });
    for (const group of groups) if (group.id) choices.push({ source: id, group: group.id });
  }
  const select = find("#source");
  const values = choices.map((choice) => JSON.stringify(choice));
  // Left alone while nothing changes, since the reader may have it open.
  if (offered !== values.join()) {
    offered = values.join();
    select.replaceChildren(...choices.map((choice, place) => new Option(origin(choice) || "All sources", values[place])));
  }
  const chosen = JSON.stringify({ source: search.source, group: search.group });
  if (!values.includes(chosen)) change(choices[0]);
  else if (select.value !== chosen) select.value = chosen;
}

export const origin = ({ source, group }) => (group ? `${source}/${group}` : source);
