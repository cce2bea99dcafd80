from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.model import Message
from opcua2mqtt.outbox.rows import Entry, as_stored, overhead_of, pack, repack, runs, sizes_of, unpack

seeded = settings(derandomize=True, deadline=None)
SHARED = [{"opcua.endpoint": "opc.tcp://plc", "opcua.source": "a", "opcua.stream": each} for each in "\1\2"]


def messages(shared):
    own = st.dictionaries(st.sampled_from(["opcua.seq", "opcua.gap"]), st.text(max_size=9))
    fields = st.text(min_size=1, max_size=9), st.binary(max_size=300), st.sampled_from(shared), own, st.integers(0, 9)
    seq = st.integers(0, 1 << 62)
    return st.lists(st.builds(Message, *fields, st.none() | st.text(max_size=9), seq), min_size=1, max_size=20)


def row_of(run):
    return pack("cloud", Entry(3, 2, True, False, 10, 20, run), run, range(100, 100 + len(run)))


@seeded
@given(messages(SHARED[:1]))
def test_a_row_gives_back_its_messages_and_is_the_sum_of_their_sizes(run):
    row = row_of(run)
    stored = unpack(row)
    assert list(stored.values()) == [(100 + i, 3, 2, True, False, 20, *message) for i, message in enumerate(run)]
    assert stored == as_stored(Entry(3, 2, True, False, 10, 20, run), 100)
    assert list(stored) == list(range(100, row.id + 1))
    assert row.size == overhead_of(stored[100]) + sum(sizes_of(stored.values()))


@seeded
@given(messages(SHARED[:1]), st.sets(st.integers(100, 119)))
def test_a_row_that_is_shortened_keeps_its_id_and_those_of_its_messages(run, gone):
    row = row_of(run)
    remaining = [stored for stored in unpack(row).values() if stored.id not in gone] or [unpack(row)[100]]
    shortened = repack(row.id, row.broker, row.since_us, remaining)
    assert list(unpack(shortened).values()) == remaining
    assert (shortened.id, shortened.since_us, shortened.messages) == (row.id, 10, len(remaining))


@seeded
@given(messages(SHARED), st.integers(1, 2000))
def test_runs_keep_the_order_and_the_bound_and_share_their_attributes(all_messages, max_bytes):
    found = list(runs(all_messages, max_bytes))
    assert [message for run in found for message in run] == all_messages
    for run in found:
        assert len(run) == 1 or sum(sizes_of(run)) <= max_bytes
        assert all(message.shared_attributes == run[0].shared_attributes for message in run)


def test_a_row_holds_at_most_a_thousand_messages():
    assert list(map(len, runs([Message("a", b"", SHARED[0], {}, 1)] * 2500, 1 << 30))) == [1000, 1000, 500]
