// The cards that follow a value from PLC to outbox to each broker.

import { brokerState, problemTags, sourceLevel, troubles } from "./health.js";
import { rateFigure } from "./rates.js";
import { bytes, count, duration, fill, find, joined, listed, number, setText, showError, showList, sum } from "./show.js";

const FIRST_TROUBLES = 3;
const BACKLOG_AFTER = 5; // seconds
const WILL_EFFECTS = {
  unretained: "The status topics are not retained.",
  none: "No message will tell of a crash.",
};

export function showFlow(status) {
  showPlc(find("#plc"), status);
  showOutbox(find("#outbox"), status.outbox);
  const streams = status.sources.flatMap((source) => source.groups).flatMap((group) => group.streams);
  fill(find("#brokers"), "#broker", status.brokers, (broker) => broker.name, (card, broker) => {
    setText(find(".name", card), status.brokers.length > 1 ? `Broker ${broker.name}` : "Broker");
    showBroker(card, broker, streams.filter((stream) => stream.broker === broker.name));
  });
}

function showCard(card, state, figure, facts) {
  setText(find(".badge", card), state.text, state.level);
  setText(find(".figure b", card), figure.amount);
  setText(find(".figure span", card), figure.unit);
  setText(find(".facts", card), joined(facts));
}

function showPlc(card, { sources, rate }) {
  const figure = rateFigure(rate, sum(sources, (source) => source.values), "value");
  const tags = count(sum(sources, (source) => source.tags), "tag");
  showCard(card, plcState(sources), figure, [`${tags} in ${count(sources.length, "source")}`]);
  setText(find(".warning", card), problemTags(sources));

  const current = sources.flatMap((source) => troubles(source).map((line) => `${source.id}: ${line}`));
  const past = sources
    .filter((source) => source.last_error)
    .map(({ id, last_error }) => ({ age: last_error.age, text: `${id}: ${last_error.text}` }))
    .sort((one, other) => one.age - other.age);
  showError(find(".error", card), listed({ count: current.length, first: current.slice(0, FIRST_TROUBLES) }), past[0]);
}

function plcState(sources) {
  if (sources.length === 0) return { text: "no sources", level: "none" };
  if (sources.length === 1) return { text: sources[0].state, level: sourceLevel(sources[0]) };
  const streaming = sources.filter((source) => source.state === "streaming");
  const text = `${streaming.length} of ${sources.length} streaming`;
  if (sources.every((source) => sourceLevel(source) === "good")) return { text, level: "good" };
  return { text, level: streaming.some((source) => sourceLevel(source) !== "bad") ? "uncertain" : "bad" };
}

function showOutbox(card, outbox) {
  const behind = outbox.oldest_age > BACKLOG_AFTER;
  const facts = [`${bytes(outbox.bytes)} of ${bytes(outbox.max_bytes)}`, behind && `oldest ${duration(outbox.oldest_age)}`];
  showCard(card, outboxState(outbox, behind), { amount: number(outbox.messages), unit: "waiting" }, facts);
  showError(find(".error", card), outbox.disk_error, outbox.last_error);
}

function outboxState(outbox, behind) {
  if (outbox.disk_error) return { text: "disk fails", level: "bad" };
  if (outbox.full) return { text: "full", level: "bad" };
  return behind ? { text: "backlog", level: "uncertain" } : { text: "keeping up", level: "good" };
}

function showBroker(card, broker, streams) {
  const denying = broker.state === "connected" && broker.denied.count;
  const waiting = sum(streams, (stream) => stream.waiting);
  showCard(card, brokerState(broker), rateFigure(broker.rate, broker.published, "message"), [
    broker.url,
    waiting && `${number(waiting)} waiting`,
    broker.reconnects && count(broker.reconnects, "retry", "retries"),
  ]);
  const will = broker.will_refusal && joined([`A retained will is refused (${broker.will_refusal}).`, WILL_EFFECTS[broker.will]], " ");
  setText(find(".warning", card), will ?? "");
  showError(find(".error", card), denying ? broker.denied.first[0] : broker.reason, broker.last_error);
  showList(find(".list", card), `${count(broker.denied.count, "topic")} denied`, broker.denied);
}
