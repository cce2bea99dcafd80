import asyncio
import os
import time

import pytest

from opcua2mqtt.app import reload
from opcua2mqtt.config.broker_topics import BrokerTopics
from opcua2mqtt.status import Status
from tests.config.helpers import PLAIN, document
from tests.support.waiting import TIMEOUT

LOGIN = f"{PLAIN}, auth: {{kind: username, username: reader, password: '${{file:secret}}'}}"


class Passwords(asyncio.Queue):
    """In place of the running sources."""

    def __init__(self):
        super().__init__()
        self.broker_topics = BrokerTopics()

    async def apply(self, sources, retry_failed):
        self.put_nowait(sources[0].config.auth.password.get_secret_value())


@pytest.fixture
def secret(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "_LOOK_EVERY", 0.01)
    monkeypatch.setattr(reload, "_SETTLE", 0.01)
    monkeypatch.setattr(reload, "configure_logs", lambda *_: None)
    (tmp_path / "bridge.yaml").write_text(document(LOGIN))
    (tmp_path / "secret").write_text("first\n")
    return tmp_path / "secret"


async def test_an_emptied_secret_waits_for_its_content_or_for_sighup(secret):
    status, applied = Status(), Passwords()
    reloader = reload.Reloader(secret.with_name("bridge.yaml"), status)

    async def empty_it():
        secret.write_text("")
        while not status.config_error:
            await asyncio.sleep(0.01)
        assert f"{secret}: has become empty" in status.config_error

    async with asyncio.timeout(TIMEOUT), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(reloader.run(applied))
        await empty_it()
        secret.write_text("second\n")
        assert await applied.get() == "second"
        await empty_it()
        reloader.ask()
        assert await applied.get() == ""
        running.cancel()


async def test_an_edit_that_is_rejected_leaves_the_logging_alone(secret, monkeypatch):
    levels = []
    monkeypatch.setattr(reload, "configure_logs", lambda level, _style: levels.append(level))
    path = secret.with_name("bridge.yaml")
    status = Status()
    reloader = reload.Reloader(path, status)
    secret.write_text("")
    path.write_text(path.read_text() + "\nlog: {level: debug}\n")
    async with asyncio.timeout(TIMEOUT), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(reloader.run(Passwords()))
        while not status.config_error:
            await asyncio.sleep(0.01)
        running.cancel()
    assert "has become empty" in status.config_error
    assert levels == ["info"]


async def test_an_edit_during_the_first_reading_is_not_missed(secret, monkeypatch):
    def edit_once(config):
        if secret.read_text() != "second":
            secret.write_text("second")
            os.utime(secret, ns=(time.time_ns(),) * 2)  # the file system's own clock is coarse
        return [], []

    monkeypatch.setattr(reload, "check_files", edit_once)
    reloader, applied = reload.Reloader(secret.with_name("bridge.yaml"), Status()), Passwords()
    async with asyncio.timeout(TIMEOUT), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(reloader.run(applied))
        assert await applied.get() == "second"
        running.cancel()
