"""`serve_http` in a thread of its own, over a Status that the test fills in."""

import asyncio
import http.client
import json
import socket
import threading
from contextlib import AsyncExitStack

from opcua2mqtt.config import HttpConfig
from opcua2mqtt.model import EPOCH_TICKS, Batch, BrowsePath, NodeId, NodeSpec, Tag, now_us
from opcua2mqtt.status import BrokerStatus, SourceStatus, Status, StreamStatus
from opcua2mqtt.web import serve_http
from tests.support.ports import free_port

BAD_NO_MATCH = 0x806F_0000
BAD_SENSOR_FAILURE = 0x808C_0000
UNCERTAIN_LAST_USABLE_VALUE = 0x4090_0000


class Site:
    def __init__(self, host="127.0.0.1", token=None):
        self.port = free_port()
        self.status = Status(brokers={"mqtt": BrokerStatus()})
        self._config = HttpConfig(listen=f"{host}:{self.port}", token=token)
        self._serving = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def change_token(self, token):
        self.stop()
        self._config = HttpConfig(listen=self._config.listen, token=token)
        self.start()

    def call(self, function, *arguments):
        """Runs it between two steps of the server, as the bridge's parts run. A TagTable is not made for threads."""

        async def called():
            function(*arguments)

        self._run(called())

    def start(self):
        self._run(self._serving.enter_async_context(serve_http(self._config, self.status)))

    def stop(self):
        self._run(self._serving.aclose())

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path):
        return json.loads(self.get(path).text)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)


def add_source(status, source_id, values=None, statuses=None, unsupported=None):
    """A streaming source. With values, it has the unnamed group."""
    source = SourceStatus(source_id, "opc.tcp://192.0.2.10:4840", state="streaming")
    if values is not None:
        add_group(source, "", values, statuses, unsupported)
    status.sources[source_id] = source
    return source


def add_group(source, group_id, values, statuses=None, unsupported=None, mode="subscribe"):
    """A streaming group with one stream, whose tags have these values. All three are by tag name."""
    group = source.add_group(group_id, mode)
    group.streaming = True
    group.streams = [StreamStatus("mqtt", "grouped", f"opcua/{source.id}/{group_id}".rstrip("/"))]
    for name in values:
        add_tag(group, name)
    receive(group, values, statuses, unsupported)
    return group


def add_tag(group, name, node_id=None, configured=None):
    node_id = node_id or NodeId(2, name)
    return group.tags.add(Tag(name, node_id, NodeSpec(name, configured or node_id)))


def add_unfound_tag(group, name, path, reason=None):
    """With a reason it was refused, and with none it has not been looked up yet."""
    spec = NodeSpec(name, BrowsePath(tuple(path.strip("/").split("/"))))
    group.tags.add(Tag(name, None, spec, BAD_NO_MATCH if reason else 0))
    if reason:
        group.refused[name] = "BadNoMatch"
        group.reasons[name] = reason


def receive(group, values, statuses=None, unsupported=None):
    handles = {name: handle for handle, name in enumerate(group.tags.names)}
    positions = {name: position for position, name in enumerate(values)}
    marks = [{positions[name]: mark for name, mark in (column or {}).items()} for column in (statuses, unsupported)]
    now = now_us()
    ticks = [EPOCH_TICKS + 10 * now] * len(values)
    group.tags.remember(Batch([handles[name] for name in values], list(values.values()), ticks, ticks, *marks, now))
