import sys

import pytest

from tests.support.bridge import source

BREAK_AND_RUN = """
import importlib, sys
module, owner, method = sys.argv.pop(1).split(":")
async def broken(*_):
    raise RuntimeError("a fault of ours")
setattr(getattr(importlib.import_module("opcua2mqtt." + module), owner), method, broken)
importlib.import_module("opcua2mqtt.cli").main()
"""


@pytest.mark.parametrize("part", ["outbox:Outbox:maintain", "opcua.session.calls:Session:keep_alive"])
def test_a_task_that_dies_takes_the_process_down(rig, broker, simulator, part):
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": [source("a", simulator.endpoint)]}, start=False)
    bridge.command = [sys.executable, "-c", BREAK_AND_RUN, part, "run", bridge.path]
    bridge.start()
    assert bridge.wait() == 1
    assert "a fault of ours" in bridge.wait_for_event("bridge.crashed")["exception"]
