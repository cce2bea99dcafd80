"""When a source tries to connect again, and when it gives up. No I/O.

- Attempts keep their distance, also across restarts of the bridge.
- A refusal is final at first contact. From a server that has had a session with the same certificates and user, it may
  come of a PLC that is starting, and is tried again. A password gets only two more tries, so that no account is locked.
"""

from contextlib import suppress
from dataclasses import dataclass

import orjson

from opcua2mqtt.backoff import Backoff, wait_for_turn
from opcua2mqtt.config import ReconnectConfig
from opcua2mqtt.errors import AuthFailed, BridgeError, PasswordRefused, Refused

STEADY_AFTER = 10.0  # seconds of streaming, after which a failure is a new one and not more of the last

_FIRST_WAIT = 10.0  # seconds after a refusal
_LONGEST_WAIT = 300.0
_PASSWORD_WAITS = (30.0, 600.0)


@dataclass(slots=True)
class Attempts:
    """What is stored of a source's attempts."""

    attempt_us: int | None = None  # of the last
    accepted_peer: str | None = None  # the digest of the endpoint, certificates and user that last had a session
    password_refusals: int = 0  # since then

    @staticmethod
    def load(record: bytes | None) -> "Attempts":
        with suppress(ValueError, TypeError):
            return Attempts(**orjson.loads(record or b""))
        return Attempts()

    def dump(self) -> bytes:
        return orjson.dumps(self)


class Retry:
    """Decides the wait before each attempt on one server."""

    def __init__(self, config: ReconnectConfig, attempts: Attempts) -> None:
        self.attempts = attempts
        self._config = config
        self.backoff = Backoff(config.min_backoff, config.max_backoff)
        self._refusal_wait = _FIRST_WAIT

    def wait_for_turn(self, now_us: int) -> float:
        return wait_for_turn(self.attempts.attempt_us, now_us, self._config.max_handshakes_per_minute)

    def accepted(self, peer: str) -> None:
        self.attempts.accepted_peer = peer
        self.attempts.password_refusals = 0
        self._refusal_wait = _FIRST_WAIT

    def is_steady(self, streamed: float) -> bool:
        return streamed >= min(STEADY_AFTER, self._config.max_backoff)

    def after(self, failure: BridgeError, peer: str | None, streamed: float) -> float | None:
        """Seconds to wait, or None to give up. `streamed` is for how long the attempt brought values."""
        if self.is_steady(streamed):
            self.backoff.reset()
        if not isinstance(failure, AuthFailed):
            return self.backoff()
        attempts = self.attempts
        if not isinstance(failure, Refused) or peer != attempts.accepted_peer:
            return None
        if isinstance(failure, PasswordRefused):
            attempts.password_refusals += 1
            return dict(enumerate(_PASSWORD_WAITS, start=1)).get(attempts.password_refusals)
        wait = self._refusal_wait
        self._refusal_wait = min(2 * wait, _LONGEST_WAIT)
        return wait
