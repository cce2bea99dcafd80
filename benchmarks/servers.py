"""The three OPC UA servers. All take these commands through `ask`:

reset   forgets the last client, and holds the values still
flow    changes every tag in each cycle
hold    holds the values still
owed    the number of values that should reach the subscriber since `reset`, first values included

The prepared server also has `burst` (that many `cycles` at once), `sent` (time and size of each response) and `items`
(how many are monitored).
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from interop.tests import partners
from tests.support.node_server import NodeServer
from tests.support.process import Process

HERE = Path(__file__).parent
_MILO = "milo-1"


class PreparedServer(NodeServer):
    """Takes commands in the same way as the node-opcua server."""

    def __init__(self, folder, work):
        super().__init__(folder)
        self.name, self.cwd = "the prepared server", HERE.parent
        self.command = [sys.executable, "-m", "benchmarks.prepared", str(self.port), json.dumps(asdict(work))]

    def start(self):
        return Process.start(self)

    def wait_ready(self):
        self._reply(0)


def is_missing(work):
    """Only Milo is optional, since it needs Java and Maven."""
    return work.server == "milo" and not (partners.BUILD / _MILO / ".built").exists()


def start_server(rig, work):
    folder = rig.new_folder("server")
    if work.server == "prepared":
        return rig.add(PreparedServer(folder, work))
    if work.server == "milo":
        return rig.add(partners.Milo(folder, _MILO, benchmarkTags=work.tags))
    plan = folder / "plan.json"
    plan.write_text(json.dumps({"names": work.names(), "poll": work.poll}))
    policies = ["none", "aes256_sha256_rsapss"] if work.secure else ["none"]
    return rig.add(NodeServer(folder, modules=[HERE / "node_tags.js"], plan=plan, policies=policies))
