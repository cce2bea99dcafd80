// The tag table. The bridge searches and pages, so this holds one page at a time.

import { duration, fill, find, number, setText } from "./show.js";

let offset = 0;
let pageSize = 0;

export function tagQuery() {
  const problems = find("#problems").checked ? 1 : 0;
  return `${new URLSearchParams({ q: find("#search").value, source: find("#source").value, problems, offset })}`;
}

export function onQueryChange(refresh) {
  const moveTo = (place) => {
    offset = Math.max(0, place);
    refresh();
  };
  find("#search").addEventListener("input", () => moveTo(0));
  find("#source").addEventListener("change", () => moveTo(0));
  find("#problems").addEventListener("change", () => moveTo(0));
  find("#previous").addEventListener("click", () => moveTo(offset - pageSize));
  find("#next").addEventListener("click", () => moveTo(offset + pageSize));
}

export function offerSources(ids) {
  const select = find("#source");
  const [all, ...offered] = select.options;
  if (offered.length === ids.length && offered.every((option, i) => option.value === ids[i])) return;
  const chosen = select.value;
  select.replaceChildren(all, ...ids.map((id) => new Option(id, id)));
  select.value = ids.includes(chosen) ? chosen : "";
}

export function showTags({ rows, total, page_size }) {
  pageSize = page_size;
  if (offset && !rows.length) {
    // The list shrank under us. The next refresh fetches its last page.
    offset = Math.max(0, Math.ceil(total / pageSize) - 1) * pageSize;
    return;
  }
  fill(find("#tags tbody"), "#tag-row", rows, showTag);
  const range = `${number(offset + 1)} to ${number(offset + rows.length)} of ${number(total)}`;
  setText(find("#range"), total ? range : "No tags match");
  find("#previous").disabled = offset === 0;
  find("#next").disabled = offset + pageSize >= total;
}

function showTag(row, tag) {
  const texts = [tag.name, tag.value ?? "", tag.quality, tag.age === null ? "" : duration(tag.age), tag.source, tag.node_id];
  [...row.cells].forEach((cell, i) => {
    const badge = find(".badge", cell);
    setText(badge ?? cell, texts[i], badge && tag.level);
    cell.title = texts[i];
  });
  row.classList.toggle("stale", tag.stale);
}
