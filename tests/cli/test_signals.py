import subprocess
import sys

import pytest

from tests.support.waiting import TIMEOUT

# The signal comes at the first library's import, and the command goes no further.
PROGRAM = """
import signal, sys

def on_import(event, arguments):
    if event == "import" and arguments[0] in ("typer", "structlog"):
        signal.raise_signal(signal.{name})
        sys.exit(77)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(on_import)
from opcua2mqtt.cli import main
main()
"""


@pytest.mark.parametrize(
    ("command", "name", "exit_code"),
    [
        *((command, name, 0) for command in ("run", "watch", "demo", "simulate") for name in ("SIGTERM", "SIGINT")),
        ("run", "SIGHUP", 77),
        ("validate", "SIGINT", 130),
    ],
)
def test_a_signal_while_the_libraries_load(command, name, exit_code):
    arguments = [sys.executable, "-c", PROGRAM.format(name=name), command]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=TIMEOUT)
    assert (result.returncode, result.stderr) == (exit_code, "")
