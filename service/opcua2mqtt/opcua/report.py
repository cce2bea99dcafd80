"""What a source says about its connection, in the status and in the log."""

import time
from collections.abc import Iterable

import structlog

from opcua2mqtt.opcua.session.connect import Link
from opcua2mqtt.status import GroupStatus, SourceStatus

log = structlog.get_logger()


class SourceReport:
    """Keeps one source's status true through its attempts, and logs what is news."""

    def __init__(self, status: SourceStatus) -> None:
        self._status = status
        self._streaming_since: float | None = None

    def end_attempt(self) -> float:
        """Returns the seconds for which it streamed."""
        since = self._streaming_since
        self._streaming_since = None
        return 0 if since is None else time.monotonic() - since

    def note_progress(self, groups: Iterable[GroupStatus]) -> None:
        """The source streams once each group does, or has failed."""
        status = self._status
        if self._streaming_since is None and all(group.streaming or group.reason for group in groups):
            self._streaming_since = time.monotonic()
            status.enter("streaming")
            log.info("source.streaming", source=status.id, endpoint=status.endpoint, nodes=status.tag_count)

    def note_retry(self, reason: str, wait: float) -> None:
        status = self._status
        status.reconnects += 1
        if status.enter("connecting", reason):
            log.warning("source.disconnected", source=status.id, reason=reason, retry_in=round(wait, 2))

    def note_final_refusal(self, reason: str) -> None:
        log.error("auth.failed", source=self._status.id, reason=reason)
        self._status.enter("failed", f"auth.failed: {reason}")

    def note_revised(self, sentences: list[str]) -> None:
        status = self._status
        if sentences != status.session_revised:
            status.session_revised = sentences
            for sentence in sentences:
                log.warning("source.revised", source=status.id, granted=sentence)

    def note_certificates(self, link: Link) -> None:
        certificates = {
            "client": link.client.certificate if link.client else None,
            "user": link.user.certificate if link.user else None,
            "server": link.server if link.client else None,
        }
        self._status.certificate_expiry = {
            role: certificate.not_valid_after_utc.timestamp()
            for role, certificate in certificates.items()
            if certificate
        }
