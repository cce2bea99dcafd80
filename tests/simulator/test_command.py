import socket

import psutil
import pytest

from opcua2mqtt.pki import load_key_pair, make_key_pair, save_key_pair
from opcua2mqtt.pki.certificates import fingerprint, host_names
from tests.support.process import run_command


def test_it_listens_on_loopback_and_stops_cleanly(rig):
    simulator = rig.simulator()
    listening = [each.laddr for each in psutil.Process(simulator.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", simulator.port)]
    assert simulator.stop() == 0
    assert any("ns=2;s=Press/Temp" in line for line in simulator.stdout)
    assert simulator.stderr == []
    assert list(simulator.cwd.iterdir()) == []


def test_its_certificate_is_made_once(rig, tmp_path):
    arguments = ("--secure", "--pki-dir", tmp_path / "own", "--hostname", "plc.example", "--username", "reader")
    simulator = rig.simulator(*arguments, env={"SIMULATOR_PASSWORD": "s3cret-word"})
    certificate = load_key_pair(tmp_path / "own/cert.der", tmp_path / "own/key.pem").certificate
    assert {"plc.example", "localhost", "127.0.0.1"} <= set(host_names(certificate))
    simulator.restart()
    assert fingerprint(certificate) in simulator.wait_for_line("Fingerprint")
    assert simulator.wait_for_line("Logins").split() == ["Logins", "user", "reader"]
    assert "s3cret-word" not in simulator.tail()


def test_with_a_given_certificate_it_writes_nothing(rig, tmp_path):
    pair, cert, key = make_key_pair("plc", "urn:test:plc", ["plc"], server=True), tmp_path / "c.der", tmp_path / "k.pem"
    save_key_pair(pair, cert, key)
    simulator = rig.simulator("--policy", "Basic256", "--cert", cert, "--key", key, "--user-cert", cert)
    assert fingerprint(pair.certificate) in simulator.wait_for_line("Fingerprint")
    assert simulator.wait_for_line("Policies").split() == ["Policies", "basic256"]
    assert simulator.wait_for_line("Logins").split() == ["Logins", "user", "certificate"]
    assert list(simulator.cwd.iterdir()) == []


def test_a_taken_port_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_command("simulate", "--port", taken.getsockname()[1])
    assert result.returncode == 1
    assert "--port" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--username", "reader"], "go together"),
        (["--user-cert", "user.der"], "add --secure"),
        (["--secure", "--cert", "missing.der", "--key", "missing.pem"], "missing.der"),
        (["--counter-period", "0"], "above 0"),
    ],
)
def test_bad_usage_is_explained(arguments, advice, tmp_path):
    result = run_command("simulate", "--port", 0, *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert advice in result.stderr
