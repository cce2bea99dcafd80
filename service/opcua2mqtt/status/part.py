"""What the statuses of several parts have in common."""

from dataclasses import dataclass, field

from opcua2mqtt.model import now_us


def no_listener() -> None:
    """Stands in until someone listens for changes."""


@dataclass(slots=True)
class PartStatus:
    """What a source, a broker and the outbox all have: a last error, which stays after the part has recovered."""

    _last_error: str | None = field(default=None, init=False)
    last_error_us: int = field(default=0, init=False)  # when it was last set

    @property
    def last_error(self) -> str | None:
        return self._last_error

    @last_error.setter
    def last_error(self, text: str | None) -> None:
        self._last_error = text
        self.last_error_us = now_us()
