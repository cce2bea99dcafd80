"""The containers of docker-compose.yml, with those of the tests on top."""

import json
import os
import secrets
import shlex
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from opcua2mqtt.pki import make_key_pair, save_key_pair
from tests.support.ports import free_port
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[1]
PROJECT = "opcua2mqtt-test"
OURS = f"com.docker.compose.project={PROJECT}"
NETWORK = "opcua2mqtt"


def run(*command, env=None, timeout=120):
    result = subprocess.run(command, cwd=ROOT, env=env, timeout=timeout, capture_output=True, text=True)
    assert result.returncode == 0, f"{shlex.join(command)} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def docker(*arguments):
    return run("docker", *arguments)


def inspect(container):
    return json.loads(docker("inspect", container))[0]


def belongs_to_the_user(kind, name):
    """Whether such a network or volume exists and is not a leftover of these tests."""
    listing = (kind, "ls", "--format", "{{.Name}}")
    return name in set(docker(*listing).split()) - set(docker(*listing, "--filter", f"label={OURS}").split())


def get(port, path, **headers):
    """The status and text, or (None, "") while nothing answers."""
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
    except (OSError, HTTPException):
        return None, ""


class Stack:
    def __init__(self, secrets_folder):
        self.ports = {name: free_port() for name in ("PLC", "MQTT", "HTTP", "READER")}
        self.password, self.token = secrets.token_hex(), secrets.token_hex()
        self._environment = os.environ | {f"{name}_PORT": str(port) for name, port in self.ports.items()}
        self._environment |= {"SECRETS": str(secrets_folder), "PLC_PASSWORD": self.password, "STATUS_TOKEN": self.token}
        for name, host in (("plc", "secured-plc"), ("bridge", "secured")):
            pair = make_key_pair(name, f"urn:test:{name}", [host], server=name == "plc")
            save_key_pair(pair, secrets_folder / f"{name}.der", secrets_folder / f"{name}.pem")
        (secrets_folder / "password").write_text(f"{self.password}\n")
        for path in secrets_folder.iterdir():
            path.chmod(0o444)  # Compose mounts them as they are, and the containers run as another user

    def compose(self, *arguments, timeout=120):
        program = shlex.split(os.environ.get("COMPOSE", "docker compose"))
        files = ("-f", "docker-compose.yml", "-f", "compose-test/docker-compose.yml")
        return run(*program, "-p", PROJECT, *files, *arguments, env=self._environment, timeout=timeout)

    def up(self, *services):
        self.compose("up", "-d", *services)

    def down(self):
        self.compose("down", "--volumes", "--remove-orphans", "--timeout", "0")

    def container(self, service):
        labels = ("--filter", f"label={OURS}", "--filter", f"label=com.docker.compose.service={service}")
        return docker("ps", "--all", "--quiet", *labels).strip()

    def log(self, service):
        return self.compose("logs", "--no-color", service)

    def wait_until_healthy(self, service):
        container = self.container(service)
        wait_until(lambda: inspect(container)["State"]["Health"]["Status"] == "healthy", f"{service} to be healthy")

    def metric(self, name):
        """One of the reader's, or 0 while it does not answer."""
        lines = get(self.ports["READER"], "/metrics")[1].splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)
