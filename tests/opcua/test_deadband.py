import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.nodes.deadband import Deadbands


def passing(values, statuses=None, amount=1):
    """The places of the values that pass, when each comes in a response of its own."""
    deadbands, statuses = Deadbands(), statuses or [0] * len(values)
    batches = [Batch([0], [v], [0], [0], {0: s} if s else {}) for v, s in zip(values, statuses, strict=True)]
    return [i for i, batch in enumerate(batches) if deadbands.filter(batch, {0: amount})]


@pytest.mark.parametrize(
    ("values", "places"),
    [
        ([0, 0.6, 1, 1.2, 0.3, 0.1], [0, 3, 5]),  # from the last one that passed, so a slow drift is seen
        (["a", "b"], [0, 1]),
        ([False, True, False], [0, 1, 2]),
        ([0, None, 0], [0, 1, 2]),
        ([[0, 0], [1, 1], [0, 2], [0, 2, 0]], [0, 2, 3]),
        ([2**63, 2**63 + 1, 2**63 + 2], [0, 2]),
    ],
)
def test_what_passes(values, places):
    assert passing(values) == places


def test_a_change_of_status_and_an_overflow_always_pass():
    uncertain = StatusCodes.UncertainLastUsableValue
    assert passing([5] * 6, [0, uncertain, uncertain, 0, 0x480, 0x480]) == [0, 1, 3, 4, 5]


def test_other_tags_are_untouched():
    batch = Deadbands().filter(Batch([0, 1, 0, 1], [5, 5, 5, 5], [1, 2, 3, 4], [0] * 4), {0: 1})
    assert (batch.handles, batch.source_ticks) == ([0, 1, 1], [1, 2, 4])
