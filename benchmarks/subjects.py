"""The bridges under test, each set up for the same work."""

import compileall
import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from opcua2mqtt import pki
from tests.support import node_server
from tests.support.bridge import Bridge
from tests.support.process import Process

BRIDGE = "opcua2mqtt"
BASELINE = "baseline"  # another checkout of the bridge
ASYNCUA = "asyncua"
NODE = "node-opcua"
SUBJECTS = (BRIDGE, BASELINE, ASYNCUA, NODE)
PEERS = Path(__file__).parent / "peers"
_ROOT = Path(__file__).parents[1]
_APPLICATION_URI = "urn:opcua2mqtt:benchmark"


def sheet(names):
    return "".join(["node_id\n", *(f'"ns=2;s={name}"\n' for name in names)])


def unsecured(server, nodes):
    """The `config` of a source."""
    return {"endpoint": server.endpoint, "security_policy": "none", "security_mode": "none", "nodes": nodes}


class Subjects:
    """Makes the bridges. `folder` lasts for the whole run. `profiler` goes before the bridge's command."""

    def __init__(self, folder, profiler, baseline=None):
        self._folder = folder
        self._profiler = profiler
        self._checkouts = {BRIDGE: _ROOT, BASELINE: baseline}
        for checkout in filter(None, self._checkouts.values()):
            compileall.compile_dir(checkout / "service", quiet=2)  # as installing does; compiling costs memory
        self._cert, self._key = folder / "cert.pem", folder / "key.pem"
        pki.save_key_pair(pki.make_key_pair("benchmark", _APPLICATION_URI, ["localhost"]), self._cert, self._key)

    def make(self, subject, row, folder, server, mqtt_port):
        """A process that is not yet started."""
        if subject in self._checkouts:
            return self._bridge(subject, row, folder, server, mqtt_port)
        plan = asdict(row.work) | {
            "names": row.work.names(),
            "queue_size": row.work.queue_size,
            "endpoint": server.endpoint,
            "mqtt_port": mqtt_port,
            "application_uri": _APPLICATION_URI,
            "cert": self._cert,
            "key": self._key,
            "pki_dir": self._folder / "node-pki",
        }
        (folder / "plan.json").write_text(json.dumps(plan, default=str))
        if subject == ASYNCUA:
            return Process(subject, [sys.executable, PEERS / "asyncua_bridge.py", "plan.json"], cwd=folder)
        env = {"NODE_PATH": node_server.FOLDER / "node_modules"}
        return Process(subject, ["node", PEERS / "node_bridge.js", "plan.json"], env=env, cwd=folder)

    def _bridge(self, subject, row, folder, server, mqtt_port):
        """Only the work is configured. All else is the default."""
        work = row.work
        (folder / "tags.csv").write_text(sheet(work.names()))
        config = unsecured(server, [{"file": "tags.csv"}])
        interval = f"{work.interval * 1000:.0f}ms"
        if work.poll:
            config |= {"mode": "poll", "interval": interval}
        else:
            config["subscribe"] = {"publishing_interval": interval, "sampling_interval": 0}
            config["subscribe"]["queue_size"] = work.queue_size
        if work.secure:
            cert = {"pki_dir": ".", "cert": self._cert, "key": self._key, "trust_server_certs": [server.certificate]}
            cert["server_name"] = "localhost"  # node-opcua leaves 127.0.0.1 out of its certificate
            config |= {"security_policy": "aes256_sha256_rsapss", "security_mode": "sign_and_encrypt", "cert": cert}
        publish = {"format": work.format}
        if work.streams > 1:
            publish = [publish | {"topic": f"opcua/{n}/{{source}}"} for n in range(work.streams)]
        sources = [{"id": f"s{n}", "config": config, "publish": publish} for n in range(work.sources)]
        if work.format == "event":  # the list of alarms goes where the counter does not look
            publish = [{"format": "event"}, {"format": "alarms", "topic": "alarms"}]
            group = {"id": "g", "mode": "events", "events": {"queue_size": 10 * work.cycle}, "publish": publish}
            sources = [{"id": "s", "config": unsecured(server, None), "groups": [group]}]
        env = {"PYTHONPATH": self._checkouts[subject].resolve() / "service"}
        settings = {"mqtt": {"url": f"mqtt://127.0.0.1:{mqtt_port}"}, "sources": sources}
        if work.format == "sparkplug":
            settings["sparkplug"] = {"group_id": "bench", "edge_node_id": "bridge"}
        bridge = Bridge(folder, settings, env=env)
        # The installed script, which both `py-spy record --` and `python -m cProfile` can run, from the user's folder.
        script = Path(sys.executable).with_name("opcua2mqtt")
        profiler = self._profiler.replace("{row}", row.name) if subject == BRIDGE else ""
        bridge.command = [*shlex.split(profiler), str(script), "run", str(bridge.path)]
        bridge.cwd = None
        return bridge
