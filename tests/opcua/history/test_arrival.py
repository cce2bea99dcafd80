"""How long a history that lags is waited for, and what then counts as complete."""

from types import SimpleNamespace

import pytest

from opcua2mqtt.model import now_us
from opcua2mqtt.opcua.history import arrival
from opcua2mqtt.opcua.history.slicing import Entry
from tests.formats.batches import make_batch, make_source, make_table, ticks

SECOND = 1_000_000


@pytest.mark.parametrize(
    ("live", "newest", "is_complete", "waited"),
    [
        pytest.param(("old", 50), None, True, 0, id="no change since before the gap"),
        pytest.param(("new", 250), ("other", 201), True, 0, id="past the gap's end"),
        pytest.param(("new", 150), ("new", 150), True, 0, id="up to the live value"),
        pytest.param(("new", 150), ("old", 140), False, 30, id="behind the live value"),
        pytest.param(("new", 250), ("old", 199), False, 30, id="short of the gap's end"),
        pytest.param(("same", 199), ("same", 50), True, 5, id="stamped anew by the subscription"),
        pytest.param(("same", 150), ("same", 50), True, 30, id="stamped anew by a start"),
        pytest.param(None, ("old", 50), False, 30, id="no live value"),
        pytest.param(("new", 150), None, False, 0, id="no history"),
    ],
)
def test_a_gap_from_100_to_200(monkeypatch, live, newest, is_complete, waited):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(arrival, "time", SimpleNamespace(monotonic=lambda: clock.now))
    tags = make_table(make_source())
    if live:
        tags.remember(make_batch(("a", live[0], live[1] * SECOND)))
    deadlines = arrival.Deadlines(now_us() + SECOND)
    seen = arrival.Arrival([0], ticks(100 * SECOND), ticks(200 * SECOND), deadlines)
    for _ in range(10):
        seen.note_live(tags)
        seen.note_newest({0: Entry(ticks(newest[1] * SECOND), newest[0])} if newest else {}, monitored=[0])
        if not seen.awaited:
            break
        clock.now += deadlines.pause()
    assert (seen.awaited, not seen.missing, clock.now - 1000) == (set(), is_complete, waited)
