"""Brokers that refuse the will, as `run` and `check` meet them."""

import pytest
from structlog.testing import capture_logs

from opcua2mqtt.cli.check.broker import check_broker
from opcua2mqtt.config import config_from_data
from opcua2mqtt.mqtt import login
from tests.mqtt.scripted import ACCEPT_AND_HANG_UP, HANG_UP, ScriptedBroker

STATUS = "opcua2mqtt/bridge/status"
REFUSALS = [("5", 0x87), ("5", 0x90), ("3.1.1", 5), ("3.1.1", HANG_UP), ("3.1.1", ACCEPT_AND_HANG_UP)]


def allowing(wills, refusal=0x87):
    return lambda connect: 0 if connect.will in wills else refusal


async def check(broker, folder, key="mqtt", **mqtt):
    source = {"id": "press", "config": {"endpoint": "opc.tcp://192.0.2.10:4840", "nodes": ["i=2258"]}}
    source["config"] |= {"security_policy": "none", "security_mode": "none"}
    name = key.removeprefix("brokers.")
    settings = {"url": broker.url, "client_id": "bridge"} | mqtt
    data = {"mqtt": settings, "sources": [source]}
    if name != "mqtt":
        data["brokers"] = {name: settings | {"client_id": "further"}}
        source["publish"] = {"broker": name}
    return await check_broker(config_from_data(data, folder, {}), name)


@pytest.mark.parametrize(("protocol", "refusal"), REFUSALS)
@pytest.mark.parametrize("best", ["unretained", "none"])
async def test_readings_flow_with_the_best_will_that_is_allowed(uplink, protocol, refusal, best):
    async with ScriptedBroker(admit=allowing({best, "none"}, refusal)) as broker:
        with capture_logs() as logs:
            uplink.connect(broker.url, protocol=protocol)
            await uplink.send({"n": 1})
            await uplink.drained()
        assert broker.connects[-1].will == uplink.broker.will == best
        assert uplink.broker.will_refusal
        assert [log["topic"] for log in logs if log["event"] == "broker.will_refused"] == [STATUS]
        assert [one.retain for one in broker.on(STATUS)] == [False]  # or `online` would outlast a crash
        assert broker.wills_fired == []


async def test_a_login_that_is_refused_for_a_while_does_not_cost_the_will(uplink):
    for refusals in range(1, 5):
        answers = iter([0x87] * refusals)
        async with ScriptedBroker(admit=lambda _, answers=answers: next(answers, 0)) as broker:
            uplink.connect(broker.url)
            await uplink.until(lambda: broker.on(STATUS))
            assert broker.connects[-1].will == uplink.broker.will == "retained"
            assert uplink.broker.will_refusal is None
            await uplink.stop()


async def test_a_password_that_is_called_wrong_is_tried_once_in_each_round(uplink):
    async with ScriptedBroker(admit=lambda _: 0x86) as broker:
        uplink.connect(broker.url)
        await uplink.until(lambda: uplink.broker.reconnects >= 3)
        assert {connect.will for connect in broker.connects} == {"retained"}


async def test_a_refused_will_is_remembered_and_later_asked_for_again(uplink, monkeypatch):
    async with ScriptedBroker(admit=allowing({"none"})) as broker:
        uplink.connect(broker.url)
        await uplink.until(lambda: broker.on(STATUS))
        before = len(broker.connects)
        broker.writer.close()
        await uplink.until(lambda: len(broker.on(STATUS)) == 2)
        assert len(broker.connects) == before + 1

        broker.admit = lambda _: 0
        monkeypatch.setattr(login, "_REMEMBERED_FOR", 0)
        broker.writer.close()
        await uplink.until(lambda: len(broker.on(STATUS)) == 3)
        assert (uplink.broker.will, uplink.broker.will_refusal) == ("retained", None)
        assert broker.on(STATUS)[-1].retain


@pytest.mark.parametrize(("protocol", "refusal"), REFUSALS)
@pytest.mark.parametrize(("best", "effect"), [("unretained", "the will and the status"), ("none", "there is no will")])
async def test_check_warns_of_a_refused_will(tmp_path, protocol, refusal, best, effect):
    async with ScriptedBroker(admit=allowing({best, "none"}, refusal)) as broker:
        logged_in, will = await check(broker, tmp_path, "brokers.cloud", protocol=protocol)
    assert (logged_in.result, will.result) == ("passed", "warning")
    assert effect in will.detail
    assert "brokers.cloud.status_prefix" in will.fix


@pytest.mark.parametrize("prefix", ["opcua2mqtt/{client_id}", "plant/bridge"])
async def test_check_leaves_the_bridges_topics_and_client_id_alone(tmp_path, prefix):
    async with ScriptedBroker(admit=allowing({"unretained", "none"})) as broker:
        await check(broker, tmp_path, status_prefix=prefix)
    assert not {connect.will_topic for connect in broker.connects} & {STATUS, "plant/bridge/status"}
    assert "bridge" not in {connect.client_id for connect in broker.connects}
    assert broker.published == broker.wills_fired == []


@pytest.mark.parametrize("rule", ["opcua2mqtt/bridge/", "opcua2mqtt/{client_id}/"])
async def test_check_passes_where_the_rules_allow_only_the_bridges_own_prefix(tmp_path, rule):
    def admit(connect):
        allowed = not connect.will_topic or connect.will_topic.startswith(rule.format(client_id=connect.client_id))
        return 0 if allowed else 0x87

    async with ScriptedBroker(admit=admit) as broker:
        assert [finding.result for finding in await check(broker, tmp_path)] == ["passed"]


async def test_check_tries_no_will_where_run_has_none(tmp_path):
    async with ScriptedBroker(admit=allowing({"none"})) as broker:
        assert [finding.result for finding in await check(broker, tmp_path, status_prefix="off")] == ["passed"]
    assert len(broker.connects) == 1


async def test_check_names_the_brokers_key_for_a_refused_login(tmp_path):
    async with ScriptedBroker(admit=lambda _: 0x87) as broker:
        (finding,) = await check(broker, tmp_path, "brokers.cloud")
    assert finding.result == "failed"
    assert finding.fix.startswith("Check brokers.cloud.username")
