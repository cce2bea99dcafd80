"""What is remembered of a session, so that a later connection or process can take it up or close it.

A wrong handle would misname a value. So a group's subscriptions are taken up only if its items are known exactly: the
outbox must confirm the session file, and that confirmation is withdrawn before any item is changed.
"""

import struct
from collections.abc import Iterable

from opcua2mqtt.config import Group
from opcua2mqtt.opcua.pacing import aside
from opcua2mqtt.opcua.resume import session_file
from opcua2mqtt.opcua.resume.digests import plan_digest
from opcua2mqtt.opcua.resume.session_file import StoredSession
from opcua2mqtt.opcua.session.connect import Ticket
from opcua2mqtt.opcua.sink import Sink, SourceStore
from opcua2mqtt.opcua.subscription.monitored import Monitored

_MAX_FRUITLESS = 4


class Memory:
    """One source's session, and the subscriptions that its groups have in it."""

    def __init__(self, store: SourceStore, resume_window: float) -> None:
        self.resume_window = resume_window
        self.peer = ""
        self.ticket: Ticket | None = None
        self.server_started: str | None = None
        self.groups: dict[str, GroupMemory] = {}
        self.abandoned: set[int] = set()  # subscriptions that the session may still hold, and no group wants
        self._store = store
        self._saved: int | None = None  # the hash of what the file holds

    def load(self, groups: Iterable[tuple[Group, Sink]]) -> None:
        """A file that cannot be used costs only the resuming, and the gap says so."""
        configured = {group.id: (group, sink) for group, sink in groups}
        unnamed = configured[""][0] if "" in configured else None
        try:
            session, stored = session_file.load(self._store.load_session() or b"", unnamed, self.resume_window)
        except (ValueError, LookupError, TypeError, struct.error):
            return
        self.peer, self.ticket, self.server_started, abandoned = session
        self.abandoned = set(abandoned)
        for group_id, monitored in stored.items():
            if group_id in configured:
                self.groups[group_id] = GroupMemory(self, configured[group_id][1], monitored)
            else:
                self.abandoned.update(monitored.subscriptions)

    def of(self, group: Group, sink: Sink) -> "GroupMemory":
        """What the group can go on with, or else a new start for it."""
        if group.id not in self.groups:
            self.groups[group.id] = GroupMemory(self, sink, Monitored(plan=""))
        return self.groups[group.id]

    def keep_resumable(self, groups: Iterable[Group]) -> None:
        """Abandons every group's subscriptions that are not exactly those that this configuration would make."""
        configured = {group.id: group for group in groups}
        for group_id, remembered in list(self.groups.items()):
            if not (self.resume_window and group_id in configured and remembered.is_resumable(configured[group_id])):
                self.abandon(group_id)

    def abandon(self, group_id: str) -> None:
        if remembered := self.groups.pop(group_id, None):
            self.abandoned.update(remembered.monitored.subscriptions)
            remembered.withdraw()

    def begin_session(self, ticket: Ticket | None, server_started: str | None) -> dict[str, "GroupMemory"]:
        """The new session holds no subscription. Returns the groups of the old one, in case they can be moved."""
        groups = self.groups
        self.ticket = ticket
        self.server_started = server_started
        self.groups = {}
        self.abandoned = set()
        return groups

    def move_to(self, peer: str) -> None:
        """The session has been activated on another server, with its subscriptions."""
        self.peer = peer
        self.server_started = None
        for group in self.groups.values():
            group.note_other_server()

    async def forget(self) -> None:
        self.begin_session(None, None)
        await self.save()

    async def save(self) -> None:
        if self.ticket is None:
            return await self.remove_file()
        groups = {group_id: each.dumped for group_id, each in self.groups.items() if each.dumped and not each.changing}
        changing = (each.monitored for group_id, each in self.groups.items() if group_id not in groups)
        abandoned = self.abandoned.union(*(monitored.subscriptions for monitored in changing))
        content = session_file.dump(
            StoredSession(self.peer, self.ticket, self.server_started, sorted(abandoned)), groups
        )
        if hash(content) != self._saved:
            self._saved = hash(content)
            await self._store.save_session(content)
        return None

    async def remove_file(self) -> None:
        self._saved = None
        await self._store.save_session(None)


class GroupMemory:
    """One group's part of the memory."""

    def __init__(self, memory: Memory, sink: Sink, monitored: Monitored) -> None:
        self.monitored = monitored
        self.changing = False
        self.dumped = session_file.dump_group(monitored) if monitored.subscriptions else None
        self._memory = memory
        self._sink = sink
        self._planned: Group | None = None
        self._dumped_for: object = None

    def is_resumable(self, group: Group) -> bool:
        monitored = self.monitored
        confirmed = self._sink.items.confirmed_id == monitored.id and not self.changing
        if not confirmed or monitored.fruitless_resumptions >= _MAX_FRUITLESS:
            return False
        return group is self._planned or monitored.plan == plan_digest(group, self._memory.resume_window)

    def note_other_server(self) -> None:
        """Its clock is another, so the time of a message can no longer show that it is a repeat."""
        self.monitored.fruitless_resumptions += 1
        self.monitored.transferred = False
        if checkpoint := self._sink.checkpoint:
            positions = tuple(position._replace(publish_ticks=0) for position in checkpoint.positions)
            self._sink.note_checkpoint(checkpoint._replace(positions=positions))

    def withdraw(self) -> bool:
        """Returns whether the disk took it."""
        return self._sink.note_items(self._sink.items._replace(confirmed_id=None))

    async def begin_change(self) -> None:
        """If the link or the process ends now, nobody knows which items the server has."""
        self.changing = True
        if not self.withdraw():
            await self._memory.remove_file()  # that works even on a full disk

    async def end_change(self, group: Group, *, tags_differ: bool) -> None:
        """The items are now as this configuration has them."""
        monitored = self.monitored
        size = len(monitored.tags.tags)
        if group is not self._planned:
            monitored.plan = await aside(size, lambda: plan_digest(group, self._memory.resume_window))
            self._planned = group
        items = await aside(size, lambda: _items_digest(monitored))
        state = monitored.plan, dict(monitored.subscriptions), items
        if tags_differ or state != self._dumped_for:
            self.dumped = await aside(size, lambda: session_file.dump_group(monitored))
            self._dumped_for = state
        self.changing = False
        await self._memory.save()
        if self._sink.items.confirmed_id != monitored.id:
            self._sink.note_items(self._sink.items._replace(confirmed_id=monitored.id))


def _items_digest(monitored: Monitored) -> int:
    return hash(tuple(hash(pair) for pair in monitored.items.items()))
