"""What live values show of the clocks that stamp them."""

from opcua2mqtt.opcua.history.margins import for_device_clocks
from opcua2mqtt.stream.gaps.skews import Skews
from tests.formats.batches import make_batch, make_source, make_table, ticks

SECOND = 1_000_000


class Live:
    def __init__(self):
        self.tags = make_table(make_source())
        self.skews = Skews()

    def send(self, source, server):
        """Of the tag `a`, with times in seconds."""
        batch = make_batch(("a", 1, source * SECOND), server_ticks=[ticks(server * SECOND)])
        batch.received_us = server * SECOND
        self.skews.note(self.tags, batch)
        self.tags.remember(batch)

    def since(self, seconds):
        return [skew_us // SECOND for _, skew_us in self.skews.since(seconds * SECOND)]


def test_only_a_change_shows_a_clock_that_is_behind():
    live = Live()
    live.send(100, 5000)
    live.send(100, 5001)
    live.tags.forget()
    live.send(200, 5002)
    assert live.since(0) == []
    live.send(1403, 5003)
    live.tags = make_table(make_source())  # as after a lapse
    live.send(1403, 6000)
    assert live.since(5500) == [-3600]


def test_a_clock_that_was_set_right_still_counts_for_an_earlier_gap():
    live = Live()
    live.send(120, 100)
    live.send(200, 200)
    assert (live.since(150), live.since(250)) == ([20], [])


def test_margins_cover_the_near_clocks_only():
    margins = for_device_clocks([-30 * SECOND, 5 * SECOND, 3600 * SECOND])
    assert margins == (30 * SECOND, 5 * SECOND)
    assert [margins.cover(seconds * SECOND) for seconds in (-40, -30, 5, 3600)] == [False, True, True, False]
