"""Loopback ports that stay free while a server on them restarts."""

import fcntl
import os
import random
import socket
import tempfile
from pathlib import Path

# Below the range from which systems number outgoing connections, so none of those can take one.
_PORTS = range(20_000, 32_000)
# One byte of this file is locked for each port handed out, until the process ends. That keeps
# xdist workers, and test runs side by side, apart.
_claims = os.open(Path(tempfile.gettempdir(), f"opcua2mqtt-test-ports-{os.getuid()}"), os.O_CREAT | os.O_RDWR, 0o600)
_candidates = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_port():
    for port in _candidates:
        try:
            fcntl.lockf(_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            continue
        return port
    raise AssertionError("No free port is left")


def is_listening(port):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(("127.0.0.1", port)) == 0
