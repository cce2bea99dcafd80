"""The findings as text and as JSON. They are keyed by source id, with None for the broker and the configuration."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.config.problems import printable

Findings = dict[str | None, list[Finding]]

_MAX_NODES_SHOWN = {"passed": 20, "warning": 50, "failed": 200}
_LABELS = {"passed": "passed", "warning": "WARNING", "failed": "FAILED", "skipped": "skipped"}


def all_passed(findings: Findings) -> bool:
    return not any(each.result == "failed" for group in findings.values() for each in group)


def as_json(findings: Findings) -> str:
    checks = [
        {"source": source, "check": each.check, "name": each.name, "result": each.result}
        | {"detail": each.detail, "fix": each.fix, **(each.facts or {})}
        | ({"endpoint": each.endpoint} if each.endpoint else {})
        for source, group in findings.items()
        for each in group
    ]
    return json.dumps({"passed": all_passed(findings), "checks": checks}, indent=2)


def as_text(findings: Findings) -> str:
    lines = []
    for source, group in findings.items():
        title = "bridge" if source is None else f"source {source}"
        for endpoint, of_server in groupby(group, key=lambda each: each.endpoint):
            lines += [f"{title} at {endpoint}" if endpoint else title, *_group_lines(of_server), ""]
    counts = Counter(each.result for group in findings.values() for each in group)
    warnings = f"{counts['warning']:,} warning{'' if counts['warning'] == 1 else 's'}"
    lines.append(f"{counts['passed']:,} passed, {warnings}, {counts['failed']:,} failed.")
    return "\n".join(map(printable, lines))


def _group_lines(group: Iterable[Finding]) -> Iterator[str]:
    nodes: Counter[str] = Counter()
    last_fix = None
    for each in group:
        nodes[each.result] += each.check == "node"
        if each.check == "node" and nodes[each.result] > _MAX_NODES_SHOWN[each.result]:
            continue
        yield f"  {_LABELS[each.result]:8} {each.check:13} {f'{each.name}: ' if each.name else ''}{each.detail}"
        if each.fix:
            yield f"{'':25}Fix: {'as above' if each.fix == last_fix else each.fix}"
        last_fix = each.fix
    for result, most in _MAX_NODES_SHOWN.items():
        if nodes[result] > most:
            yield f"  {_LABELS[result]:8} {'node':13} and {nodes[result] - most:,} more; --json lists them all"
