"""Structures whose types come late, clash, or are only in a dictionary."""

from asyncua import ua
from asyncua.common.type_dictionary_builder import DataTypeDictionaryBuilder

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.inspect.one_off import in_session
from opcua2mqtt.opcua.structures import Catalog
from tests.support import wire
from tests.support.bridge import source
from tests.support.fake_server import FakeServer
from tests.support.wire import BYTE, INT16


def test_a_constant_structure_is_mended_once_its_type_appears(rig):
    early, late = rig.add(FakeServer()), rig.add(FakeServer())
    for server in (early, late):
        server.space.variable("Motor", wire.structure("T.bin", b"\1\0"), "T")
        server.space.variable("Count", wire.int32(5))
    early.space.define("T", ("Speed", INT16))
    nodes = ["ns=1;s=Motor", "ns=1;s=Count"]
    sources = [source("early", early.endpoint, nodes), source("late", late.endpoint, nodes)]
    bridge = rig.bridge({"sources": sources}, "--print")

    def message(name, number):
        def printed():
            return [each for each in bridge.printed if each["topic"].endswith(name)][number:]

        return bridge.wait_for(printed, f"a message from {name}")[0]

    assert message("early", 0)["payload"]["Motor"] == {"Speed": 1}
    first = message("late", 0)
    assert (first["payload"]["Motor"], first["payload"]["Count"]) == (None, 5)
    assert first["attributes"]["opcua.unsupported"] == "Motor=ExtensionObject"

    late.space.define("T", ("On", BYTE), ("Fault", BYTE))
    second = message("late", 1)
    assert second["payload"]["Motor"] == {"On": 1, "Fault": 0}
    assert second["attributes"]["opcua.keyframe"] == "true"
    assert "opcua.unsupported" not in second["attributes"]
    assert [event["source"] for event in bridge.events("structure.undecodable")] == ["late"]
    assert not bridge.events("source.disconnected")


async def test_a_type_dictionary_written_by_asyncua(simulator):
    async def add_recipe(server):
        builder = DataTypeDictionaryBuilder(server, 2, "urn:opcua2mqtt:simulator", "Dictionary")
        await builder.init()
        step, recipe = await builder.create_data_type("Step"), await builder.create_data_type("Recipe")
        step.add_field("Heat", ua.VariantType.Float)
        recipe.add_field("Name", ua.VariantType.String)
        recipe.add_field("Steps", step, is_array=True)
        await builder.set_dict_byte_string()
        value = ua.ExtensionObject(recipe.node_ids[-1], wire.text("Rye") + wire.pack("iff", 2, 69.8, 220))
        await server.nodes.objects.add_variable("ns=2;s=Recipe", "2:Recipe", value, datatype=recipe.data_type)

    simulator.call(add_recipe(simulator.simulator.server))
    config = SourceConfig(endpoint=simulator.endpoint, security_policy="none", security_mode="none")
    batch = await in_session(config, lambda session: Catalog(session).read([NodeId(2, "Recipe")]))
    assert batch.values == [{"Name": "Rye", "Steps": [{"Heat": 69.8}, {"Heat": 220.0}]}]
