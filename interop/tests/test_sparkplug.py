"""The edge node through HiveMQ, read by Eclipse Tahu for Java, which is the reference implementation."""

import base64
from datetime import UTC, datetime

import pytest

from interop.tests.partners import JavaPartner, start_hivemq
from opcua2mqtt.simulator.space import variant
from tests.faults.plant import NODES
from tests.faults.plcs import SimulatedPlc
from tests.sparkplug.edge_site import EdgeSite, now_us
from tests.sparkplug.tahu import Tahu
from tests.support.type_table import type_nodes

_MOMENT = datetime(2026, 10, 12, 8, 31, 4, 123000, UTC)
# By OPC UA type: Sparkplug's name for it, an array of it, and that as Java writes it.
ARRAYS = {
    "Boolean": ("Boolean", [True, *[False] * 7, True], ["true", *["false"] * 7, "true"]),
    "SByte": ("Int8", [-128, 127], None),
    "Byte": ("UInt8", [127, 0], None),  # Tahu 1.0.14 gives the elements of a UInt8Array a sign
    "Int16": ("Int16", [-32768, 1], None),
    "UInt16": ("UInt16", [65535, 1], None),
    "Int32": ("Int32", [-(2**31), 1], None),
    "UInt32": ("UInt32", [2**32 - 1, 1], None),
    "Int64": ("Int64", [-(2**63), 1], None),
    "UInt64": ("UInt64", [2**64 - 1, 1], None),
    "Float": ("Float", [69.8, 0.1], None),
    "Double": ("Double", [0.1 + 0.2, 1.5], None),
    "String": ("String", ["Größe 温度", "b"], None),
    "DateTime": ("DateTime", [_MOMENT], ["2026-10-12T08:31:04.123Z"]),
}
OTHERS = {
    "Guid": ("UUID", "72962b91-fa75-4ae6-8d28-b404dc7daf63"),
    "ByteString": ("Bytes", "0001feff"),
    "NaN": ("Double", "NaN"),
    "Infinity": ("Float", "Infinity"),
    "NullArray": ("Int32Array", None),
    "EmptyArray": ("Int32Array", []),
    "Matrix": ("String", "[[1,2,3],[4,5,6]]"),
}


class JavaTahu(JavaPartner):
    """The decoder."""

    def __init__(self, folder):
        super().__init__("tahu", folder)

    def wait_ready(self):
        self._reply(0)

    def decode(self, payload):
        return self.ask("decode", payload=base64.b64encode(payload).decode())


@pytest.fixture(scope="module")
def java(module_rig):
    return module_rig.add(JavaTahu(module_rig.new_folder("tahu")))


@pytest.fixture(scope="module")
def site(module_rig):
    plc = SimulatedPlc(module_rig)
    for name, (_, values, _) in ARRAYS.items():
        plc.server.call(plc.server.space.add(f"Arrays/{name}", variant(values, name)))
    site = EdgeSite(module_rig, module_rig.add(Tahu()), plc, broker=start_hivemq(module_rig), aliases=True)
    arrays = [{"node_id": f"ns=2;s=Arrays/{name}", "name": f"{name}s", "unit": "°C"} for name in ARRAYS]
    site.config["sources"] = [site.source("a", [*NODES, *arrays, *type_nodes([*ARRAYS, *OTHERS])])]
    site.start().wait_for_live()
    return site


def test_every_type_is_read_exactly(site, java):
    birth = {metric["name"]: metric for metric in java.decode(site.subscriber.on("spBv1.0/g/DBIRTH/n/a")[-1].raw)}
    expected = dict(OTHERS)
    for name, (datatype, values, texts) in ARRAYS.items():
        texts = texts or list(map(str, values))
        expected[name] = datatype, texts[0]
        expected[f"{name}s"] = f"{datatype}Array", texts
    expected["Byte"] = "UInt8", "255"
    assert {name: (birth[name]["type"], birth[name].get("value")) for name in expected} == expected
    assert birth["Floats"]["properties"]["engUnit"] == "°C"


def test_a_silent_broker_loses_nothing_and_every_message_is_read(site, java):
    since_us = now_us()
    site.uplink.silence()
    site.let_change()
    site.uplink.restore()
    site.audit(since_us).assert_complete()
    site.assert_conforms()
    metrics = [metric for message in site.subscriber.on("spBv1.0/#") for metric in java.decode(message.raw)]
    assert any(metric["historical"] and "name" not in metric and metric["alias"] for metric in metrics)
