"""The simulator's nodes, as asyncua's own client sees them."""

import asyncio
from collections import Counter

import pytest
from asyncua import Client, ua

from opcua2mqtt.simulator.line import EXAMPLES
from tests.support.type_table import STRUCTURES, TYPES


@pytest.fixture(scope="module")
def plc(module_rig):
    return module_rig.simulator_thread(line_period=0.02, counter_period=0.02, load_tags=10, load_period=0.05)


@pytest.fixture
async def client(plc):
    async with Client(plc.endpoint, timeout=30, watchdog_intervall=30) as client:
        yield client


async def changes(client, node_id, count):
    queue = asyncio.Queue()

    class Handler:
        def datachange_notification(self, node, value, data):
            queue.put_nowait(data.monitored_item.Value)

    subscription = await client.create_subscription(50, Handler())
    await subscription.subscribe_data_change(client.get_node(node_id), queuesize=1000)
    return [await asyncio.wait_for(queue.get(), 30) for _ in range(count)]


async def test_every_node_in_the_guide_exists(client):
    nodes = [client.get_node(node_id) for node_id in EXAMPLES]
    assert [await node.read_node_class() for node in nodes] == [ua.NodeClass.Variable] * len(nodes)
    assert len({type(node.nodeid.Identifier) for node in nodes}) == 4


async def test_the_type_table_is_complete_and_readable(client):
    nodes = await client.get_node("ns=2;s=Types").get_children()
    assert {(await node.read_browse_name()).Name for node in nodes} == {*TYPES, *STRUCTURES}
    assert all(value.StatusCode.is_good() for value in await client.read_attributes(nodes))


async def test_an_analog_tag_has_its_range(client):
    node = await client.nodes.objects.get_child(["2:Press", "2:Temp"])
    assert await node.read_type_definition() == ua.NodeId(ua.ObjectIds.AnalogItemType)
    assert await (await node.get_child("0:EURange")).read_value() == ua.Range(Low=0, High=200)


async def test_tags_have_units_descriptions_and_texts_for_their_states(client):
    force = client.get_node("ns=2;s=Press/Force")
    unit = await (await force.get_child("0:EngineeringUnits")).read_value()
    assert (unit.DisplayName.Text, unit.UnitId) == ("kN", 0x423437)
    assert (await force.read_description()).Text == "Peak force of the last stroke"
    state_type = client.get_node(await client.get_node("ns=2;s=Press/State").read_data_type())
    assert "Running" in [field.Name for field in (await state_type.read_data_type_definition()).Fields]


async def test_the_station_writes_a_parts_results_before_it_says_done(client):
    nodes = ("ns=2;s=Station/Serial", "ns=2;s=Station/Done")
    serials, pulses = await asyncio.gather(*(changes(client, node, 8) for node in nodes))
    rise = next(pulse.SourceTimestamp for pulse in pulses[3:] if pulse.Value.Value)
    fall = max(pulse.SourceTimestamp for pulse in pulses if pulse.SourceTimestamp < rise)
    assert sum(fall < serial.SourceTimestamp <= rise for serial in serials) == 1


async def test_a_structure_is_described_by_its_data_type(client):
    node = client.get_node("ns=2;s=Robot/Order")
    definition = await client.get_node(await node.read_data_type()).read_data_type_definition()
    assert [field.Name for field in definition.Fields] == ["Product", "Quantity", "State", "Route"]
    assert (await node.read_value()).TypeId == definition.DefaultEncodingId


async def test_the_counter_rises_by_one(client):
    values = [change.Value.Value for change in await changes(client, "ns=2;s=Counter", 20)]
    assert values == list(range(values[0], values[0] + 20))


async def test_the_sensor_fails_and_recovers(client):
    names = [change.StatusCode.name for change in await changes(client, "ns=2;s=Oven/Humidity", 60)]
    assert set(names) == {"Good", "UncertainLastUsableValue", "BadSensorFailure"}
    assert "Good" in names[names.index("BadSensorFailure") :]


async def test_load_tags_have_the_stated_mix_and_all_change(client):
    pairs = await asyncio.gather(*(changes(client, f"ns=2;s=Load/{index}", 2) for index in range(10)))
    mix = Counter(first.Value.VariantType.name for first, _ in pairs)
    assert mix == {"Float": 4, "Double": 2, "Int32": 2, "Boolean": 2}
    assert all(first.Value != second.Value for first, second in pairs)
