"""What a subscriber that comes late finds on a real broker, after one fault and another."""

import asyncio
from contextlib import closing

import pytest

from opcua2mqtt.app.sources import Sources
from opcua2mqtt.cli.check.broker import check_broker
from opcua2mqtt.cli.check.server import check_source
from opcua2mqtt.config import config_from_data
from opcua2mqtt.config.retained import BrowsedNames
from opcua2mqtt.opcua.nodes import watch
from opcua2mqtt.status import Status
from opcua2mqtt.stream import Printer
from tests.outbox.box import until
from tests.support.bridge import source
from tests.support.subscriber import Subscriber
from tests.support.waiting import wait_until

AWAY = "UncertainNoCommunicationLastUsableValue"
TEMP = {"node_id": "ns=2;s=Press/Temp", "name": "temp"}
STATE = {"node_id": "ns=2;s=Press/State", "name": "machine"}
PUBLISH = ({"format": "tag", "topic": "uns/{name}"}, {"format": "state", "topic": "uns/state"})


def retained(broker):
    """By topic. The broker sends what it retains before a message that is published after subscribing."""
    with closing(Subscriber(broker.port, "uns/#").start()) as late:
        late.publish("uns/end", "{}")
        late.wait_for("uns/end")
        return {each.topic: each.payload for each in late.messages if each.raw and each.topic != "uns/end"}


def wait_for_quality(broker, quality, names):
    """Returns the tags of the state, once both formats have just these names, all of this quality."""

    def is_so():
        topics = retained(broker)
        state = topics.pop("uns/state", {}).get("tags", {})
        tags = {topic.removeprefix("uns/"): payload for topic, payload in topics.items()}
        qualities = [{name: tag["quality"] for name, tag in each.items()} for each in (state, tags)]
        return qualities == [dict.fromkeys(names, quality)] * 2 and state

    return wait_until(is_so, f"{names} to be {quality}")


def configuration(broker, endpoint, nodes, **mqtt):
    return {"mqtt": {"url": broker.url} | mqtt, "sources": [source("line", endpoint, nodes, list(PUBLISH))]}


def test_what_is_retained_stays_true(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    link = rig.relay(plc)
    broker = rig.broker()
    # On 3.1.1 the attributes go in the payload, which must not keep an empty one from clearing its topic.
    bridge = rig.bridge(configuration(broker, link.endpoint, [TEMP, STATE], protocol="3.1.1"))
    good = wait_for_quality(broker, "Good", ["temp", "machine"])
    assert (good["temp"]["unit"], good["machine"]["text"]) == ("°C", "Running")

    link.refuse()
    away = wait_for_quality(broker, AWAY, ["temp", "machine"])
    assert away == {name: tag | {"quality": AWAY} for name, tag in good.items()}

    broker.stop()
    broker.start()
    assert wait_for_quality(broker, AWAY, ["temp", "machine"]) == away

    link.restore()
    assert wait_for_quality(broker, "Good", ["temp", "machine"]) == good
    bridge.wait_for_event("source.resumed")

    bridge.write_config(configuration(broker, link.endpoint, [TEMP | {"name": "die"}, STATE], protocol="3.1.1"))
    assert wait_for_quality(broker, "Good", ["die", "machine"])["die"] == good["temp"]

    bridge.stop()
    stopped = wait_for_quality(broker, AWAY, ["die", "machine"])
    link.refuse()
    broker.stop()
    broker.start()
    bridge.start()
    assert wait_for_quality(broker, AWAY, ["die", "machine"]) == stopped
    link.restore()
    assert wait_for_quality(broker, "Good", ["die", "machine"])["die"] == good["temp"]
    bridge.wait_for_event("source.resumed")

    bridge.kill()
    link.refuse()
    bridge.write_config(configuration(broker, link.endpoint, [STATE], protocol="3.1.1"))
    bridge.start()
    assert wait_for_quality(broker, "BadNoCommunication", ["machine"])["machine"]["value"] is None


def test_a_tag_that_is_renamed_between_two_polls_has_its_value_at_once(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker()

    def polling(node):
        entry = source("line", plc.endpoint, [node], PUBLISH, mode="poll", interval="1h")
        return {"mqtt": {"url": broker.url}, "sources": [entry]}

    bridge = rig.bridge(polling(TEMP))
    good = wait_for_quality(broker, "Good", ["temp"])
    bridge.write_config(polling(TEMP | {"name": "die"}))
    assert wait_for_quality(broker, "Good", ["die"])["die"] == good["temp"]


async def test_a_state_above_the_brokers_limit_is_named_and_not_left_stale(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker(config=["max_packet_size 1000"])
    config = configuration(broker, plc.endpoint, [TEMP])
    bridge = rig.bridge(config)
    wait_for_quality(broker, "Good", ["temp"])

    config["sources"][0]["config"]["nodes"] += [{"browse": "/Objects/Types"}]
    config["sources"][0]["publish"].append({"format": "state", "topic": "uns/Double", "fields": ["range"]})
    bridge.write_config(config)
    bridge.wait_for_event("snapshot.too_large", topic="uns/state")
    wait_until(lambda: "uns/Double_2" in retained(broker), "the browsed name to give way")
    assert "uns/state" not in retained(broker)

    loaded = config_from_data(config, rig.folder, {})
    names = {finding.name for finding in await check_source(loaded.sources[0], BrowsedNames(loaded))}
    assert "Double_2" in names
    assert "Double" not in names


async def test_a_browsed_name_gives_way_to_a_source_that_is_added(rig, monkeypatch):
    monkeypatch.setattr(watch, "_FIRST_BROWSE_AGAIN", 3600)  # which would mend it too, but late
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    publish = {"format": "tag", "topic": "uns/{name}"}
    browsing = source("a", plc.endpoint, [{"browse": "/Objects/Press"}], publish)
    added = source("b", plc.endpoint, [STATE | {"name": "Temp"}], publish)
    config = config_from_data({"sources": [browsing, added]}, rig.folder, {})
    status = Status()

    def names():
        tags = status.sources["a"].groups[""].tags
        return {tags.names[handle] for handle in tags.handles()}

    async with asyncio.TaskGroup() as tasks:
        sources = Sources(tasks, config, status, Printer(), lambda _source: None, lambda: None)
        await sources.apply(config.sources[:1])
        await until(lambda: "Temp" in names())
        await sources.apply(config.sources)
        await until(lambda: "Temp_2" in names() and "Temp" not in names())
        await sources.stop()


@pytest.mark.parametrize("format", ["tag", "record"])
async def test_a_browsed_name_keeps_off_the_status_topics(rig, format):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker()
    publish = {"format": format, "topic": "uns/sources/{name}", "retain": True}
    config = {
        "mqtt": {"url": broker.url, "status_prefix": "uns"},
        "sources": [source("Temp", plc.endpoint, [{"browse": "/Objects/Press"}], publish)],
    }
    bridge = rig.bridge(config)
    wait_until(lambda: retained(broker).keys() >= {"uns/sources/Temp_2", "uns/sources/State"})
    assert "since_us" in retained(broker)["uns/sources/Temp"]

    config["sources"].append(source("State", plc.endpoint))
    bridge.write_config(config)
    wait_until(lambda: "uns/sources/State_2" in retained(broker), "the name to give way to a source that is added")
    wait_until(lambda: "since_us" in retained(broker).get("uns/sources/State", {}))

    loaded = config_from_data(config, rig.folder, {})
    assert "Temp_2" in {finding.name for finding in await check_source(loaded.sources[0], BrowsedNames(loaded))}


async def test_a_browsed_name_keeps_off_a_topic_of_another_entry_for_its_broker(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker()
    publish = [{"format": "tag", "topic": "uns/{name}"}, {"format": "state", "topic": "uns/Temp", "broker": "twin"}]
    config = {
        "mqtt": {"url": broker.url},
        "brokers": {"twin": {"url": broker.url, "client_id": "twin"}},
        "sources": [source("a", plc.endpoint, [{"browse": "/Objects/Press"}], publish)],
    }
    rig.bridge(config)
    wait_until(lambda: retained(broker).keys() >= {"uns/Temp", "uns/Temp_2"})
    assert "Temp_2" in retained(broker)["uns/Temp"]["tags"]

    loaded = config_from_data(config, rig.folder, {})
    assert "Temp_2" in {finding.name for finding in await check_source(loaded.sources[0], BrowsedNames(loaded))}


def test_a_removed_broker_that_still_retains_tags_is_named(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker()
    cloud = rig.broker()
    config = configuration(broker, plc.endpoint, [TEMP, STATE])
    publish = config["sources"][0]["publish"]
    both = source("line", plc.endpoint, [TEMP, STATE], publish + [each | {"broker": "cloud"} for each in publish])
    bridge = rig.bridge(config | {"brokers": {"cloud": {"url": cloud.url}}, "sources": [both]})
    wait_for_quality(cloud, "Good", ["temp", "machine"])
    bridge.stop()
    bridge.write_config(config)
    bridge.start()
    bridge.wait_for_event("bridge.started")
    assert [(log["broker"], log["topics"]) for log in bridge.events("retained.unknown_broker")] == [
        ("brokers.cloud", 3)
    ]


async def test_check_warns_of_a_broker_that_retains_nothing(rig):
    broker = rig.broker(config=["retain_available false"])
    config = config_from_data(configuration(broker, "opc.tcp://192.0.2.10:4840", [TEMP]), rig.folder, {})
    assert any("no current state" in finding.detail for finding in await check_broker(config, "mqtt"))


def test_print_shows_both_formats_and_a_cleared_topic(rig):
    plc = rig.simulator_thread(line_period=3600, counter_period=3600)
    broker = rig.broker(start=False)
    bridge = rig.bridge(configuration(broker, plc.endpoint, [TEMP, STATE]), "--print")

    def last():
        return {line["topic"]: line["payload"] for line in bridge.printed}

    wait_until(lambda: len(last()) == 3)
    assert last()["uns/state"]["tags"]["temp"] == last()["uns/temp"]
    bridge.write_config(configuration(broker, plc.endpoint, [TEMP]))
    wait_until(lambda: last()["uns/machine"] is None)
