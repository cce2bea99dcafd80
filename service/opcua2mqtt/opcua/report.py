"""What a source says about its connection, in the status and in the log."""

import structlog

from opcua2mqtt.opcua.session.connect import Link
from opcua2mqtt.status import SourceStatus

log = structlog.get_logger()


class SourceReport:
    """Keeps one source's status true through its attempts, and logs what is news."""

    def __init__(self, status: SourceStatus) -> None:
        self._status = status

    def note_streaming(self) -> None:
        status = self._status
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
