// The last gaps of each source, newest first, and what has become of them.

import { count, duration, fill, find, joined, listed, setText } from "./show.js";

const LEVELS = { declared: "uncertain", filling: "none", filled: "good", partly_filled: "uncertain" };

export function showGaps({ sources }) {
  const gaps = sources.flatMap((source) => source.last_gaps.map((gap) => ({ ...gap, source: source.id })));
  gaps.sort((a, b) => b.to_us - a.to_us);
  find("#gap-section").hidden = !gaps.length;
  fill(find("#gaps"), "#gap-row", gaps, (gap) => [gap.source, gap.group, gap.from_us, gap.to_us], showGap);
}

function showGap(row, gap) {
  setText(find(".name", row), joined([gap.source, gap.group], "/"));
  setText(find(".badge", row), gap.state.replace("_", " "), LEVELS[gap.state]);
  setText(find(".span", row), span(gap));
  setText(find(".facts", row), gap.cause);
  const names = listed(gap.unfilled).replaceAll("\n", ", ");
  setText(find(".warning", row), gap.unfilled.count ? `${count(gap.unfilled.count, "tag")} not filled: ${names}` : "");
}

function span({ from_us, to_us }) {
  const time = (us) => new Date(us / 1000).toLocaleString();
  return from_us ? `${duration(Math.ceil((to_us - from_us) / 1e6))} from ${time(from_us)}` : `until ${time(to_us)}`;
}
