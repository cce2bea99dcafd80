"""One bridge and a pair of simulators, through one change of server after another."""

from types import SimpleNamespace

import pytest

from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.process import run_command
from tests.support.waiting import wait_until

TOPIC = "opcua/127.0.0.1/plc"


@pytest.fixture(scope="module")
def pair(module_rig, broker):
    first = module_rig.simulator_thread(counter_period=0.05, service_level=150)
    second = module_rig.simulator_thread(counter_period=0.05)
    backup = second.endpoint.replace("127.0.0.1", "localhost")
    plc = source("plc", first.endpoint, backup_endpoints=[backup], publish={"topic": "opcua/{host}/{source}"})
    plc["groups"] = [{"id": "slow", "mode": "poll", "interval": "300ms", "nodes": ["ns=2;s=Counter"]}]
    plc["groups"][0]["publish"] = {"format": "grouped"}
    subscriber = module_rig.subscriber(broker)
    bridge = module_rig.bridge({"mqtt": {"url": broker.url, "client_id": "pair"}, "sources": [plc]})
    return SimpleNamespace(first=first, second=second, backup=backup, subscriber=subscriber, bridge=bridge)


def stay_on(pair, endpoint, topic=TOPIC):
    """The messages since the last change of server, once three have come from this one."""

    def stay():
        messages = pair.subscriber.on(topic)
        others = [place for place, each in enumerate(messages) if each.properties["opcua.endpoint"] != endpoint]
        found = messages[max(others, default=-1) + 1 :]
        return len(found) >= 3 and found

    return wait_until(stay, f"values from {endpoint}")


def test_a_degraded_server_is_passed_over_and_every_report_says_so(pair):
    stay_on(pair, pair.backup)
    assert pair.subscriber.on(TOPIC)[0].properties["opcua.endpoint"] == pair.backup
    assert (pair.first.create_session_calls, pair.first.session_count) == (1, 0)

    reports = pair.subscriber.wait_for("opcua2mqtt/pair/sources/plc", where=lambda m: m.payload["state"] == "streaming")
    report = reports[-1].payload
    assert (report["endpoint"], report["server_reason"]) == (pair.backup, "it is the first healthy server")
    assert [(each["in_use"], each["service_level"]) for each in report["servers"]] == [(False, 150), (True, 255)]
    assert set(pair.bridge.get("/metrics")[1].splitlines()) >= {
        f'opcua_server_in_use{{endpoint="{pair.backup}",source="plc"}} 1.0',
        f'opcua_server_service_level{{endpoint="{pair.first.endpoint}",source="plc"}} 150.0',
        'opcua_server_changes_total{source="plc"} 0.0',
    }
    checked = run_command("check", pair.bridge.path)
    assert checked.returncode == 0
    _, degraded, healthy = checked.stdout.split("source plc at ")
    assert degraded.startswith(pair.first.endpoint)
    assert "WARNING  service_level its service level is 150 (degraded)" in degraded
    assert "passed   service_level" in healthy


def test_a_restart_goes_on_with_the_server_in_use(pair):
    stay_on(pair, pair.backup)
    pair.first.set_service_level(255)
    logins = pair.first.create_session_calls
    pair.bridge.restart()
    assert pair.bridge.wait_for_event("source.streaming")["endpoint"] == pair.backup
    assert pair.first.create_session_calls == logins


def test_a_low_level_and_then_a_loss_each_make_a_gap_in_streams_that_go_on(pair):
    stay_on(pair, pair.backup)
    pair.first.set_service_level(255)
    pair.second.set_service_level(100)
    for topic in (TOPIC, f"{TOPIC}/slow"):
        assert "opcua.gap" in stay_on(pair, pair.first.endpoint, topic)[0].properties
    assert "service level is 100" in pair.bridge.wait_for_event("server.changed")["reason"]
    assert pair.second.session_count == 0

    pair.first.stop()
    for topic in (TOPIC, f"{TOPIC}/slow"):
        assert "opcua.gap" in stay_on(pair, pair.backup, topic)[0].properties
        messages = pair.subscriber.on(topic)
        assert len({each.properties["opcua.stream"] for each in messages}) == 1
        assert_rises_by_one(sorted({int(each.properties["opcua.seq"]) for each in messages}))
