import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.model import Batch
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.decode import read_results
from tests.formats.batches import make_batch, make_source, make_table
from tests.opcua.generated import number, read_body


def test_a_keyframe_holds_each_tags_last_value_and_status():
    table = make_table(make_source())
    table.remember(make_batch(("a", 1, 1), ("b", 2, 1), ("b", 3, 2), statuses={0: 0x8000_0000, 1: 0x8000_0000}))
    table.remember(make_batch(("a", 4, 3), ("d", None, 3), statuses={1: 0x4000_0000}, unsupported={1: "Float"}))
    keyframe = table.keyframe(table.handles())
    assert (keyframe.handles, keyframe.values, keyframe.origin) == ([0, 1, 3], [4, 3, None], "keyframe")
    assert (keyframe.statuses, keyframe.unsupported) == ({2: 0x4000_0000}, {2: "Float"})


def test_times_survive_where_the_response_is_not_kept():
    table = make_table(make_source())
    batch, _ = read_results(Reader(read_body([b"\x0d\1\1" + number(2**56, 8) + number(2**57, 8)])))
    batch.decode_again = None
    batch.received_us = 1
    table.remember(batch)
    keyframe = table.keyframe([0])
    assert (keyframe.source_ticks, keyframe.server_ticks) == ([2**56], [2**57])


def test_a_handle_never_passes_to_another_tag():
    table = make_table(make_source())
    a, b, c, _ = table.tags
    table.remember(make_batch(("a", 1, 1), ("b", 2, 1)))
    assert table.adopt([c, a, b._replace(node_id=c.node_id)]) == [2, 0, 4]
    assert (len(table), table.names[1], table.keyframe(table.handles()).handles) == (3, "b", [0])
    assert table.adopt([b]) == [1]
    assert not table.keyframe(table.handles())  # what it held before it left is no longer current


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.permutations(range(4)), st.integers(1, 4), st.booleans(), st.booleans()), max_size=30))
def test_the_last_values_are_right_however_they_were_packed(responses):
    table = make_table(make_source())
    expected = {}
    for step, (order, count, bad, looked_at) in enumerate(responses):
        status = 0x8000_0000 if bad else 0
        value = b"\x0f\6" + number(step, 4) + number(status, 4) + number(1, 8) * 2
        batch, _ = read_results(Reader(read_body([value] * count)))
        assert batch.decode_again
        batch = batch.take(range(count)) if step % 3 == 0 else batch
        batch.handles = order[:count]
        batch.received_us = step + 1
        table.remember(batch)
        expected |= dict.fromkeys(batch.handles, (step, status, None, step + 1))
        if looked_at or step == len(responses) - 1:
            assert {handle: table.reading(handle)[1:] for handle in range(4) if table.has_value(handle)} == expected


def test_tags_that_seldom_change_do_not_hold_on_to_anothers_old_values():
    table = make_table(make_source())
    table.adopt([table.tags[0]._replace(name=str(i)) for i in range(300)])
    tracemalloc.start()
    for handle in range(5, 300):
        table.remember(Batch([4, handle], ["x" * 100_000, 1], [0, 0], [0, 0], received_us=1, subscription_id=7))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert len(table.keyframe(table.handles())) == 296
