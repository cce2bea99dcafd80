"""From an address to live data on a secured simulator, by following what the commands print."""

import re
import shlex

import pytest
import yaml

from opcua2mqtt.pki import KeyPair
from opcua2mqtt.simulator import SECURE_POLICIES, Security
from tests.pki.factory import certificate
from tests.support.bridge import source
from tests.support.process import run_command
from tests.support.waiting import wait_until

PASSWORD = "Kx7-tolle-Wolle-93"


def test_from_an_address_to_live_data(rig, tmp_path):
    security = Security(
        policies=SECURE_POLICIES, key_pair=KeyPair(*certificate()), anonymous=False, passwords={"reader": PASSWORD}
    )
    plc, broker = rig.simulator_thread(security=security), rig.broker(users={"line": PASSWORD})
    env = {"PLC_USER": "reader", "PLC_PASSWORD": PASSWORD}

    def run(*arguments):
        result = run_command(*arguments, env=env, cwd=tmp_path)
        assert PASSWORD not in result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    bare = run("browse", plc.endpoint, "--format", "yaml")
    assert (bare.returncode, plc.create_session_calls) == (1, 0)
    assert re.search(r"aes256_sha256_rsapss +sign_and_encrypt +username", bare.stderr)
    assert "opcua2mqtt cert create" in bare.stderr
    login = f"{broker.url}\n  username: line\n  password: {PASSWORD}"
    (tmp_path / "bridge.yaml").write_text(bare.stdout.replace("mqtt://localhost:1883", login))
    assert run("cert", "create").returncode == 0

    unknown = run("browse", "bridge.yaml")
    assert unknown.returncode == 3
    assert run(*shlex.split(re.search("opcua2mqtt (cert trust .*)", unknown.stderr)[1])).returncode == 0

    listed = run("browse", "bridge.yaml", "--format", "yaml", "--filter", "Counter")
    assert "Set BROKER_PASSWORD" in listed.stderr
    env["BROKER_PASSWORD"] = PASSWORD
    subscriber = rig.subscriber(broker, username="line", password=PASSWORD)
    bridge = rig.bridge(yaml.safe_load(listed.stdout), env=env)  # in another folder
    assert "Counter" in subscriber.wait_for("opcua/127.0.0.1/plc")[0].payload

    beside = run("check", bridge.path)
    assert beside.returncode == 0, beside.stdout
    assert re.search(r"passed +trust .*\n +passed +login +as reader", beside.stdout)
    assert plc.session_count == 1
    assert not bridge.events("source.disconnected") + bridge.events("broker.disconnected")


def test_check_publishes_nothing_and_writes_nothing(rig, simulator, tmp_path):
    broker, folder = rig.broker(users={"line": PASSWORD}), rig.new_folder("site")
    subscriber = rig.subscriber(broker, username="line", password=PASSWORD)
    sources = [
        source(mode, simulator.endpoint, [{"browse": "/Objects/Press"}], mode=mode) for mode in ("poll", "subscribe")
    ]
    mqtt = {"url": broker.url, "username": "line", "password": "${env:WORD}"}
    (path := folder / "bridge.yaml").write_text(yaml.safe_dump({"mqtt": mqtt, "sources": sources}))

    good = run_command("check", path, env={"WORD": PASSWORD})
    assert good.returncode == 0, good.stdout
    assert len(re.findall(r"passed +node +Temp: Float \d", good.stdout)) == 2
    bad = run_command("check", path, "--source", "poll", env={"WORD": "wrong"})
    assert bad.returncode == 1
    assert re.search(r"FAILED +broker .*Not authorized\n +Fix: Check mqtt.username", bad.stdout)
    assert "source subscribe" not in bad.stdout

    subscriber.client.publish("end", b"{}", qos=1)
    wait_until(lambda: subscriber.messages, "the marker")
    assert [message.topic for message in subscriber.messages] == ["end"]
    assert (list(folder.iterdir()), simulator.session_count) == ([path], 0)


@pytest.mark.parametrize("command", ["browse", "check"])
def test_help(command):
    assert "--source" in run_command(command, "--help", env={"NO_COLOR": "1", "TERM": "dumb"}).stdout
