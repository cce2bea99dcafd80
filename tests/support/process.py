"""Child processes whose output is kept, and which never outlive their test."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

from tests.support.waiting import TIMEOUT, wait_until

COMMAND = [sys.executable, "-m", "opcua2mqtt"]


def clean_environment(extra=None):
    """The developer's own settings must not reach the bridge under test."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPCUA2MQTT_")}
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def run_command(*arguments, env=None, cwd=None, timeout=TIMEOUT):
    """Runs `opcua2mqtt ARGUMENTS` to its end and returns the CompletedProcess, with text output."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=clean_environment(env), cwd=cwd, timeout=timeout, capture_output=True, text=True)


class Process:
    """`stdout` and `stderr` are lists of lines since the last start."""

    def __init__(self, name, command, env=None, cwd=None):
        self.name = name
        self.command = [str(part) for part in command]
        self.env = env
        self.cwd = cwd
        self.stdout, self.stderr = [], []
        self.popen = None
        self._earlier_lines = []
        self._readers = []

    def start(self):
        assert not self.running, f"{self.name} is already running"
        self._earlier_lines += [*self.stdout, *self.stderr, "--- start ---"]
        self.stdout, self.stderr = [], []
        self.popen = subprocess.Popen(
            self.command,
            env=clean_environment(self.env),
            cwd=self.cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0,
        )
        self._readers = [
            threading.Thread(target=_collect, args=pair, daemon=True)
            for pair in ((self.popen.stdout, self.stdout), (self.popen.stderr, self.stderr))
        ]
        for reader in self._readers:
            reader.start()
        self.wait_ready()
        return self

    def wait_ready(self):
        """Servers override this."""

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def wait_for(self, condition, what, timeout=TIMEOUT):
        """Like wait_until, but fails at once if the process ends."""

        def check():
            ended = not self.running
            if ended:
                self.wait()
            result = condition()
            assert result or not ended, f"{self.name} exited with {self.popen.returncode} before {what}\n{self.tail()}"
            return result

        return wait_until(check, f"{what} from {self.name}", timeout)

    def wait_for_line(self, text, timeout=TIMEOUT):
        """The first line of output that holds `text`."""
        return self.wait_for(
            lambda: next((line for line in self.stdout + self.stderr if text in line), None), repr(text), timeout
        )

    def send(self, signal_number):
        self.popen.send_signal(signal_number)

    def wait(self, timeout=TIMEOUT):
        """The exit code, once all output is in."""
        code = self.popen.wait(timeout)
        for reader in self._readers:
            reader.join(5)
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.close()
        return code

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.send(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.send(signal.SIGKILL)
        return self.wait()

    def restart(self):
        self.stop()
        return self.start()

    def close(self):
        """Ends the process and all that it started."""
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
        if self.popen:
            self.wait()

    def tail(self, lines=60):
        return "\n".join(line[:600] for line in (self._earlier_lines + self.stdout[-20:] + self.stderr)[-lines:])


def _collect(stream, lines):
    with stream:
        for line in stream:
            lines.append(line.rstrip("\n"))
