"""The hardware and versions on which a run was made."""

import json
import os
import platform
import subprocess
from importlib.metadata import version

import psutil

from benchmarks.subjects import PEERS
from tests.support import node_server
from tests.support.broker import find_program


def file_system(folder):
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype


def describe(folder):
    cpu = {name.strip(): text.strip() for name, _, text in (line.partition(":") for line in _output("lscpu"))}
    model = cpu.get("Model name", "an unknown model")
    return {
        "CPU": f"{len(os.sched_getaffinity(0))} cores of {model} ({platform.machine()})",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.release().partition('-')[0]}, outbox on {file_system(folder)}",
        "Load average before the run": f"{os.getloadavg()[0]:.2f}",
        "Python": platform.python_version(),
        **{name: version(name) for name in ("opcua2mqtt", "asyncua", "aiomqtt")},
        "Node.js": _output("node", "--version")[0].removeprefix("v"),
        "node-opcua": _npm_version(node_server.FOLDER, "node-opcua"),
        "mqtt.js": _npm_version(PEERS, "mqtt"),
        "Mosquitto": _output(find_program("mosquitto"), "-h")[0].split()[-1],
    }


def _output(*command):
    env = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=30).stdout.splitlines()


def _npm_version(folder, package):
    return json.loads((folder / "node_modules" / package / "package.json").read_text())["version"]
