from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.model import Gap, Message
from opcua2mqtt.stream import records
from opcua2mqtt.stream.cursor import Cursor
from tests.outbox.box import attribute, spans

seeded = settings(derandomize=True, deadline=None)
gaps = st.builds(
    lambda start, length, goes_on, stale: Gap(start, start + length, "a cause", goes_on, stale),
    st.integers(0, 500),
    st.integers(0, 100),
    st.booleans(),
    st.booleans(),
)


def on(topics):
    return [Message(topic, b"", {}, {}, 1) for topic in topics]


def restarted(cursor):
    return records.load(records.dump(records.GroupRecord([cursor]))).cursors[0]


def test_gaps_that_wait_together_are_one_and_last_until_the_message():
    cursor = Cursor(1, "mqtt")
    assert cursor.declare(Gap(30, 40, "a cause"))
    assert not cursor.declare(Gap(10, 20, "another", until_next_message=True))
    assert cursor.number([], 45) == []
    cursor.end_cycle()
    assert attribute(cursor.number(on("aa"), 50), "gap") == ["10-50", None]


def test_a_gap_in_the_middle_of_a_cycle_is_told_to_each_topic_again():
    cursor = Cursor(1, "mqtt")
    cursor.declare(Gap(10, 20, "a cause"))
    cursor.number(on("a"), 50)
    assert cursor.declare(Gap(50, 60, "a cause"))
    assert spans(cursor.number(on("ab"), 70)) == [(10, 60)] * 2


def test_a_copy_moves_on_by_itself():
    cursor = Cursor(1, "mqtt")
    cursor.declare(Gap(10, 20, "a cause"))
    cursor.copy().number(on("a"), 50)
    messages = cursor.number(on("a"), 50)
    assert (attribute(messages, "seq"), spans(messages)) == (["1"], [(10, 20)])


@seeded
@given(st.lists(st.one_of(gaps, st.text("abc", max_size=4), st.sampled_from(["end", "restart"])), max_size=30))
def test_numbers_have_no_holes_and_each_topic_of_the_next_cycle_hears_of_each_gap(steps):
    cursor = Cursor(1, "mqtt")
    numbered = []
    open_gaps = []  # each with the topics that have heard of it
    for step in steps:
        if isinstance(step, Gap):
            cursor.declare(step)
            open_gaps.append((step, set()))
        elif step == "restart":
            cursor = restarted(cursor)
        elif step == "end":
            cursor.end_cycle()
            open_gaps = [(gap, told) for gap, told in open_gaps if not told]
        else:
            for message in cursor.number(on(step), 1000):
                numbered.append(message)
                for gap, told in open_gaps:
                    if message.topic not in told:
                        told.add(message.topic)
                        ((start, end),) = spans([message])
                        assert start <= gap.from_us
                        assert end >= (1000 if gap.until_next_message else gap.to_us)
    assert attribute(numbered, "seq") == [str(seq + 1) for seq in range(len(numbered))]
    assert set(attribute(numbered, "stream")) <= {cursor.stream}
    assert cursor.keyframe_owed == any(isinstance(step, Gap) and step.stale for step in steps)
