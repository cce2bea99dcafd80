"""Expected failures. Each is shown as a message, never as a traceback, and holds no secret."""

from collections.abc import Iterable
from pathlib import Path


class BridgeError(Exception):
    """A failure at run time."""

    exit_code = 1


class ConfigError(BridgeError):
    """Bad configuration or usage, with one line for each problem."""

    exit_code = 2

    def __init__(self, problems: str | Iterable[str], files: Iterable[Path] = ()) -> None:
        self.files = list(files)  # those that were read or looked for, whose next change may mend it
        self.problems = [problems] if isinstance(problems, str) else list(problems)
        super().__init__("\n".join(self.problems))


class AuthFailed(BridgeError):
    """One side does not accept the other. Trying again cannot help, and may lock an account."""

    exit_code = 3


class Refused(AuthFailed):
    """The server turned us away, or a certificate's dates do not fit. A PLC that is starting may do either."""


class PasswordRefused(Refused):
    """The server did not accept the user name and password. Each further try brings a locked account nearer."""


class LinkError(BridgeError):
    """The peer is unreachable, silent or not making sense. A new connection may help."""


class DecodeError(LinkError):
    """The server sent bytes that break the encoding rules or one of our limits."""


class ServiceError(LinkError):
    """The server answered a request with a Bad status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
