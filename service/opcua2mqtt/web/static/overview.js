// The way from PLC to outbox to broker, and the table of sources.

import { bytes, count, duration, fill, find, number, rate, setText } from "./show.js";

const LEVELS = { streaming: "good", connected: "good", connecting: "uncertain", failed: "bad", stopped: "none" };
const LISTS = {
  refused: (n) => `${count(n, "node")} refused`,
  vanished: (n) => `${count(n, "node")} vanished`,
  appeared: (n) => `${count(n, "node")} appeared`,
  revised: (n) => `${count(n, "setting")} revised by the server`,
};

export function showOverview(status, rates) {
  const { config_error: rejected, needs_restart: waiting } = status;
  setText(find("#ready"), status.ready ? "Ready" : "Not ready", status.ready ? "good" : "bad");
  setText(find("#identity"), [status.broker.client_id, `up ${duration(status.uptime)}`].filter(Boolean).join(" · "));
  setText(find("#config-error"), rejected ? `The last edit was refused. The running configuration stays.\n${rejected}` : "");
  setText(find("#needs-restart"), waiting.length ? `Restart the bridge to apply: ${waiting.join(", ")}` : "");
  showPlc(status.sources, rates);
  showOutbox(status.outbox);
  showBroker(status.broker, rates);
  fill(find("#sources"), "#source-rows", status.sources, (rows, source) => showSource(rows, source, rates));
}

function showPlc(sources, rates) {
  const down = sources.filter((source) => source.state !== "streaming");
  const up = sources.length - down.length;
  const worst = down.find((source) => source.reason) ?? sources.find((source) => source.last_error);
  const tags = sources.reduce((sum, source) => sum + source.tags, 0);
  let [state, level] = [`${up} of ${sources.length} streaming`, !down.length ? "good" : up ? "uncertain" : "bad"];
  if (sources.length === 1) [state, level] = [sources[0].state, LEVELS[sources[0].state]];
  if (sources.length === 0) [state, level] = ["no sources", "none"];
  showPart("#plc", state, level, rate(rates.values), `${count(tags, "tag")} in ${count(sources.length, "source")}`);
  const named = (text) => text && `${worst.id}: ${text}`;
  showError(find("#plc"), named(worst?.reason), named(worst?.last_error));
}

function showOutbox(outbox) {
  const behind = outbox.oldest_age > 5;
  const [state, level] = outbox.full ? ["full", "bad"] : behind ? ["backlog", "uncertain"] : ["keeping up", "good"];
  const oldest = behind ? ` · oldest ${duration(outbox.oldest_age)}` : "";
  showPart("#outbox", state, level, number(outbox.messages), `${bytes(outbox.bytes)} of ${bytes(outbox.max_bytes)}${oldest}`);
  showError(find("#outbox"), null, outbox.last_error);
}

function showBroker(broker, rates) {
  const denying = broker.state === "connected" && broker.denied.count;
  const [state, level] = denying ? ["denying", "bad"] : [broker.state, LEVELS[broker.state]];
  showPart("#broker", state, level, rate(rates.published), `${broker.url} · ${count(broker.reconnects, "retry", "retries")}`);
  showError(find("#broker"), denying ? listed(broker.denied) : broker.reason, broker.last_error);
}

function showPart(selector, state, level, figure, facts) {
  setText(find(`${selector} .badge`), state, level);
  setText(find(`${selector} .figure b`), figure);
  setText(find(`${selector} .facts`), facts);
}

function showError(within, current, last) {
  setText(find(".error", within), current || (last ? `Last error: ${last}` : ""), current ? "bad" : "none");
}

function showSource(rows, source, rates) {
  const [id, endpoint, state, ...figures] = rows.rows[0].cells;
  setText(id, source.id);
  setText(endpoint, source.endpoint);
  setText(find(".badge", state), source.state, LEVELS[source.state]);
  setText(find(".since", state), `${duration(source.state_age)} · ${source.mode}`);
  [source.tags, rates.sources.get(source.id), source.reconnects, source.gaps, source.dropped_values].forEach(
    (figure, i) => setText(figures[i], rate(figure)),
  );
  showError(rows, source.reason, source.last_error);
  for (const details of rows.querySelectorAll("details")) {
    const list = source[details.dataset.list];
    details.hidden = !list.count;
    setText(find("summary", details), LISTS[details.dataset.list](list.count));
    setText(find("pre", details), listed(list));
  }
  rows.rows[1].hidden = !find("details:not([hidden]), .error:not(:empty)", rows);
}

function listed({ count, first }) {
  return [...first, ...(count > first.length ? [`and ${number(count - first.length)} more`] : [])].join("\n");
}
