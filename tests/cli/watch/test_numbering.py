from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.cli.watch.numbering import MAX_REMEMBERED, Numbering


def feed(*messages):
    numbering = Numbering()
    arguments = [message if isinstance(message, tuple) else (message,) for message in messages]
    return [f"{kind}: {text}" for each in arguments for kind, text in numbering.see(*each)], numbering.missing


def test_counting_starts_wherever_the_stream_is():
    assert feed(41, 42, 43) == ([], 0)


def test_holes_and_repeats_are_named():
    assert feed(1, 3, 7, 7, 1) == (
        [
            "hole: message 2 is missing",
            "hole: messages 4 to 6 are missing",
            "repeat: message 7 came again",
            "repeat: message 1 came again",
        ],
        4,
    )


def test_a_late_message_fills_its_hole_once():
    findings, missing = feed(1, 5, 3, 3)
    assert findings[1:] == ["late: message 3 came after all", "repeat: message 3 came again"]
    assert missing == 2


def test_a_message_from_before_the_start_is_no_repeat():
    assert feed(5, 4) == (["late: message 4 is older than the first one seen"], 0)


def test_parts_are_no_repeats():
    assert feed((1, 2, 3), (1, 3, 3), (2, 1, 2), (2, 2, 2), 3) == ([], 0)


def test_a_repeated_part_is_one():
    assert feed((1, 1, 2), (1, 1, 2), (1, 2, 2)) == (["repeat: part 1/2 of message 1 came again"], 0)


def test_a_missing_part_is_a_hole_until_it_comes():
    assert feed(1, (2, 1, 3), (2, 3, 3), 3) == (["hole: message 2 lacks some of its parts"], 1)
    assert feed(1, (2, 1, 3), (2, 3, 3), 3, (2, 2, 3))[1] == 0


def test_memory_is_bounded_and_the_count_is_not():
    numbering = Numbering()
    for seq in range(0, 6 * MAX_REMEMBERED + 1, 2):
        numbering.see(seq, 1, 2)
    assert numbering.missing == 6 * MAX_REMEMBERED
    assert max(map(len, (numbering._holes, numbering._parts_seen, numbering._incomplete))) == MAX_REMEMBERED


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 2)), max_size=60))
def test_any_order_agrees_with_plain_sets(draws):
    def parts_of(seq):
        return seq % 3 + 1

    pieces = [(seq, draw % parts_of(seq) + 1, parts_of(seq)) for seq, draw in draws]
    findings, missing = feed(0, *pieces, 13)
    whole = [seq for seq in range(1, 13) if sum(piece[0] == seq for piece in set(pieces)) == parts_of(seq)]
    assert missing == 12 - len(whole)
    assert sum(finding.startswith("repeat") for finding in findings) == len(pieces) - len(set(pieces))
