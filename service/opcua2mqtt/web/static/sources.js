// Each source, with its groups and their streams.

import { groupState, problemTags, sourceLevel, troubles } from "./health.js";
import { rateFigure } from "./rates.js";
import { count, duration, fill, find, joined, number, setText, showError, showList } from "./show.js";

const FEW = 3; // so many sources start opened
const LISTS = {
  refused: (n) => `${count(n, "node")} refused`,
  vanished: (n) => `${count(n, "node")} vanished`,
  appeared: (n) => `${count(n, "node")} appeared`,
  revised: (n) => `${count(n, "setting")} revised by the server`,
};

export function showSources({ sources }) {
  const few = sources.length <= FEW;
  find("#sources").classList.toggle("many", !few);
  fill(find("#sources"), "#source-row", sources, (source) => source.id, (row, source, isNew) => {
    if (isNew) row.open = few;
    showSource(row, source);
  });
}

function showSource(row, source) {
  const head = find("summary", row);
  setText(find(".name", head), source.id);
  setText(find(".badge", head), `${source.state} for ${duration(source.state_age)}`, sourceLevel(source));
  setText(find(".endpoint", head), source.endpoint);
  setText(find(".facts", head), joined([
    ...readingFacts(source),
    source.reconnects && count(source.reconnects, "retry", "retries"),
    source.dropped_values && `${count(source.dropped_values, "value")} dropped`,
  ]));
  setText(find(".warning", head), problemTags([source]));
  showError(find(".error", head), troubles(source).join("\n"), source.last_error);
  fill(find(".servers", row), "#server", source.servers ?? [], (server) => server.endpoint, (line, server) => showServer(line, source, server));
  fill(find(".groups", row), "#group", source.groups, (group) => group.id, (block, group) => showGroup(block, source, group));
  for (const details of row.querySelectorAll("[data-list]")) {
    const list = source[details.dataset.list];
    showList(details, LISTS[details.dataset.list](list.count), list);
  }
}

function readingFacts({ tags, rate, values, gaps }) {
  const { amount, unit } = rateFigure(rate, values, "value");
  return [count(tags, "tag"), `${amount} ${unit}`, gaps && count(gaps, "gap")];
}

function showServer(line, source, server) {
  setText(find(".code", line), server.endpoint);
  setText(find(".badge", line), server.in_use ? "in use" : "", sourceLevel(source));
  setText(find(".facts", line), joined([server.condition ?? "not contacted", server.in_use && source.server_reason]));
}

function showGroup(block, source, group) {
  const state = groupState(source, group);
  setText(find(".name", block), group.id);
  setText(find(".mode", block), group.mode);
  setText(find(".badge", block), state.text, state.level);
  const eventFacts = [
    count(group.events, "event"),
    group.gaps && count(group.gaps, "gap"),
    group.refused_count && `${number(group.refused_count)} refused`,
  ];
  setText(find(".facts", block), joined(group.mode === "events" ? eventFacts : [...readingFacts(group), problemTags([group])]));
  fill(find(".streams", block), "#stream", group.streams, (_, place) => place, showStream);
}

function showStream(line, stream) {
  setText(find(".route", line), `${stream.format} to ${stream.broker}`);
  setText(find(".topic", line), stream.topic);
  setText(find(".badge", line), stream.dropping ? `dropping: ${stream.dropping}` : "", "bad");
  setText(find(".facts", line), joined([
    count(stream.messages, "message"),
    stream.waiting && `${number(stream.waiting)} waiting`,
    stream.dropped_messages && `${number(stream.dropped_messages)} dropped`,
  ]));
}
