"""Nothing is lost under the default settings, on servers that give less than they are asked for."""

import asyncio

import pytest
from asyncua import ua
from asyncua.server.monitored_item_service import MonitoredItemService

from opcua2mqtt.simulator.space import variant
from tests.faults.plant import Plant
from tests.faults.plcs import SimulatedPlc
from tests.support.waiting import wait_until


def add_with_defaults(plant, id, plc, **keys):
    line = plant.add(id, plc, **keys)
    del plant.sources[id]["config"]["subscribe"]
    return line


def test_a_restart_that_takes_longer_than_ten_samples(rig, site, sim):
    plant = Plant(rig, site)
    line = add_with_defaults(plant, "a", sim)
    plant.start().begin()
    plant.bridge.kill()
    line.let_change(40)
    plant.bridge.start()
    line.audit().assert_complete()


def test_a_server_that_grants_a_queue_of_one(rig, site, monkeypatch):
    monkeypatch.setattr(MonitoredItemService, "_revise_queue_size", lambda *_: 1)
    plant = Plant(rig, site)
    line = add_with_defaults(plant, "a", SimulatedPlc(rig, site, period=0.4))
    plant.start()
    granted = plant.bridge.wait_for_event("source.revised")["granted"]
    assert granted == "publishing_interval is 0.125s in place of 1s, so that the queues hold a cycle"
    line.let_change(4)  # the server's first cycle still has the old interval
    line.begin().let_change(8)
    audit = line.audit()
    assert (audit.lost, audit.wrongs) == ([], [])
    assert audit.delivered >= audit.made - 2  # a busy machine may stall, and that is then declared


def test_a_server_that_hangs_up_on_an_acknowledgement_that_it_does_not_expect(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim)
    plant.start().begin()
    subscription = sim.subscription(line.subscription_id)
    acknowledge = subscription.publish
    unexpected = []

    def strict(numbers):
        for number in numbers:
            if number not in subscription._not_acknowledged_results:
                unexpected.append(number)
            acknowledge([number])

    subscription.publish = strict
    for fault in (line.relay.cut, plant.restart_edited, line.relay.cut):
        fault()
        line.let_change(3)
        line.catch_up()
    line.audit().assert_complete()
    assert unexpected == []
    wait_until(lambda: len(subscription._not_acknowledged_results) < 2, "every message to be acknowledged")


@pytest.fixture
def large(rig):
    """Gives a plant, its server, and a function that sets all variables to a value of this step."""

    def make(count, value_of, **subscribe):
        plc = rig.simulator_thread(counter_period=3600, line_period=3600)
        paths = [f"Large/{index}" for index in range(count)]
        for path in paths:
            plc.call(plc.space.add(path, value_of(0)))
        plant = Plant(rig)
        line = plant.add("a", plc, nodes=[f"ns=2;s={path}" for path in paths], request_timeout="30s")
        plant.sources["a"]["config"]["subscribe"] = subscribe

        async def change(steps):
            for step in steps:
                value = value_of(step)
                await asyncio.gather(*(plc.space.set(path, value) for path in paths))

        plant.start().subscriber.wait_for(line.topic)
        return line, lambda steps: plc.call(change(steps))

    return make


def firsts(line, count):
    """Each variable's values by their first element, once there are that many in all."""

    def found():
        values = [item for message in line.messages for item in message.payload.items() if item[0] != "ts_us"]
        return values if len(values) >= count else None

    by_name = {}
    for name, value in line.plant.bridge.wait_for(found, f"{count} values"):
        by_name.setdefault(name, []).append(value[0])
    assert not [message for message in line.messages if {"opcua.gap", "opcua.unsupported"} & message.properties.keys()]
    return list(by_name.values())


def test_arrays_that_together_have_more_elements_than_one_value_may(large):
    line, change = large(4, lambda step: ua.Variant([step] * 40_000, ua.VariantType.Byte), queue_size=241)
    line.relay.refuse()
    change(range(1, 31))
    line.relay.restore()
    assert firsts(line, 4 * 31) == [list(range(31))] * 4


def test_strings_that_together_are_larger_than_a_response_may_be(large):
    line, change = large(20, lambda step: variant(str(step) * 1_000_000, "String"))
    change(range(1, 5))
    assert firsts(line, 20 * 5) == [list("01234")] * 20
    assert line.events("source.disconnected") == []
