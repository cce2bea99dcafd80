import json
import signal
import urllib.error
import urllib.request

import yaml

from tests.support.ports import free_port
from tests.support.process import COMMAND, Process
from tests.support.waiting import TIMEOUT


def source(id, endpoint, nodes=("ns=2;s=Counter",), publish=None, **config):
    """One entry of `sources`: unsecured and quick, unless `config` says otherwise."""
    defaults = {"endpoint": endpoint, "security_policy": "none", "security_mode": "none", "nodes": list(nodes)}
    if config.get("mode") == "poll":
        defaults["interval"] = "100ms"
    else:
        quick = {"publishing_interval": "100ms", "sampling_interval": 0, "queue_size": 1000}
        config["subscribe"] = quick | config.get("subscribe", {})
    eager = {"min_backoff": "50ms", "max_backoff": "500ms", "max_handshakes_per_minute": 6000}
    config["reconnect"] = eager | config.get("reconnect", {})
    return {"id": id, "config": defaults | config} | ({"publish": publish} if publish else {})


class Bridge(Process):
    """`opcua2mqtt run` in `folder`. With `config=None` it has no file and reads `env` alone.

    Starting does not wait for anything: follow it with `wait_for_event`.
    """

    def __init__(self, folder, config, *arguments, env=None):
        self.folder = folder
        self.path = folder / "bridge.yaml"
        self.state_dir = folder / ("opcua2mqtt.state" if config is None else "bridge.state")
        self.http_port = free_port()
        if config is None:
            env = {"OPCUA2MQTT_HTTP__LISTEN": f"127.0.0.1:{self.http_port}"} | (env or {})
        else:
            self.write_config(config)
            arguments = (self.path, *arguments)
        super().__init__("bridge", [*COMMAND, "run", *arguments], env=env, cwd=folder)

    def write_config(self, config):
        """Replaces the file in one step, so that a reload never sees half of it."""
        self.config = config | {"http": {"listen": f"127.0.0.1:{self.http_port}"} | config.get("http", {})}
        draft = self.path.with_suffix(".draft")
        draft.write_text(yaml.safe_dump(json.loads(json.dumps(self.config, default=str)), sort_keys=False))
        draft.replace(self.path)

    @property
    def logs(self):
        """The JSON log lines since the last start."""
        return [json.loads(line) for line in self.stderr if line.startswith("{")]

    @property
    def printed(self):
        """The messages that `--print` wrote."""
        return [json.loads(line) for line in self.stdout]

    def events(self, event, **fields):
        return [log for log in self.logs if log["event"] == event and fields.items() <= log.items()]

    def wait_for_event(self, event, count=1, timeout=TIMEOUT, **fields):
        """The `count`th log line of this event that has these fields."""
        return self.wait_for(lambda: self.events(event, **fields)[count - 1 :], f"{event} {fields}", timeout)[0]

    def hangup(self):
        self.send(signal.SIGHUP)

    def get(self, path, headers=None):
        """(status, text) from the bridge's HTTP listener."""
        request = urllib.request.Request(f"http://127.0.0.1:{self.http_port}{path}", headers=headers or {})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()
