"""The chart of CPU for each value, as SVG."""

from html import escape

from benchmarks.report import number
from benchmarks.rows import ROWS
from benchmarks.subjects import ASYNCUA, BRIDGE, NODE

_CHARTED = ("subscribe", "milo", "saturate", "sources", "tag", "record")
_BARS = {BRIDGE: ("opcua2mqtt", "ours"), NODE: ("node-opcua", "peer"), ASYNCUA: ("asyncua", "peer")}
_WIDTH, _MARGIN, _TOP = 800, 24, 76
_PANEL_WIDTH, _PANEL_HEIGHT, _NAME_WIDTH, _LONGEST, _LINE = 384, 108, 92, 216, 23
# It has a background of its own, because a page's theme need not be the one that the browser prefers.
_STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 } .head { font-weight: 600 } .note { fill: #59636e }
.card { fill: #ffffff; stroke: #d1d9e0 } .ours { fill: #0969da } .peer { fill: #a5afba }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 }
  .card { fill: #0d1117; stroke: #3d444d } .ours { fill: #4493f8 } .peer { fill: #656c76 }
}
"""


def svg(results):
    rows = [name for name in _CHARTED if name in results.trials]
    height = _TOP + _PANEL_HEIGHT * ((len(rows) + 1) // 2) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" role="img">',
        "<title>CPU time for each value, for opcua2mqtt and two peers</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="card" x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="8"/>',
        _text(_MARGIN, 34, "CPU time for each value", "title"),
        _text(_MARGIN, 54, "Shorter is better. Each panel has its own scale.", "note"),
    ]
    for index, name in enumerate(rows):
        lines += _panel(results, name, _MARGIN + _PANEL_WIDTH * (index % 2), _TOP + _PANEL_HEIGHT * (index // 2))
    return "\n".join([*lines, "</svg>", ""])


def _panel(results, row, x, y):
    costs = {s: results.median(row, "us_per_value", s) for s in _BARS if s in results.trials[row]}
    yield _text(x, y + 14, ROWS[row].title.replace("`", ""), "head")
    for line, (subject, cost) in enumerate(costs.items(), 1):
        (label, style), top = _BARS[subject], y + _LINE * line + 2
        length = max(1, round(_LONGEST * cost / max(costs.values())))
        yield _text(x, top + 12, label, "name" if subject == BRIDGE else "note")
        yield f'<rect class="{style}" x="{x + _NAME_WIDTH}" y="{top}" width="{length}" height="16" rx="2"/>'
        yield _text(x + _NAME_WIDTH + length + 6, top + 12, f"{number(cost)} µs", "value")


def _text(x, y, text, style):
    return f'<text class="{style}" x="{x}" y="{y}">{escape(text)}</text>'
