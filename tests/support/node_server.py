"""The node-opcua server in tests/interop/server/."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.ports import free_port
from tests.support.process import Process

FOLDER = Path(__file__).parents[1] / "interop" / "server"


def require_node():
    """Skips the test where the server cannot run, except in CI, where that is a failure."""
    if not shutil.which("node"):
        reason = "Node.js is not installed"
    elif not (FOLDER / "node_modules" / "node-opcua").is_dir():
        reason = "node-opcua is not installed: run `make setup`"
    else:
        return
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


class NodeServer(Process):
    """server.js lists the options. `certificate` is the file of the server's own, once it has started."""

    def __init__(self, folder, **options):
        self.options = {"port": free_port(), "pkiDir": folder / "pki"} | options
        self.port = self.options["port"]
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self._ids = itertools.count(1)
        super().__init__("node-opcua", [], cwd=folder, env={"NODE_PATH": FOLDER / "node_modules"})

    def start(self):
        """Changes to `options` take effect here."""
        self.command = ["node", str(FOLDER / "server.js"), json.dumps(self.options, default=str)]
        return super().start()

    def wait_ready(self):
        self.certificate = Path(self._reply(0)["certificate"])

    def ask(self, command, **arguments):
        """Runs one of the commands in commands.js, or one that a module added, and returns its result."""
        request_id = next(self._ids)
        print(json.dumps({"id": request_id, "command": command, **arguments}), file=self.popen.stdin, flush=True)
        return self._reply(request_id)

    def _reply(self, request_id):
        # node-opcua writes to stdout as well, so replies are marked.
        mark = f"@reply {request_id} "
        reply = json.loads(self.wait_for_line(mark).partition(mark)[2])
        assert "error" not in reply, reply["error"]
        return reply.get("result")
