"""The image, the root docker-compose.yml and the README's line, as a user meets them."""

import re
import subprocess

import pytest
from stack import OURS, ROOT, belongs_to_the_user, docker, get, inspect


def test_compose_up_gives_readings_probes_and_a_page_behind_its_token(stack, subscriber):
    subscriber.wait_for("opcua/plc/line", where=lambda message: "press_temp" in message.payload)
    stack.wait_until_healthy("bridge")
    port = stack.ports["HTTP"]
    assert [get(port, path)[0] for path in ("/healthz", "/readyz", "/metrics", "/")] == [200, 200, 200, 401]
    login = {"Authorization": f"Bearer {stack.token}"}
    assert "<title>opcua2mqtt</title>" in get(port, "/", **login)[1]
    assert "press_temp" in get(port, "/api/tags", **login)[1]


def test_it_runs_unprivileged_and_is_published_on_loopback_only(stack):
    bridge = inspect(stack.container("bridge"))
    assert bridge["Config"]["User"] == "10001:10001"
    assert (bridge["HostConfig"]["ReadonlyRootfs"], bridge["HostConfig"]["CapDrop"]) == (True, ["ALL"])
    for service in ("plc", "broker", "bridge"):
        bindings = inspect(stack.container(service))["HostConfig"]["PortBindings"].values()
        assert [binding["HostIp"] for each in bindings for binding in each] == ["127.0.0.1"]


def test_docker_stop_exits_0_and_says_offline(stack, subscriber):
    bridge = stack.container("bridge")
    docker("stop", bridge)
    assert inspect(bridge)["State"]["ExitCode"] == 0  # 137 if Docker had run out of patience
    subscriber.wait_for("opcua2mqtt/+/status", where=lambda message: message.payload["state"] == "offline")


def test_the_health_check_follows_http_listen(stack, start):
    start("other-port", "no-port")
    for service, address in (("other-port", "0.0.0.0 8080"), ("no-port", "off")):
        stack.wait_until_healthy(service)
        assert docker("exec", stack.container(service), "sh", "-c", 'cat "$HEALTHCHECK_FILE"') == address


def test_the_readme_line_works_as_written(stack, subscriber):
    section = (ROOT / "README.md").read_text().partition("Run it in Docker\n")[2]
    line = re.search(r"^docker run (.*\\\n)*.*", section, re.MULTILINE)[0]
    volume = re.search(r"-v ([\w-]+):", line)[1]
    if belongs_to_the_user("volume", volume):
        pytest.skip(f"the line would write to your volume {volume}")
    docker("volume", "create", "--label", OURS, volume)
    with subprocess.Popen(["sh", "-c", f"exec {line}"]) as client:
        try:
            messages = subscriber.wait_for("opcua/plc/plc", 2)
        finally:
            client.terminate()  # the client passes it on to the container
    docker("volume", "rm", volume)
    assert client.returncode == 0
    assert isinstance(messages[0].payload["Press/Temp"], float)
