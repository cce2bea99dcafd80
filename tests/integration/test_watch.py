import os
import pty
import re
import select
import signal
import subprocess

import pytest

from tests.support.bridge import source
from tests.support.ports import free_port
from tests.support.process import COMMAND, clean_environment, run_command
from tests.support.waiting import TIMEOUT, wait_until


@pytest.fixture(scope="module")
def bridge(module_rig, broker, simulator):
    sources = [
        source("grouped", simulator.endpoint, ["ns=2;s=Counter", "ns=2;s=Oven/Humidity"]),
        source("records", simulator.endpoint, publish={"format": "record", "attributes": "payload"}),
    ]
    bridge = module_rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    bridge.wait_for_event("source.streaming", 2)
    return bridge


def idle_config(rig, url):
    sources = [source("press", f"opc.tcp://127.0.0.1:{free_port()}")]
    return rig.bridge({"mqtt": {"url": url}, "sources": sources}, start=False).path


def test_it_follows_a_bridge_without_disturbing_it(rig, bridge):
    watch = rig.command("watch", bridge.path)
    watch.wait_for_line("Oven/Humidity=null (BadSensorFailure)")
    watch.wait_for_line(" Counter=")
    assert watch.stop() == 0
    assert [line.split(":")[0] for line in watch.stdout[-2:]] == ["grouped", "records"]
    assert all(line.endswith("0 gaps, 0 dropped, 0 missing, 0 repeats") for line in watch.stdout[-2:])
    assert bridge.events("broker.disconnected") == []


def test_every_format_shows_the_users_names_and_units(rig, broker, simulator):
    nodes = [
        {"node_id": "nsu=urn:opcua2mqtt:simulator;s=Press/Temp", "name": "die", "unit": "degC"},
        {"path": "/Objects/Press/Force", "name": "force"},
    ]
    formats = ("grouped", "record", "tag", "state")
    sources = [source(each, simulator.endpoint, nodes, {"format": each}) for each in formats[2:]]
    sources += [source(each, simulator.endpoint, nodes, {"format": each, "topic": each}) for each in formats[:2]]
    for entry in sources:
        entry["id"] = f"as-{entry['id']}"
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    alone = rig.command("watch", bridge.path)
    asking = rig.command("watch", bridge.path, "--ask-server")

    def shows(watch, format_name, pattern):
        watch.wait_for(lambda: re.search(f"as-{format_name} .*{pattern}", "\n".join(watch.stdout)), pattern)

    for each in formats:
        shows(alone, each, "die=[0-9.]+ degC")
        shows(asking, each, "die=[0-9.]+ degC")
        shows(alone if each in ("tag", "state") else asking, each, "force=[0-9.]+ kN")
    bridge.stop()
    for each in ("tag", "state"):
        shows(alone, each, "UncertainNoCommunicationLastUsableValue")
    assert not [line for line in alone.stdout if "IGNORING" in line or "HOLE" in line]


def test_a_terminal_gets_a_table(bridge):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(pattern):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return re.search(pattern, screen)

    environment = clean_environment({"TERM": "xterm", "COLUMNS": 120, "LINES": 30})
    watch = subprocess.Popen([*COMMAND, "watch", bridge.path], stdout=theirs, env=environment)
    try:
        wait_until(lambda: shows(rb"grouped +Counter +\d+ s +Good +\d+"), "a row of the table")
        watch.send_signal(signal.SIGINT)
        wait_until(lambda: shows(rb"records: \d+ messages"), "the summary")
        assert watch.wait(TIMEOUT) == 0
    finally:
        watch.kill()
        os.close(ours)
        os.close(theirs)


def test_it_ends_after_its_duration(bridge):
    result = run_command("watch", bridge.path, "--duration", "500ms")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-1].startswith("records: ")


def test_it_reports_what_is_amiss_and_outlasts_the_broker(rig):
    broker = rig.broker()
    sender = rig.subscriber(broker, "unused")

    def send(seq, *more, retain=False):
        pairs = [("opcua.source", "press"), ("opcua.stream", "s"), ("opcua.seq", str(seq)), *more]
        sender.publish("opcua/127.0.0.1/press", '{"temp": 1, "ts_us": 1}', pairs, retain)

    send(1, retain=True)
    watch = rig.command("watch", idle_config(rig, broker.url))
    watch.wait_for_line("WATCHING")
    sender.publish("opcua/127.0.0.1/press", "not ours")
    for seq in (10, 13, 11, 13):
        send(seq)
    send(14, ("opcua.gap", "1000000-2000000"), ("opcua.dropped", "3"))
    watch.wait_for_line("#14")
    broker.restart()
    watch.wait_for(lambda: sender.subscriptions == sum("WATCHING" in line for line in watch.stdout) == 2, "its return")
    send(99)
    watch.wait_for_line("#99")
    assert watch.stop() == 0

    kinds = re.findall(r" ([A-Z]+): ", "\n".join(watch.stdout))
    assert kinds == ["WATCHING", "IGNORING", "HOLE", "LATE", "REPEAT", "GAP", "DROPPED", "LOST", "WATCHING"]
    assert watch.stdout[-1] == "press: 6 messages, 5 values, 0 bad, 1 gaps, 3 dropped, 1 missing, 1 repeats"


def test_an_absent_broker_is_a_failure(rig):
    url = f"ws://127.0.0.1:{free_port()}/mqtt"
    result = run_command("watch", idle_config(rig, f"{url}?key=hunter2"))
    assert result.returncode == 1
    assert "hunter2" not in result.stderr
    assert result.stderr.startswith(f"Cannot watch {url}: ")
