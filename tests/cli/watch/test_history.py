"""History is watched as a stream of its own."""

from pathlib import Path

from opcua2mqtt.cli.watch.delivery import parse_delivery
from opcua2mqtt.cli.watch.streams import Matcher, watched_streams
from opcua2mqtt.config import config_from_data
from tests.support.bridge import source


def test_history_is_told_from_live_values():
    plc = source("plc", "opc.tcp://192.0.2.10:4840", publish={"topic": "a"}, subscribe={"backfill": "1h"})
    matcher = Matcher(watched_streams(config_from_data({"sources": [plc]}, Path(), {})))

    def label(topic):
        properties = {"opcua.source": "plc", "opcua.stream": topic, "opcua.seq": "1"}
        return matcher.find(parse_delivery(b'{"Counter": 1, "ts_us": 1}', properties.items()), topic).label

    assert (label("a"), label("a/history")) == ("plc", "plc history")
