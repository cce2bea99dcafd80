import os
import re
import shlex
import signal
import subprocess
import urllib.request

import psutil
import pytest

from opcua2mqtt.cli.demo import children, command, viewer
from opcua2mqtt.errors import BridgeError


def start_demo(rig, *arguments):
    scratch = rig.new_folder("scratch")
    # A setting that is meant for the user's own bridge must not reach the demo's.
    demo = rig.command("demo", *arguments, env={"TMPDIR": scratch, "OPCUA2MQTT_PUBLISH__TOPIC": "elsewhere"})
    demo.wait_for_line("opcua.source=line")
    return demo, psutil.Process(demo.pid).children(), scratch


def assert_nothing_left(programs, scratch):
    assert len(programs) == 2
    assert not any(program.is_running() for program in programs)
    assert list(scratch.iterdir()) == []


def test_its_hints_work_and_ctrl_c_ends_it(rig):
    demo, programs, scratch = start_demo(rig)
    sockets = [each for program in (*programs, psutil.Process(demo.pid)) for each in program.net_connections()]
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"] * 3
    hint = shlex.split(demo.wait_for_line("mosquitto_sub"))
    received = subprocess.run([*hint, "-C", "1"], capture_output=True, text=True, timeout=45).stdout
    assert re.search(r'^opcua/127.0.0.1/line\S* \{.*"ts_us".*opcua.source', received)
    demo.wait_for_line('"name":"TempAlarm"')
    page = demo.wait_for_line("Status page").split()[-1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page, timeout=45) as response:
        assert response.headers.get_content_type() == "text/html"

    os.killpg(demo.pid, signal.SIGINT)  # as a terminal does, to the demo and its two programs
    assert (demo.wait(), demo.stderr) == (0, [])
    assert_nothing_left(programs, scratch)


def test_sigterm_ends_it(rig):
    demo, programs, scratch = start_demo(rig)
    assert (demo.stop(), demo.stderr) == (0, [])
    assert_nothing_left(programs, scratch)


def test_it_ends_after_its_duration(rig):
    demo, programs, scratch = start_demo(rig, "--duration", "2s")
    assert demo.wait() == 0
    assert '"temp":' in demo.wait_for_line("opcua/127.0.0.1/line {")
    assert_nothing_left(programs, scratch)


def test_it_fails_when_the_bridge_dies(rig):
    demo, programs, scratch = start_demo(rig)
    next(program for program in programs if "run" in program.cmdline()).kill()
    assert demo.wait() == 1
    assert demo.stderr[0] == "The bridge ended with exit code -9."
    assert_nothing_left(programs, scratch)


def test_it_fails_when_no_reading_arrives(monkeypatch):
    monkeypatch.setattr(viewer, "TOPICS", "nothing/here")
    monkeypatch.setattr(viewer, "_READING_SECONDS", 0.1)
    with pytest.raises(BridgeError, match="No reading arrived") as failure:
        command(duration=5)
    assert failure.value.exit_code == 1


def test_it_says_how_to_get_mosquitto(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(children, "_SYSTEM_FOLDERS", ())
    with pytest.raises(BridgeError, match="apt-get install mosquitto"):
        command()
