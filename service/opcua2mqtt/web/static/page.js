// Asks the bridge once a second while the page is in view, and never otherwise.

import { showOverview } from "./overview.js";
import { drawChart, measure } from "./rates.js";
import { find, setText } from "./show.js";
import { offerSources, onQueryChange, showTags, tagQuery } from "./tags.js";

const INTERVAL_MS = 1000;
const TIMEOUT_MS = 5000;

let timer;
let busy = false;
let lastAnswer;

async function get(path) {
  // Built from the parts, because fetch refuses an address that inherits a login from the page's own.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

function markOffline(error) {
  document.body.classList.toggle("offline", Boolean(error));
  const since = lastAnswer ? ` What is shown dates from ${lastAnswer.toLocaleTimeString()}.` : "";
  setText(find("#offline"), error ? `No answer from the bridge (${error.message}).${since}` : "");
  if (error) setText(find("#ready"), "No answer", "bad");
}

async function refresh() {
  if (busy || document.hidden) return;
  clearTimeout(timer);
  busy = true;
  const query = tagQuery();
  const start = performance.now();
  try {
    const status = await get("api/status");
    showOverview(status, measure(status));
    drawChart();
    offerSources(status.sources.map((source) => source.id));
    const tags = await get(`api/tags?${query}`);
    if (query === tagQuery()) showTags(tags);
    lastAnswer = new Date();
    markOffline(null);
  } catch (error) {
    markOffline(error);
  }
  busy = false;
  // A search that is slow to answer is repeated less often, which leaves the bridge to its work.
  const took = performance.now() - start;
  const pause = Math.min(TIMEOUT_MS, Math.max(INTERVAL_MS - took, 10 * took));
  timer = setTimeout(refresh, query === tagQuery() ? pause : 0);
}

onQueryChange(refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
