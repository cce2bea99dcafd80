"""The results as Markdown."""

from benchmarks import measures
from benchmarks.results import NotMeasured
from benchmarks.rows import ROWS
from benchmarks.subjects import SUBJECTS
from benchmarks.targets import TARGETS

LABELS = {
    "us_per_value": "µs of CPU a value",
    "core_percent": "% of a core",
    "resident_mib": "MiB resident",
    "values_per_s": "values a second",
    "healthz_p50_ms": "ms for `/healthz`, median",
    "healthz_max_ms": "ms for `/healthz`, slowest of a trial",
    "delay_p50_ms": "ms, p50",
    "delay_p99_ms": "ms, p99",
    "first_message_s": "s to the first message",
    "all_tags_s": "s to a value of every tag",
    "longest_wait_ms": "ms, longest wait of another source",
    "applied_s": "s to a value of every tag",
}
_SHOWN = {
    measures.cost: ("us_per_value", "resident_mib"),
    measures.saturation: ("values_per_s", "core_percent", "healthz_p50_ms", "healthz_max_ms"),
    measures.throughput: ("values_per_s", "core_percent"),
    measures.reload: ("longest_wait_ms", "applied_s"),
    measures.browse: ("longest_wait_ms", "applied_s"),
    measures.delay: ("delay_p50_ms", "delay_p99_ms"),
    measures.drain: ("values_per_s",),
    measures.idle: ("core_percent", "first_message_s", "resident_mib"),
    measures.start_up: ("all_tags_s", "resident_mib"),
}


def number(value):
    """Three significant digits, and no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def markdown(results, machine):
    subjects = [each for each in SUBJECTS if any(each in trials for trials in results.trials.values())]
    parts = [
        table(("Work", "Measure", "Target", "Measured", "Verdict"), _verdicts(results)),
        table(("Work", "Server", "Median", *subjects), _figures(results, subjects)),
        "\\* One trial.",
        "\n".join(f"- {name}: {text}" for name, text in machine.items()),
        *(f"**FAILED: {failure}**" for failure in results.failures),
    ]
    return "\n\n".join(parts)


def table(heads, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *lines))


def _verdicts(results):
    for target in TARGETS:
        try:
            value = target.value(results)
        except NotMeasured:
            outcome = "", "not measured"
        else:
            outcome = number(value) + target.unit, "met" if target.met(value) else "**missed**"
        limit = f"{'at least' if target.at_least else 'at most'} {number(target.limit)}{target.unit}"
        if target.row in results.trials:
            yield ROWS[target.row].title, target.what, limit, *outcome


def _figures(results, subjects):
    for name in results.trials:
        row = ROWS[name]
        heads = (row.title, row.work.server)
        for figure in _SHOWN[row.measure]:
            yield *heads, LABELS[figure], *(cell(results, name, figure, subject) for subject in subjects)
            heads = ("", "")


def cell(results, row, figure, subject):
    try:
        text = number(results.median(row, figure, subject))
    except NotMeasured:
        return ""
    return text + ("\\*" if len(results.trials[row][subject]) == 1 else "")
