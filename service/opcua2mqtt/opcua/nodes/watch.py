"""Keeps a source's tags in step with its configuration and with the server, and reports on them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from opcua2mqtt.codes import status_name
from opcua2mqtt.config import Source
from opcua2mqtt.model import NodeSpec, Subtree, Tag
from opcua2mqtt.opcua.nodes.refusals import MISSING
from opcua2mqtt.opcua.nodes.resolve import Resolver
from opcua2mqtt.opcua.session.browsing import TOO_MANY
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.structures import Catalog
from opcua2mqtt.status import SourceStatus

log = structlog.get_logger()

_FIRST_RETRY, LONGEST_RETRY = 1.0, 20.0
# A PLC that has just started, or whose subtree has just changed, may still be adding variables.
_FIRST_BROWSE_AGAIN, _LONGEST_BROWSE_AGAIN = 5.0, 600.0
_MAX_WARNINGS = 1000
_MAX_NAMES_LOGGED = 20


class _BrowseSchedule:
    """When to browse the subtrees again: ever more rarely while they stay the same."""

    def __init__(self) -> None:
        self.at = 0.0
        self._pause = 0.0

    def browsed(self, seconds: float, *, changed: bool) -> None:
        self._pause = _FIRST_BROWSE_AGAIN if changed or not self._pause else min(self._pause * 3, _LONGEST_BROWSE_AGAIN)
        self.at = time.monotonic() + max(self._pause, 10 * seconds)  # a large tree must not keep the PLC busy


class Nodes:
    """Outlives a session, so that it can tell what has changed and says nothing twice."""

    def __init__(self, source: Source, status: SourceStatus) -> None:
        self.source = source
        self._status = status
        self._wake = asyncio.Event()
        self._edited = False
        self._lost: set[NodeSpec] = set()
        self._working: set[str] | None = None
        self._reasons: dict[str, str] = {}
        self._closed: list[str] = []

    def edit(self, source: Source) -> None:
        self.source, self._edited = source, True
        self._wake.set()

    async def follow(self, session: Session, catalog: Catalog, apply: Callable[[list[Tag]], Awaitable[None]]) -> None:
        """Gives `apply` the tags now, and again after an edit or when there is reason to look once more."""
        resolver, retry, schedule = Resolver(session), _FIRST_RETRY, _BrowseSchedule()
        while True:
            source, again, self._edited = self.source, set(self._lost), False
            subtrees = [spec for spec in source.config.nodes if isinstance(spec.target, Subtree)]
            started = time.monotonic()
            if due := started >= schedule.at:
                again.update(subtrees)
            tags = await resolver.resolve(source.config.nodes, in_topic="{name}" in source.publish.topic, again=again)
            if due or resolver.changed:
                schedule.browsed(time.monotonic() - started, changed=resolver.changed)
            self._note_findings(resolver)
            catalog.variables = [tag.node_id for tag in tags if tag.node_id]
            await apply(tags)
            del tags
            refusing = bool(self._status.refused)
            await self._wait(retry, schedule.at if subtrees else None)
            retry = min(retry * 2, LONGEST_RETRY) if refusing else _FIRST_RETRY

    def _note_findings(self, resolver: Resolver) -> None:
        if resolver.closed and resolver.closed != self._closed:
            branches = resolver.closed[:_MAX_NAMES_LOGGED]
            log.warning("nodes.not_browsable", source=self._status.id, count=len(resolver.closed), branches=branches)
        self._reasons, self._closed = resolver.reasons, resolver.closed

    async def _wait(self, retry: float, browse_at: float | None) -> None:
        retry_at = time.monotonic() + retry
        while not self._edited:
            times = [at for at in (retry_at if self._status.refused else None, browse_at) if at is not None]
            if times and min(times) <= time.monotonic():
                return
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(times) - time.monotonic() if times else None):
                    await self._wake.wait()

    def report(self, refused: dict[int, int]) -> None:
        """Takes the status of each handle that gives no values."""
        table = self._status.tags
        # A subtree that is too large waits for the next regular browse, which spares the PLC.
        self._lost = {
            table.tags[handle].spec
            for handle, code in refused.items()
            if code in MISSING or (table.tags[handle].node_id is None and code != TOO_MANY)
        }
        refusals_differ = self._report_refused(refused)
        working_differ = self._report_working({table.names[h] for h in table.handles() if h not in refused})
        if refusals_differ or working_differ:
            self._status.changed()
            self._wake.set()

    def _report_refused(self, refused: dict[int, int]) -> bool:
        status, tags = self._status, self._status.tags.tags
        before, status.refused = status.refused, {tags[h].name: status_name(code) for h, code in refused.items()}
        news = [
            tags[handle] for handle in refused if before.get(tags[handle].name) != status.refused[tags[handle].name]
        ]
        for tag in news[:_MAX_WARNINGS]:
            reason = {"reason": self._reasons[tag.name]} if tag.name in self._reasons else {}
            fields = {"name": tag.name, "node": tag.address, "status": status.refused[tag.name], **reason}
            log.warning("node.refused", source=status.id, **fields)
        if len(news) > _MAX_WARNINGS:
            log.warning("nodes.refused", source=status.id, more=len(news) - _MAX_WARNINGS)
        return before != status.refused

    def _report_working(self, working: set[str]) -> bool:
        status, before, self._working = self._status, self._working, working
        if before is None or before == working:
            return False
        status.appeared, status.vanished = sorted(working - before), sorted(before - working)
        for event, names in (("nodes.appeared", status.appeared), ("nodes.vanished", status.vanished)):
            if names:
                log.info(event, source=status.id, count=len(names), names=names[:_MAX_NAMES_LOGGED])
        return True
