// How well sources, groups and brokers do: a level, which gives the colour, and the words for what is amiss.

import { count, joined, sum } from "./show.js";

const STATE_LEVELS = {
  streaming: "good",
  connected: "good",
  connecting: "uncertain",
  dropping: "bad",
  failed: "bad",
  stopped: "none",
};

// For a source or a group that is being read. Not all that a server refuses is a tag: it may be a notifier or a field.
function readingLevel({ tags, problem_tags }, refused) {
  if (!problem_tags) return refused ? "uncertain" : "good";
  return problem_tags === tags ? "bad" : "uncertain";
}

export function sourceLevel(source) {
  if (source.state !== "streaming") return STATE_LEVELS[source.state];
  const level = readingLevel(source, source.refused.count);
  return level === "good" && stoppedGroups(source).length ? "uncertain" : level;
}

export function groupState(source, group) {
  if (!group.streaming) return { text: "not streaming", level: source.reading ? "bad" : "none" };
  if (group.streams.some((stream) => stream.dropping)) return { text: "dropping", level: "bad" };
  return { text: "streaming", level: readingLevel(group, group.refused_count) };
}

export function brokerState({ state, denied, reason }) {
  if (state === "connected" && denied.count) return { text: "denying", level: "bad" };
  if (state === "connected" && reason) return { text: "waiting", level: "uncertain" }; // for a Sparkplug host
  return { text: state, level: STATE_LEVELS[state] };
}

const stoppedGroups = (source) => (source.reading ? source.groups.filter((group) => !group.streaming) : []);

// What is wrong now, a line for each thing.
export function troubles(source) {
  const ofGroups = stoppedGroups(source).map((group) => joined([group.id, group.reason ?? "not streaming"], ": "));
  return [source.reason, ...ofGroups].filter(Boolean);
}

export function problemTags(parts) {
  const total = sum(parts, (part) => part.problem_tags);
  return total ? `${count(total, "tag")} with problems` : "";
}
