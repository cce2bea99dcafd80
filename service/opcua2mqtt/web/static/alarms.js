// The alarms that the servers retain, the most urgent first. The section is there only if some group reads events.

import { count, duration, fill, find, joined, number, setText } from "./show.js";

const SEVERE = 667; // the upper third of OPC UA's scale

export function showAlarms({ alarms }) {
  const section = find("#alarm-section");
  section.hidden = !alarms;
  if (!alarms) return;
  const shown = alarms.first.length;
  const total = alarms.count ? count(alarms.count, "alarm") : "none";
  setText(find("h2 .facts", section), shown < alarms.count ? `the first ${number(shown)} of ${total}` : total);
  const inDoubt = alarms.in_doubt.join(", ");
  setText(find(".warning", section), inDoubt && `May be out of date for ${inDoubt}.`);
  fill(find("#alarms"), "#alarm-row", alarms.first, (_, place) => place, showAlarm);
}

function showAlarm(row, alarm) {
  const state = alarm.active === false ? "back to normal" : (alarm.limit ?? "active");
  setText(find(".name", row), alarm.name);
  setText(find(".badge", row), joined([state, alarm.acked === false && "not acknowledged"], ", "), level(alarm));
  setText(find(".message", row), alarm.message);
  setText(find(".facts", row), joined([
    alarm.is_branch && "an earlier occurrence",
    alarm.severity !== null && `severity ${alarm.severity}`,
    alarm.age !== null && `${duration(alarm.age)} ago`,
    alarm.origin,
  ]));
}

function level({ current, active, severity }) {
  if (!current || active === false) return "none";
  return severity >= SEVERE ? "bad" : "uncertain";
}
