// The list of tags. The bridge searches and pages, so this holds one page at a time.

import { isNarrowed, isOpened, moveTo, origin, setOpened } from "./query.js";
import { duration, fill, find, joined, number, setPath, setText } from "./show.js";
import { forgetTrend, showTrend } from "./trend.js";

let shown; // the last page

find("#previous").addEventListener("click", () => turn(-1));
find("#next").addEventListener("click", () => turn(1));

function turn(pages) {
  moveTo(shown.offset + pages * shown.page_size);
  find("#tag-section").focus({ preventScroll: true });
  find("#tag-section").scrollIntoView();
}

export function showTags(page, time) {
  const { rows, total, offset, page_size } = page;
  if (offset && !rows.length) {
    moveTo((Math.ceil(total / page_size) - 1) * page_size); // the list shrank under us
    return;
  }
  shown = page;
  fill(find("#tags"), "#tag-row", rows, (tag) => tag.key, (row, tag, isNew) => {
    if (isNew) find("summary", row).addEventListener("click", () => setOpened(tag.key, !row.open));
    row.open = isOpened(tag.key);
    showSummary(row, tag);
    showDetails(row, tag, time);
  });
  const range = `${number(offset + 1)} to ${number(offset + rows.length)} of ${number(total)}`;
  const none = isNarrowed() ? "No tags match" : "No tags. Those of a subtree appear once its PLC has answered.";
  setText(find("#range"), total ? range : none);
  find("#previous").disabled = offset === 0;
  find("#next").disabled = offset + page_size >= total;
}

function showSummary(row, tag) {
  row.classList.toggle("stale", tag.stale);
  setPath(find(".name", row), tag.name);
  setText(find(".value", row), tag.value ?? "");
  setText(find(".badge", row), tag.quality, tag.level);
  setText(find(".age", row), tag.age === null ? "" : duration(tag.age));
  setText(find(".origin", row), origin(tag));
  const isRefused = tag.level === "bad" && tag.value === null;
  const refusal = isRefused && joined([tag.address, tag.reason], ": ");
  setText(find(".warning", row), refusal || (tag.sent_as_null ? "Grouped messages have null in place of this value." : ""));
}

function showDetails(row, tag, time) {
  for (const cell of row.querySelectorAll("[data-detail]")) {
    const text = tag.details?.[cell.dataset.detail] ?? "";
    setText(cell, text);
    cell.parentElement.hidden = !text;
  }
  if (tag.details) showTrend(find(".trend", row), tag, time);
  else forgetTrend(find(".trend", row));
}
