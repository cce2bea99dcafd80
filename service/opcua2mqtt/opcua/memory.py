"""What is remembered of a session, so that a later connection or process can take it up or close it."""

import hashlib
import struct
from typing import Any

import orjson

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.model import BrowsePath, Deadband, NodeSpec, Tag
from opcua2mqtt.opcua.monitored import Item, Monitored, Timing, Wish
from opcua2mqtt.opcua.session.connect import Link, Ticket
from opcua2mqtt.opcua.session.identity import TokenPolicy
from opcua2mqtt.opcua.sink import Sink
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader

_FORMAT = 1


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def peer_digest(link: Link) -> str:
    """Who talks to whom. A stored token is shown to nobody else."""
    config = link.config
    certificates = [pair.der for pair in (link.client, link.user) if pair]
    security = config.security_policy, config.security_mode
    return _digest(config.endpoint, security, config.auth.kind, config.auth.username, certificates)


def plan_digest(config: SourceConfig) -> str:
    settings = config.subscribe
    timing = settings.publishing_interval, settings.sampling_interval, settings.queue_size
    return _digest(config.mode, timing, config.reconnect.resume_window, config.nodes)


class Memory:
    """`monitored` is set only while the server's items are known exactly, since a wrong handle misnames a value."""

    def __init__(self, sink: Sink) -> None:
        self.peer: str | None = None
        self.ticket: Ticket | None = None
        self.server_started: str | None = None
        self.monitored: Monitored | None = None
        self._sink = sink
        self._saved_plan: str | None = None

    @property
    def progress(self) -> object:
        """Changes with each message or keep-alive that is taken in."""
        return self._sink.marks.get("sequences"), self._sink.marks.get("complete_us")

    def load(self) -> None:
        """A record that cannot be used costs only the resuming, and the gap says so."""
        try:
            record = orjson.loads(self._sink.load_session() or b"")
            if record["format"] != _FORMAT:
                return
            token, nonce, policy, timeout = record["ticket"]
            self.ticket = Ticket(bytes.fromhex(token), bytes.fromhex(nonce), TokenPolicy(*policy), timeout)
            self.peer, self.server_started = record["peer"], record["server_started"]
            if record["monitored"] and self._sink.marks.get("items_settled") == self._seal(record["monitored"]["id"]):
                self.monitored = _monitored_from(record["monitored"])
                self._saved_plan = self.monitored.plan
        except (ValueError, LookupError, TypeError, struct.error):
            self.ticket = self.monitored = None

    async def save(self) -> None:
        ticket, monitored = self.ticket, self.monitored
        if ticket is None:
            return await self._sink.save_session(None)
        record = {
            "format": _FORMAT,
            "peer": self.peer,
            "ticket": [ticket.token.hex(), ticket.nonce.hex(), list(ticket.policy), ticket.timeout],
            "server_started": self.server_started,
            "monitored": monitored and _monitored_to(monitored),
        }
        self._saved_plan = monitored.plan if monitored else None
        return await self._sink.save_session(orjson.dumps(record, default=list))

    async def forget(self) -> None:
        self.ticket = self.monitored = None
        await self.save()

    async def begin_change(self) -> None:
        """If the link or the process ends now, nobody knows which items the server has."""
        self.monitored = None
        if not self._sink.mark({"items_settled": None}):
            self._saved_plan = None
            await self._sink.save_session(None)  # a file can be removed even from a full disk

    async def end_change(self, monitored: Monitored, differs: bool) -> None:
        self.monitored = monitored
        if differs or monitored.plan != self._saved_plan:
            await self.save()
        self._sink.mark({"items_settled": self._seal(monitored.id)})

    def _seal(self, monitored_id: str) -> str:
        """Holds for one stream only, since a power cut may have undone a `begin_change`."""
        return f"{monitored_id}/{self._sink.stream}"


def _monitored_to(monitored: Monitored) -> dict[str, Any]:
    table = monitored.tags
    wishes = {wish: number for number, wish in enumerate({item.wish for item in monitored.items.values()})}
    return {
        "id": monitored.id,
        "plan": monitored.plan,
        "subscriptions": list(monitored.subscriptions.items()),
        "names": table.names,
        "nodes": [tag.node_id and encode.node_id(tag.node_id).hex() for tag in table.tags],
        "retired": list(table.retired),
        "wishes": list(wishes),
        "items": [(handle, *item[:3], wishes[item.wish]) for handle, item in monitored.items.items()],
        "bands": list(monitored.bands.items()),
        "revised": monitored.revised,
    }


def _monitored_from(stored: dict[str, Any]) -> Monitored:
    monitored = Monitored(stored["plan"], stored["id"], bands=dict(stored["bands"]), revised=stored["revised"])
    monitored.subscriptions = {number: Timing(*timing) for number, timing in stored["subscriptions"]}
    unknown = NodeSpec("", BrowsePath(()))  # until the nodes have been resolved again
    for name, node in zip(stored["names"], stored["nodes"], strict=True):
        monitored.tags.add(Tag(name, node and Reader(bytes.fromhex(node)).node_id(), unknown))
    monitored.tags.retired = set(stored["retired"])
    wishes = [Wish(sampling, queue, band and Deadband(*band)) for sampling, queue, band in stored["wishes"]]
    monitored.items = {
        handle: Item(subscription_id, item_id, queue_size, wishes[wish])
        for handle, subscription_id, item_id, queue_size, wish in stored["items"]
    }
    return monitored
