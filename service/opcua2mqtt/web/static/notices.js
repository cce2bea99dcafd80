// The head of the page and the banners below it.

import { brokerState, problemTags, sourceLevel } from "./health.js";
import { count, duration, find, joined, setText, showList } from "./show.js";

const FIRST_LINES = 3; // of a refused edit

let lastAnswer;

export function showNotices(status) {
  showReadiness(status);
  setText(find("#identity"), joined([status.brokers[0]?.client_id, `up ${duration(status.uptime)}`]));
  showConfigError(status.config_error);
  const waiting = status.needs_restart.join(", ");
  setText(find("#needs-restart"), waiting && `Restart the bridge to apply: ${waiting}`);
}

function showReadiness({ ready, problems, sources, brokers }) {
  const badge = find("#ready");
  const broker = brokers.find((one) => brokerState(one).level !== "good");
  const ofBrokers = broker && `broker ${broker.name} is ${brokerState(broker).text}`;
  const isWell = sources.every((source) => sourceLevel(source) === "good");
  const doubt = isWell ? ofBrokers : problemTags(sources) || "not every source is well";
  if (!ready) setText(badge, "Not ready", "bad");
  else if (doubt) setText(badge, `Ready, but ${doubt}`, "uncertain");
  else setText(badge, "Ready", "good");
  setText(find("#not-ready"), ready ? "" : `Not ready: ${problems.join("; ")}.`);
}

function showConfigError(text) {
  const banner = find("#config-error");
  banner.hidden = !text;
  const lines = (text ?? "").split("\n");
  const rest = lines.slice(FIRST_LINES);
  setText(find(".error", banner), lines.slice(0, FIRST_LINES).join("\n"));
  showList(find(".list", banner), count(rest.length, "more line"), { count: rest.length, first: rest });
}

// Takes the error of the page's last request, or null.
export function showLink(error) {
  document.body.classList.toggle("offline", Boolean(error));
  if (!error) {
    lastAnswer = new Date();
    setText(find("#offline"), "");
    return;
  }
  const { badge, sentence } = describe(error);
  const since = lastAnswer && `What is shown dates from ${lastAnswer.toLocaleTimeString()}.`;
  setText(find("#ready"), badge, "bad");
  setText(find("#offline"), joined([sentence, since], " "));
}

function describe({ status, message }) {
  if (status === 401) return { badge: "Token refused", sentence: "The bridge asks for a new token. Reload the page to give it." };
  if (status === 403) return { badge: "No access", sentence: "The bridge refuses this page. Reload it to see why." };
  return { badge: "No answer", sentence: `No answer from the bridge (${message}).` };
}
