"""The image's HEALTHCHECK: `python -m opcua2mqtt.healthcheck`.

It runs often, so it loads neither the service nor its configuration. Instead the service leaves the address that it
listens on in the file that HEALTHCHECK_FILE names.
"""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

FILE_VARIABLE = "HEALTHCHECK_FILE"
TIMEOUT = 4.0

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@contextmanager
def announce(address: tuple[str, int] | None) -> Iterator[None]:
    """The service's half. None stands for `http.listen: off`."""
    with ExitStack() as cleanup:
        if name := os.environ.get(FILE_VARIABLE):
            # A file that exists is the container's main process's, and we are a command run beside it. A place that
            # cannot be written is no reason to stop reading PLCs, and the check itself reports it.
            with suppress(OSError), Path(name).open("x") as file:
                cleanup.callback(Path(name).unlink, missing_ok=True)
                file.write("off" if address is None else f"{address[0]} {address[1]}")
        yield


def problem() -> str | None:
    """What is wrong with the service, or None if it is alive."""
    try:
        announced = Path(os.environ[FILE_VARIABLE]).read_text()
    except (KeyError, OSError):
        return f"The bridge has not started, or {FILE_VARIABLE} does not name a file that it can write."
    if announced == "off":
        return None  # there is nothing to ask, and a task that dies ends the process
    host, _, port = announced.partition(" ")
    try:
        with socket.create_connection((_LOOPBACK_FOR.get(host, host), int(port)), TIMEOUT) as connection:
            connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            answer = connection.makefile("rb").readline(100)
    except (OSError, ValueError) as error:
        return f"No answer from {host} port {port}: {error}"
    return None if answer.startswith(b"HTTP/1.1 200 ") else f"/healthz answered {answer!r}"


if __name__ == "__main__":
    sys.exit(problem())
