// Asks the bridge once a second while the page is in view, and never otherwise, and hands the answer to each section.

import { showActivity } from "./activity.js";
import { showAlarms } from "./alarms.js";
import { showFlow } from "./flow.js";
import { showGaps } from "./gaps.js";
import { showLink, showNotices } from "./notices.js";
import { offerSources, queryText, watchQuery } from "./query.js";
import { addRates } from "./rates.js";
import { showSources } from "./sources.js";
import { showTags } from "./tags.js";

// Each is called with the status and the time in seconds.
const SECTIONS = [addRates, showNotices, showFlow, showActivity, showAlarms, showSources, showGaps, offerSources];
const INTERVAL_MS = 1000;
const TIMEOUT_MS = 5000;

let timer;
let busy = false;

async function get(path) {
  // Built from the parts, because fetch refuses an address that inherits a login from the page's own.
  const url = new URL(path, location.origin + location.pathname);
  // The header spares us the browser's login dialogue, so that we learn of a refused token.
  const response = await fetch(url, { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
  return response.json();
}

async function refresh() {
  if (busy || document.hidden) return;
  clearTimeout(timer);
  busy = true;
  const query = queryText();
  const start = performance.now();
  try {
    const status = await get("api/status");
    const tags = await get(`api/tags?${query}`);
    const time = start / 1000;
    for (const section of SECTIONS) section(status, time);
    if (query === queryText()) showTags(tags, time);
    showLink(null);
  } catch (error) {
    showLink(error);
  }
  busy = false;
  // What is slow to answer is asked less often, which leaves the bridge to its work.
  const took = performance.now() - start;
  const pause = Math.min(TIMEOUT_MS, Math.max(INTERVAL_MS - took, 10 * took));
  timer = setTimeout(refresh, query === queryText() ? pause : 0);
}

watchQuery(refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
