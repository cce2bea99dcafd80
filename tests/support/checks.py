"""Assertions that the simulator's and node-opcua's tests share."""

import time

from tests.support.type_table import TYPES, UNSUPPORTED
from tests.support.waiting import wait_until

RECORD_KEYS = {
    "node_id",
    "namespace_index",
    "identifier",
    "value",
    "status_code",
    "status_good",
    "source_timestamp_ms",
    "server_timestamp_ms",
    "received_at_ms",
}


def listed(message, name):
    """A property such as `temp=BadSensorFailure,level=Bad` as a dict."""
    return dict(item.split("=") for item in message.properties.get(name, "").split(",") if item)


def assert_rises_by_one(numbers):
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def assert_recent(seconds_since_1970):
    assert time.time() - 600 < seconds_since_1970 < time.time() + 5


def assert_type_table(subscriber, topic):
    """A subscription may spread its first values over several messages."""
    values, unsupported = {}, {}

    def complete():
        for message in subscriber.on(topic):
            values.update(message.payload)
            unsupported.update(listed(message, "opcua.unsupported"))
        return values.keys() >= TYPES.keys()

    wait_until(complete, "every type")
    del values["ts_us"]
    # As text, because 1 == True and 1 == 1.0 in Python.
    assert {name: repr(value) for name, value in values.items()} == {name: repr(value) for name, value in TYPES.items()}
    assert unsupported == UNSUPPORTED
