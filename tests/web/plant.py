"""The status of a small plant, for the page to show."""

from opcua2mqtt.status import BrokerStatus, StreamStatus
from tests.web.site import UNCERTAIN_LAST_USABLE_VALUE, add_group, add_source, add_unfound_tag

CYLINDER = "Line4/DataBlocksGlobal/DB_Press/Cylinder_Left"


def add_plant(status):
    """Two sources, three groups and two brokers, all well."""
    status.brokers["mqtt"] = BrokerStatus("mqtt", "mqtt://broker.example:1883", "line4", "connected")
    status.brokers["cloud"] = BrokerStatus("brokers.cloud", "mqtts://cloud.example:8883", "line4", "connected")
    status.outbox.disk_bytes = 696 * 1024
    status.outbox.max_bytes = 1024**3
    press = add_source(status, "press")
    fast = add_group(press, "fast", {"Press/Temp": 69.46, "Press/Force": 412.5, "Press/Product": "Hinge"})
    fast.streams.append(StreamStatus("cloud", "record", "acme/stamping/press/{name}"))
    add_group(press, "energy", {"Meter/Energy": 18234.7}, mode="poll")
    oven = add_source(status, "oven", {"Oven/Zones": [182.6, 222.6, 162.6], "Oven/DoorOpen": False})
    oven.endpoint = "opc.tcp://192.0.2.11:4840"


def add_troubles(status):
    """Adds to the plant all that is long or wrong."""
    press = status.sources["press"]
    values = {
        f"{CYLINDER}/ActualTemperature": -1.2345678901234566e-7,
        f"{CYLINDER}/SetpointTemperature": 70.5,
        "Recipe": "A    B" + "x" * 500,
    }
    group = add_group(press, "cylinders", values, {f"{CYLINDER}/SetpointTemperature": UNCERTAIN_LAST_USABLE_VALUE})
    add_unfound_tag(group, "level", "/Objects/Tank/Levle", "/Objects/Tank has no Levle")
    group.streams[0].topic = "a/very/long/topic" * 8
    group.streams[0].dropping = "the outbox has no room"
    group.streams[0].dropped_messages = 95
    press.groups["energy"].streaming = False
    press.groups["energy"].reason = "BadTooManyOperations"
    press.group_changed()
    status.sources["oven"].enter("connecting", "cannot connect to opc.tcp://192.0.2.11:4840: connection refused")
    status.outbox.disk_error = "disk I/O error"
    status.brokers["mqtt"].will = "none"
    status.brokers["mqtt"].will_refusal = "Not authorized"
    status.brokers["cloud"].state = "connecting"
    status.brokers["cloud"].reason = "timed out"
    press.groups["fast"].streams[1].waiting = 1200
    status.outbox.messages = 1200
    mistakes = (f"tags.csv, line {n}: sources[0].config.nodes[{n}]: expected a node id" for n in range(150))
    status.config_error = "\n".join(mistakes)
