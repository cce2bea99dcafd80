"""What a source needs of the place where its readings go."""

from typing import Any, Protocol

from opcua2mqtt.model import Batch, Kind, Message
from opcua2mqtt.tags import TagTable


class Sink(Protocol):
    @property
    def durable(self) -> bool:
        """Whether marks and the session outlive this process."""

    @property
    def marks(self) -> dict[str, Any]:
        """Small JSON values that say how far the source has come."""

    @property
    def stream(self) -> str:
        """Changes when the marks may have been set back, as by a power cut."""

    @property
    def wants_keyframe(self) -> bool:
        """Whether something was lost, so that consumers may hold stale values."""

    def messages(self, batch: Batch, tags: TagTable) -> list[Message]:
        """Takes note of the values, and formats them."""

    async def put(
        self, messages: list[Message], kind: Kind, since_us: int, received_us: int, marks: dict[str, Any]
    ) -> None:
        """Stores the messages and the marks together, or counts the messages as dropped.

        They hold the changes from `since_us` on.
        """

    def mark(self, marks: dict[str, Any]) -> bool:
        """Stores marks alone. Returns whether the disk took them; if not, they go with a later commit."""

    def gap(self, from_us: int, reason: str, *, stale: bool = False) -> None:
        """Changes from then until the next message may have been missed."""

    def load_session(self) -> bytes | None: ...

    async def save_session(self, record: bytes | None) -> None: ...
