"""The three bridges under test, each set up for the same work."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from opcua2mqtt import pki
from tests.support import node_server
from tests.support.bridge import Bridge
from tests.support.process import Process

BRIDGE, ASYNCUA, NODE = SUBJECTS = ("opcua2mqtt", "asyncua", "node-opcua")
PEERS = Path(__file__).parent / "peers"
_APPLICATION_URI = "urn:opcua2mqtt:benchmark"


class Subjects:
    """`folder` lasts for the whole run. `profiler` goes before the bridge's command."""

    def __init__(self, folder, profiler):
        self._folder, self._profiler = folder, profiler
        self._cert, self._key = folder / "cert.pem", folder / "key.pem"
        pki.save_key_pair(pki.make_key_pair("benchmark", _APPLICATION_URI, ["localhost"]), self._cert, self._key)

    def make(self, subject, row, folder, server, mqtt_port):
        """A process that is not yet started."""
        if subject == BRIDGE:
            return self._bridge(row, folder, server, mqtt_port)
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

    def _bridge(self, row, folder, server, mqtt_port):
        """Only the work is configured. All else is the default."""
        work = row.work
        (folder / "tags.csv").write_text("".join(["node_id\n", *(f'"ns=2;s={name}"\n' for name in work.names())]))
        config = {"endpoint": server.endpoint, "security_policy": "none", "security_mode": "none"}
        config["nodes"] = [{"file": "tags.csv"}]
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
        publish = {"format": "record" if work.record else "grouped"}
        sources = [{"id": f"s{n}", "config": config, "publish": publish} for n in range(work.sources)]
        bridge = Bridge(folder, {"mqtt": {"url": f"mqtt://127.0.0.1:{mqtt_port}"}, "sources": sources})
        # The installed script, which both `py-spy record --` and `python -m cProfile` can run, from the user's folder.
        script = Path(sys.executable).with_name("opcua2mqtt")
        bridge.command = [*shlex.split(self._profiler.replace("{row}", row.name)), str(script), "run", str(bridge.path)]
        bridge.cwd = None
        return bridge
