"""The Java programs in interop/ as parts of the rig. Each one's Options.java lists its options."""

import json
from pathlib import Path

from tests.faults.plcs import NodePlc
from tests.support.node_server import NodeServer
from tests.support.process import Process

BUILD = Path(__file__).parents[2] / "build" / "interop"
MILO_VERSIONS = ("milo-1", "milo-0.6")
# Java's options for a short start, at the cost of speed later on.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


class JavaPartner(NodeServer):
    """A program that takes its options and its commands as the node-opcua server does."""

    def __init__(self, name, folder, **options):
        assert (BUILD / name / ".built").exists(), f"{name} is not built: run `make partners`"
        super().__init__(folder, **options)
        self.name = name

    def start(self):
        """Changes to `options` take effect here."""
        class_path = f"{BUILD / self.name}/classes:{BUILD / self.name}/lib/*"
        options = json.dumps(self.options, default=str)
        self.command = ["java", *QUICK_START, "-cp", class_path, "Main", options]
        return Process.start(self)


class Milo(JavaPartner):
    """The OPC UA server on one of MILO_VERSIONS. `certificate` is the file of its own, once it has started."""

    def __init__(self, folder, version, **options):
        super().__init__(version, folder, **options)
        self.endpoint += options.get("path", "")


class HiveMq(JavaPartner):
    """The MQTT broker."""

    def __init__(self, folder, **options):
        super().__init__("hivemq", folder, **options)
        del self.options["pkiDir"]
        self.options["folder"] = folder
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def wait_ready(self):
        self._reply(0)


class MiloPlc(NodePlc):
    """Milo for the fault tests. Its journal and its commands are those of the node-opcua server."""

    def __init__(self, rig, version, site, **options):
        self._journal = rig.new_folder("journal") / "counter"
        self._journal.touch()
        self.server = start_milo(rig, version, journal=self._journal, **site.node_options(), **options)
        self.port = self.server.port

    def subscription(self, subscription_id):
        """What Milo knows of it: `transfers` and `republished`. None once it is gone."""
        return self.server.ask("subscription", subscriptionId=subscription_id)

    def close_session_of(self, subscription_id):
        self.server.ask("closeSessionOf", subscriptionId=subscription_id)


def start_milo(rig, version, **options):
    return rig.add(Milo(rig.new_folder(version), version, **options))


def start_hivemq(rig, **options):
    return rig.add(HiveMq(rig.new_folder("hivemq"), **options))
