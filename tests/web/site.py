"""`serve_http` in a thread of its own, over a Status that the test fills in."""

import asyncio
import http.client
import json
import socket
import threading
from contextlib import AsyncExitStack

from opcua2mqtt.config import HttpConfig
from opcua2mqtt.model import Batch, NodeId, NodeSpec, Tag, now_us
from opcua2mqtt.status import SourceStatus, Status
from opcua2mqtt.web import serve_http
from tests.support.ports import free_port

BAD_SENSOR_FAILURE = 0x808C_0000
UNCERTAIN_LAST_USABLE_VALUE = 0x4090_0000


class Site:
    def __init__(self, host="127.0.0.1", token=None):
        self.port = free_port()
        self.status = Status()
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


def add_source(status, source_id, values, statuses=None, unsupported=None):
    """A streaming source whose tags have these values. All three are by tag name."""
    source = SourceStatus(source_id, "opc.tcp://192.0.2.10:4840", "subscribe", state="streaming")
    handles = {name: add_tag(source, name) for name in values}
    no_times = [0] * len(values)
    marks = [{handles[name]: mark for name, mark in (column or {}).items()} for column in (statuses, unsupported)]
    source.tags.remember(Batch(range(len(values)), list(values.values()), no_times, no_times, *marks, now_us()))
    status.sources[source_id] = source
    return source


def add_tag(source, name):
    node_id = NodeId(2, name)
    return source.tags.add(Tag(name, node_id, NodeSpec(name, node_id)))
