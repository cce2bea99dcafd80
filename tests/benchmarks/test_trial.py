"""A benchmark that missed a loss would publish figures for work that was not done."""

import pytest

from benchmarks import measures, trial
from benchmarks.rows import Row
from benchmarks.servers import start_server
from benchmarks.subjects import ASYNCUA, BRIDGE, Subjects
from benchmarks.work import Work

ROW = Row("small", "Small", Work("prepared", tags=50, sources=2, depth=3, interval=0.2, response_size=100))


@pytest.fixture(scope="module")
def server(module_rig):
    return start_server(module_rig, ROW.work)


def started(rig, server, subject):
    one = trial.Trial(rig, Subjects(rig.new_folder("keys"), ""), subject, ROW, server)
    measures.start_up(one)
    server.ask("flow")
    one.wait_for_values(3 * ROW.work.cycle)
    return one


def test_all_values_of_the_bridge_are_counted(rig, server):
    one = started(rig, server, BRIDGE)
    one.finish()
    assert one.counter.values == sum(count for _, count in server.ask("sent"))


def test_a_trial_fails_when_values_are_missing(rig, server, monkeypatch):
    one = started(rig, server, ASYNCUA)
    monkeypatch.setattr(trial, "_PATIENCE", 0.5)
    with one.suspended():
        server.ask("burst", cycles=1)
        with pytest.raises(AssertionError, match="values are missing"):
            one.finish()


def test_a_trial_fails_when_the_bridge_declares_a_gap(rig, server):
    one = started(rig, server, BRIDGE)
    server.restart()
    one.process.wait_for(lambda: one.counter.trouble, "a message with a gap")
    with pytest.raises(AssertionError, match=r"opcua\.gap"):
        one.finish()
