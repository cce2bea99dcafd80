"""What a group's status and the log say about its tags: which are refused, and which have come and gone."""

from itertools import filterfalse
from typing import Any

from opcua2mqtt.codes import status_name
from opcua2mqtt.model import NodeSpec, TagTable
from opcua2mqtt.status import GroupStatus

_MAX_WARNINGS = 1000
_MAX_NAMES_LOGGED = 20


class NodeReport:
    """Reports on one group's tags. It is kept across sessions, so that it says nothing twice."""

    def __init__(self, status: GroupStatus, log: Any) -> None:
        self._status = status
        self._log = log
        self._working: dict[str, NodeSpec] | None = None  # by name
        self._closed: list[str] = []

    def note_look_up(self, reasons: dict[str, str], closed: list[str]) -> None:
        """Why tags were not found, and the branches that could not be browsed."""
        if closed and closed != self._closed:
            self._log.warning("nodes.not_browsable", count=len(closed), branches=closed[:_MAX_NAMES_LOGGED])
        self._closed = closed
        self._status.reasons = reasons

    def note_tags(self, table: TagTable, refused: dict[int, int], configured: tuple[NodeSpec, ...]) -> None:
        """`refused` has the status of each handle that gives no values."""
        refusals_differ = self._note_refused(table, refused)
        idle = table.retired.union(refused)
        working = {tag.name: tag.spec for handle, tag in enumerate(table.tags) if handle not in idle}
        working_differ = self._note_working(working, configured)
        if refusals_differ or working_differ:
            self._status.changed()

    def _note_refused(self, table: TagTable, refused: dict[int, int]) -> bool:
        status = self._status
        before = status.refused
        status.refused = {table.names[handle]: status_name(code) for handle, code in refused.items()}
        tags = (table.tags[handle] for handle in refused)
        news = [tag for tag in tags if before.get(tag.name) != status.refused[tag.name]]
        for tag in news[:_MAX_WARNINGS]:
            reason = {"reason": status.reasons[tag.name]} if tag.name in status.reasons else {}
            self._log.warning(
                "node.refused", name=tag.name, node=tag.address, status=status.refused[tag.name], **reason
            )
        if len(news) > _MAX_WARNINGS:
            self._log.warning("nodes.refused", more=len(news) - _MAX_WARNINGS)
        return before != status.refused

    def _note_working(self, working: dict[str, NodeSpec], configured: tuple[NodeSpec, ...]) -> bool:
        status = self._status
        before = self._working
        self._working = working
        if before is None or before.keys() == working.keys():
            return False
        status.appeared = sorted(filterfalse(before.__contains__, working))
        status.vanished = sorted(filterfalse(working.__contains__, before))
        still_configured = set(configured if status.vanished else ())
        status.missing = [name for name in status.vanished if before[name] in still_configured]
        for event, names in (("nodes.appeared", status.appeared), ("nodes.vanished", status.vanished)):
            if names:
                self._log.info(event, count=len(names), names=names[:_MAX_NAMES_LOGGED])
        return True
