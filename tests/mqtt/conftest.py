import asyncio
import json
import time

import pytest

from opcua2mqtt.backoff import Backoff
from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt import denials, hang_ups, publisher, status_topics
from opcua2mqtt.outbox import outbox
from opcua2mqtt.status import BrokerStatus
from tests.outbox.box import Box
from tests.support.waiting import TIMEOUT


class Uplink(Box):
    """A real outbox and publisher in the test's event loop."""

    def __init__(self, folder, sources=None, **config):
        super().__init__(folder, sources, **config)
        self.broker = BrokerStatus(client_id="bridge")
        self.status.brokers["mqtt"] = self.broker
        self.tasks = []

    def connect(self, url, **config):
        self.publisher = publisher.Publisher(
            MqttConfig(url=url, **config), self.outbox.backlog("mqtt"), self.broker, self.status.sources
        )
        self.tasks = [asyncio.create_task(self.publisher.run()), asyncio.create_task(self.outbox.maintain())]

    async def send(self, values, **terms):
        await self.put(json.dumps(values | {"ts_us": 1}).encode(), **terms)

    async def until(self, condition):
        async with asyncio.timeout(TIMEOUT):
            while not (result := condition()):
                for task in self.tasks:
                    assert not task.done(), task.result()
                await asyncio.sleep(0.01)
        return result

    async def drained(self):
        await self.until(lambda: not len(self.outbox))

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        self.tasks = []


@pytest.fixture
def advance(monkeypatch):
    """Stops the monotonic clock, and moves it on by the seconds given."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def advance(seconds):
        now[0] += seconds

    return advance


@pytest.fixture
async def uplink(tmp_path, monkeypatch):
    for module in (denials, hang_ups, publisher, status_topics):
        monkeypatch.setattr(module, "Backoff", lambda least, most: Backoff(least / 20, most / 20))
    monkeypatch.setattr(outbox, "_TICK", 0.05)
    (tmp_path / "state").mkdir()
    uplink = Uplink(tmp_path / "state")
    yield uplink
    await uplink.stop()
    uplink.outbox.close()
