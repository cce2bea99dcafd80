"""The judge of the fault tests must itself see a loss."""

import json

import pytest

from tests.faults.audit import Change, audit
from tests.support.subscriber import Received

CHANGES = [Change(value * 10, value) for value in range(6)]


def judge(*messages):
    """Each is (seq, value), or (seq, value, further attributes)."""

    def received(seq, value, more=None):
        pairs = {"opcua.stream": "s", "opcua.seq": str(seq)} | (more or {})
        raw = json.dumps({"Counter": value, "ts_us": value * 10}).encode()
        return Received("a", raw, list(pairs.items()), None, False, 1)

    return audit(CHANGES, [received(*message) for message in messages], 0, 60)


@pytest.mark.parametrize(
    ("notice", "lost"),
    [({}, [2, 3]), ({"opcua.gap": "15-25"}, [3]), ({"opcua.gap": "15-45"}, []), ({"opcua.overflow": "Counter"}, [])],
)
def test_a_missing_change_is_lost_unless_it_is_declared(notice, lost):
    result = judge((1, 0), (2, 1), (2, 1), (3, 4, notice), (4, 5))
    assert [change.value for change in result.lost] == lost
    assert (result.made, result.delivered, result.declared, result.repeats) == (6, 4, 2 - len(lost), 1)
    assert result.wrongs == []


@pytest.mark.parametrize(("last", "wrong"), [((4, 1), "came after"), ((3, 3), "other data"), ((9, 3), "missing")])
def test_disorder_is_noticed(last, wrong):
    (found,) = judge((1, 0), (2, 1), (3, 2), last).wrongs
    assert wrong in found
