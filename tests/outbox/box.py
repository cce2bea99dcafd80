"""A real outbox and the writers of its groups in a folder, with shorthand for both ends."""

import asyncio
import itertools
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from opcua2mqtt.config import BufferConfig, Group, ShardConfig, Stream, config_from_data
from opcua2mqtt.model import Batch, Checkpoint, Instant, Message, TagTable
from opcua2mqtt.outbox import Outbox
from opcua2mqtt.status import SourceStatus, Status
from opcua2mqtt.stream import Writers
from tests.support.waiting import TIMEOUT

PLC = {"endpoint": "opc.tcp://192.0.2.10:4840", "security_policy": "none", "security_mode": "none"}
_TEMPLATE = config_from_data({"sources": [{"id": "a", "config": PLC | {"nodes": ["i=1"]}}]}, Path(), {}).sources[0]


def stream(topic, broker="mqtt", format="grouped", **keys):
    return replace(Stream(broker, format, topic, 1, False, False, _TEMPLATE.groups[0].streams[0].attributes), **keys)


def group(*streams, id="", mode="subscribe"):
    return Group(id, mode, 1.0 if mode == "poll" else None, _TEMPLATE.groups[0].subscribe, (), streams)


def source(id, *groups, mode="subscribe"):
    """By default it has one stream, whose topic is its id."""
    return replace(_TEMPLATE, id=id, groups=groups or (group(stream(id), mode=mode),))


class Box:
    """The nth commit speaks for the time from n * 100 to n * 100 + 99. A group's name is `source` or `source/group`."""

    brokers = None

    def __init__(self, folder, sources=None, shard=None, **config):
        self.folder = folder
        self.sources = sources or [source("a"), source("b")]
        self.shard = shard or ShardConfig()
        self.config = {"offer_timeout": "1ms"} | config
        self._commits = itertools.count(1)
        self.open()

    @property
    def path(self):
        return self.folder / "outbox.db"

    def open(self):
        self.status = Status({each.id: SourceStatus(each.id, PLC["endpoint"]) for each in self.sources})
        self.outbox = Outbox(self.folder, BufferConfig(**self.config), self.status.outbox)
        self.writers = Writers(self.outbox, self.sources, self.shard, brokers=self.brokers)
        self.groups = {}
        for each in self.sources:
            status = self.status.sources[each.id]
            for one in each.groups:
                writer = self.writers.open(each, one, status, status.add_group(one.id, one.mode))
                self.groups[f"{each.id}/{one.id}".rstrip("/")] = writer

    def reopen(self):
        self.outbox.close()
        self.open()

    def kill(self):
        """Leaves the files as a killed process would."""
        witness = self.folder / "outbox.witness"
        witness.with_suffix(".kept").hardlink_to(witness)  # a copy would be known for one
        files = {path: path.read_bytes() for path in self.folder.iterdir() if path.suffix != ".kept"}
        self.outbox.close()
        witness.with_suffix(".kept").replace(witness)
        for path, content in files.items():
            path.write_bytes(content)

    def cursor(self, name="a"):
        return self.groups[name].streams[0].cursor

    def position(self, name="a"):
        """The number of the last commit whose checkpoint the group has."""
        checkpoint = self.groups[name].checkpoint
        return checkpoint and checkpoint.lag_us

    async def put(self, *payloads, source="a", topic=None, origin="live", attributes=None, **settings):
        """Commits ready-made messages of 3 values each. A payload is bytes, or a size. Returns the commit's number."""
        bodies = [os.urandom(payload) if isinstance(payload, int) else payload for payload in payloads]
        shared = {"opcua.source": source}
        topics = topic if isinstance(topic, list) else [topic] * len(bodies)
        for each in self.groups[source].streams:
            each.config = replace(each.config, **{"qos": 1, "retain": False} | settings)
            messages = [
                Message(its_topic or each.config.topic, body, shared, attributes or {}, 3)
                for its_topic, body in zip(topics, bodies, strict=True)
            ]
            each.encode = lambda *_, messages=messages: messages
        return await self.commit(source, TagTable(), Batch([], [], [], [], origin=origin))

    async def commit(self, name, tags, *batches):
        number = next(self._commits)
        for batch in batches:
            batch.received_us = number * 100 + 99
        since = Instant(0, number * 100)
        await self.groups[name].commit(tags, batches, since, Checkpoint(Instant.now(), lag_us=number))
        return number

    def take(self, most=10**9, broker="mqtt"):
        """The next messages, as a broker accepts them. Those on denied topics stay."""
        backlog = self.outbox.backlog(broker)
        taken = []
        passed_over = []
        while len(taken) < most and backlog.has_unread:
            for message in backlog.take(min(most - len(taken), 500)):
                if message.topic in backlog.denied:
                    passed_over.append(message)
                else:
                    backlog.lend(message)
                    backlog.settle(message, accepted=True)
                    taken.append(message)
        for message in passed_over:
            backlog.go_back_to(message.queue, message.id)
        return taken

    def deny(self, *topics):
        self.outbox.backlog("mqtt").denied.update(topics)

    def allow_all(self):
        self.outbox.backlog("mqtt").denied.clear()

    @property
    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.folder.glob("outbox.db*"))


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


async def is_waiting(task):
    await asyncio.wait([task], timeout=0.02)
    return not task.done()


def attribute(messages, name):
    return [message.attributes.get(f"opcua.{name}") for message in messages]


def payloads(messages):
    return [message.payload for message in messages]


def spans(messages):
    return [tuple(map(int, gap.split("-"))) for gap in attribute(messages, "gap") if gap]


def of(source, messages):
    return [message for message in messages if message.source == source]


def run_until_killed(work):
    """Runs a coroutine function in a child process. Returns whether it ended by `die`."""

    def run():
        with ThreadPoolExecutor() as pool:  # this thread may already have an event loop
            pool.submit(asyncio.run, work()).result()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join(TIMEOUT)
    child.kill()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def die():
    os.kill(os.getpid(), signal.SIGKILL)
