"""A source's servers: the choice among them, kept across restarts and shown in the status."""

import asyncio
from contextlib import suppress

import orjson
import structlog

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import AuthFailed, BridgeError
from opcua2mqtt.opcua.redundancy.choice import ServerChoice
from opcua2mqtt.opcua.redundancy.health import Health
from opcua2mqtt.opcua.redundancy.mirror import Identity
from opcua2mqtt.opcua.redundancy.server import Server
from opcua2mqtt.opcua.resume.digests import peer_digest
from opcua2mqtt.opcua.retry import Attempts, Retry
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.sink import SourceStore
from opcua2mqtt.status import ServerStatus, SourceStatus

log = structlog.get_logger()


class Servers:
    """Passes the outcome of each attempt on to the choice, and stores and shows what follows from it."""

    def __init__(self, config: SourceConfig, store: SourceStore, status: SourceStatus) -> None:
        self.is_redundant = bool(config.backup_endpoints)
        self._store = store
        self._status = status
        self._forgiven = asyncio.Event()
        record = store.load_attempts()
        of_set, in_use, self.identity = _load_set(record)  # the identity is that of the server in use
        attempts = {config.endpoint: Attempts.load(record)} | of_set
        servers = {
            each.endpoint: Server(
                each, Retry(config.reconnect, attempts.get(each.endpoint, Attempts())), CallSizes(status.id)
            )
            for each in config.servers
        }
        self.choice = ServerChoice(list(servers.values()), servers.get(in_use) if self.is_redundant else None)
        self._show()

    @property
    def trouble(self) -> str:
        """Why no server is being read."""
        servers = self.choice.servers
        if not self.is_redundant:
            return servers[0].failure or ""
        return "; ".join(f"{server.endpoint}: {server.condition}" for server in servers if server.condition)

    async def next_rested(self) -> Server | None:
        """The one to connect to, once its rest is over. None if all have refused us for good."""
        while (server := self.choice.next_server()) and (rest := self.choice.rest_of(server)):
            self._forgiven.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await self._forgiven.wait()
        return server

    def forgive(self) -> None:
        """A server that has refused us need not wait for the end of another's rest, which may be a day away."""
        self.choice.forgive()
        self._forgiven.set()

    async def take_turn(self, server: Server) -> str:
        """Waits until it may be contacted, and counts that as done. Returns its `peer_digest`, or raises PkiError."""
        await asyncio.sleep(self.choice.wait_for(server))
        self.choice.note_attempt(server)
        self._save()
        server.peer = peer_digest(server.config)
        return server.peer

    def note_failure(self, server: Server, failure: BridgeError, streamed: float = 0) -> None:
        is_news = str(failure) != server.condition
        self.choice.note_failure(server, failure, streamed)
        if isinstance(failure, AuthFailed):
            self._save()
            if self.is_redundant and is_news:
                log.error("server.refused", source=self._status.id, endpoint=server.endpoint, reason=str(failure))
        self._show()

    def note_login(self, server: Server, peer: str) -> None:
        server.retry.accepted(peer)
        self._save()

    def note_health(self, server: Server, health: Health) -> None:
        self.choice.note_health(server, health)
        self._show()

    def begin_reading(self, server: Server, identity: Identity) -> None:
        left = self.choice.in_use
        self.choice.begin_reading(server)
        self.identity = identity
        self._save()
        self._show()
        if left not in (None, server):
            log.warning("server.changed", source=self._status.id, endpoint=server.endpoint, reason=self.choice.reason)

    def _save(self) -> None:
        choice = self.choice
        if not self.is_redundant:
            return self._store.save_attempts(choice.servers[0].retry.attempts.dump())
        record = {
            "attempts": {server.endpoint: server.retry.attempts for server in choice.servers},
            "in_use": choice.in_use.endpoint if choice.in_use else "",
            "identity": list(self.identity),
        }
        return self._store.save_attempts(orjson.dumps(record))

    def _show(self) -> None:
        if not self.is_redundant:
            return
        choice = self.choice
        status = self._status
        shown = [
            ServerStatus(each.endpoint, each is choice.in_use, each.health and each.health.stated_level, each.condition)
            for each in choice.servers
        ]
        if shown != status.servers:
            status.servers = shown
            status.endpoint = (choice.in_use or choice.servers[0]).endpoint
            status.server_reason = choice.reason
            status.server_changes = choice.changes
            status.changed()


def _load_set(record: bytes | None) -> tuple[dict[str, Attempts], str, Identity]:
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        stored = orjson.loads(record or b"")
        attempts = {endpoint: Attempts(**each) for endpoint, each in stored["attempts"].items()}
        return attempts, stored["in_use"], Identity(*stored["identity"])
    return {}, "", Identity()
