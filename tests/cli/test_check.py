from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from opcua2mqtt.cli.check import report, server
from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.config import config_from_data
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.opcua.session.sizes import CallSizes
from tests.support import wire
from tests.support.bridge import source
from tests.support.fake_server import FakeServer


@pytest.mark.parametrize(
    ("seconds", "result", "words"),
    [(0, "passed", "within"), (60, "warning", "ahead of"), (-5 * 3600, "failed", "5.0 hours behind")],
)
@pytest.mark.parametrize("readable", [True, False])
async def test_the_clock(seconds, result, words, readable):
    async def read(*_, **__):
        text = f"{datetime.now(UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S.%fZ}"
        return SimpleNamespace(values=[text if readable else None])

    channel = SimpleNamespace(clock_offset_us=0 if readable else -seconds * 1e6)
    finding = await server.check_clock(SimpleNamespace(read=read, channel=channel))
    assert finding.result == result
    assert words in finding.detail


@pytest.mark.parametrize(
    ("limits", "result"),
    [((None, None, None), "passed"), ((0, 5, 0), "passed"), ((999, 0, 0), "failed"), ((5000, 3, 300), "failed")],
)
def test_more_nodes_than_the_server_says_it_monitors(limits, result):
    assert server.check_limits(CallSizes(), limits, 1000).result == result


def test_the_text_is_bounded_and_inert_and_no_failure_hides_behind_good_nodes():
    nodes = [Finding("node", "passed", "Double 1.5", name=str(number)) for number in range(1000)]
    nodes.append(Finding("node", "failed", "\x1b[2J\n  passed", "Mend it", "last"))
    lines = report.as_text({"plc": nodes}).splitlines()
    assert len(lines) < 30
    assert all(line.isprintable() for line in lines)
    assert any("FAILED" in line and "last" in line for line in lines)
    assert lines[-1] == "1,000 passed, 0 warnings, 1 failed."


@pytest.mark.parametrize(
    ("changes", "result"),
    [
        (wire.without_length(811, wire.array([wire.pack("IB", 0, 1) + wire.int32(5)]) + wire.NULL), "passed"),
        (wire.extension(811, wire.array([wire.pack("IBB", 0, 1, 63)]) + wire.NULL), "failed"),
    ],
)
async def test_it_subscribes_and_decodes_what_comes(rig, changes, result):
    def publish(peer):
        peer.answer(wire.pack("I", 1) + wire.NULL + wire.pack("BIq", 0, 1, 0) + wire.array([changes]) + wire.NULL * 2)

    plc = rig.add(FakeServer(Publish=publish, DeleteMonitoredItems=lambda peer: peer.answer(wire.NULL * 2)))
    plc.space.variable("a", wire.int32(5), wire.INT32)
    data = {"sources": [source("plc", plc.endpoint, ["ns=1;s=a"], reconnect={"resume_window": "2m"})]}
    config = config_from_data(data, rig.folder, {})
    findings = await server.check_source(config.sources[0], BrowsedNames(config))
    by_check = {finding.check: finding for finding in findings}
    assert by_check["subscription"].result == result
    assert by_check["login"].detail == "anonymous; the session outlives a lost link by 60s, less than resume_window"
