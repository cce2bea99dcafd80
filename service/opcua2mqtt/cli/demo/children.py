"""The two programs that the demo starts: Mosquitto and the bridge."""

import asyncio
import contextlib
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opcua2mqtt.errors import BridgeError

HOST = "127.0.0.1"
_STOP_SECONDS = 5.0
# Where package managers put Mosquitto, which is often off an ordinary user's PATH.
_SYSTEM_FOLDERS = ("/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin")


class Child(NamedTuple):
    """A program that the demo has started, and the file that takes its output."""

    name: str
    process: asyncio.subprocess.Process
    log: Path

    def check_running(self) -> None:
        if (code := self.process.returncode) is not None:
            last_lines = self.log.read_text(errors="replace").splitlines()[-10:]
            raise BridgeError("\n".join([f"{self.name} ended with exit code {code}.", *last_lines]))


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def find_mosquitto() -> str:
    program = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), *_SYSTEM_FOLDERS]))
    if program is None:
        raise BridgeError(
            "The demo needs the Mosquitto broker, which is not installed. Install it, for example with\n"
            "  sudo apt-get install mosquitto mosquitto-clients   (Debian, Ubuntu)\n"
            "  sudo dnf install mosquitto                         (Fedora)\n"
            "  brew install mosquitto                             (macOS)"
        )
    return program


def mosquitto(program: str, folder: Path, port: int) -> contextlib.AbstractAsyncContextManager[Child]:
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} {HOST}\nallow_anonymous true\nconnection_messages false\n")
    return _child("Mosquitto", [program, "-c", str(config)], folder / "mosquitto.log")


def bridge(config: Path, settings: dict[str, Any]) -> contextlib.AbstractAsyncContextManager[Child]:
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    # -P keeps the current folder's files from being imported in place of ours.
    command = [sys.executable, "-P", "-m", "opcua2mqtt", "run", str(config)]
    return _child("The bridge", command, config.with_suffix(".log"))


@contextlib.asynccontextmanager
async def _child(name: str, command: list[str], log: Path) -> AsyncIterator[Child]:
    # The user's own settings would send the demo's bridge to their real PLC or broker.
    environment = {key: value for key, value in os.environ.items() if not key.upper().startswith("OPCUA2MQTT_")}
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *command, env=environment, stdin=asyncio.subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield Child(name, process, log)
    finally:
        try:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
        finally:
            if process.returncode is None:
                process.kill()
        await process.wait()
