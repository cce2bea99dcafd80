"""From a message's bytes to what is shown."""

import io
import json

import pytest
from rich.console import Console

from opcua2mqtt.cli.watch.delivery import parse_delivery
from opcua2mqtt.cli.watch.filters import without_overlap
from opcua2mqtt.cli.watch.numbering import Finding
from opcua2mqtt.cli.watch.tally import Tally
from opcua2mqtt.cli.watch.views import Board, Lines

OURS = [("opcua.source", "press"), ("opcua.stream", "s1"), ("opcua.seq", "7")]
HOSTILE = "\x1b[2J\x9b1A\u202e\n[bold]x[/nothing]"


def grouped(values=None, seq=7, stream="s1", **attributes):
    attributes = {"source": "press", "stream": stream, "seq": seq} | attributes
    payload = json.dumps((values or {"temp": 1}) | {"ts_us": 1}).encode()
    return parse_delivery(payload, [(f"opcua.{name}", str(value)) for name, value in attributes.items()])


def drawn(board):
    console = Console(file=io.StringIO(), width=200, height=30)
    console.print(board)
    return console.file.getvalue()


def test_a_list_goes_on_in_a_second_property():
    lists = [
        ("opcua.bad_status", "a=BadSensorFailure"),
        ("opcua.bad_status", "b=Bad"),
        ("opcua.unsupported", "c=Double"),
    ]
    delivery = parse_delivery(b'{"a": null, "b": null, "c": null, "d": 1.5, "ts_us": 1}', OURS + lists)
    assert [each[:3] for each in delivery.readings] == [
        ("a", None, "BadSensorFailure"),
        ("b", None, "Bad"),
        ("c", None, "unsupported Double"),
        ("d", 1.5, ""),
    ]


def test_a_record_with_its_attributes_in_the_payload():
    record = {"node_id": "i=5", "value": 2, "status_good": False, "status_code": 0x808C0000, "_attributes": dict(OURS)}
    delivery = parse_delivery(json.dumps(record).encode(), [])
    assert (delivery.source, delivery.seq, delivery.readings) == ("press", 7, [("i=5", 2, "BadSensorFailure", "")])


@pytest.mark.parametrize(
    ("payload", "properties"),
    [
        (b"\xff", OURS),
        (b"[]", OURS),
        (b"{}", OURS),
        (b'{"ts_us": 1}', []),
        (b'{"ts_us": 1, "_attributes": 3}', OURS),
        (b'{"ts_us": 1}', [*OURS[:2], ("opcua.seq", "9" * 5000)]),
        (b'{"ts_us": 1}', [*OURS, ("opcua.part", "3/2")]),
        (b'{"ts_us": 1}', [*OURS, ("opcua.part", "9999999999/9999999999")]),
        (b'{"ts_us": 1}', [*OURS, ("opcua.dropped", "many")]),
    ],
)
def test_other_messages_are_not_ours(payload, properties):
    assert parse_delivery(payload, properties) is None


def test_gaps_drops_and_overflows_are_reported_once():
    tally = Tally()
    message = grouped(gap="1000000-3500000", dropped=4, overflow="temp")
    gap, dropped, overflow = tally.add(message)
    assert "for 2.5 s" in gap.text
    assert "4 message" in dropped.text
    assert "temp" in overflow.text
    assert [finding.kind for finding in tally.add(message)] == ["repeat"]
    assert tally.add(grouped(seq=8, dropped=4)) == []
    assert (tally.gaps, tally.dropped, tally.repeats, tally.values) == (1, 4, 1, 2)


def test_each_stream_has_its_own_numbering():
    tally = Tally()
    messages = [grouped(seq=50), grouped(seq=1, stream="s2"), grouped(seq=51), grouped(seq=3, stream="s2")]
    assert [finding.kind for message in messages for finding in tally.add(message)] == ["stream", "hole"]
    assert tally.missing == 1


def test_text_from_outside_stays_text(capsys):
    board = Board({"press": Tally()})
    for view in (Lines(), board):
        view.show("press", grouped({HOSTILE: HOSTILE}, bad_status=f"{HOSTILE}={HOSTILE}"))
        view.report("press", Finding("overflow", HOSTILE))
    lines = capsys.readouterr().out
    assert len(lines.splitlines()) == 2
    for output in (lines, drawn(board)):
        assert output.replace("\n", "").isprintable()
        assert output.count("[bold]x[/nothing]") == 4


def test_a_bad_tag_is_on_the_screen_however_many_there_are():
    board = Board({"press": Tally()})
    board.show("press", grouped({f"tag{index}": 0 for index in range(10_000)}, bad_status="tag9999=BadSensorFailure"))
    screen = drawn(board)
    assert "tag9999" in screen
    assert len(screen.splitlines()) < 30
    assert len(board._rows) < 1000


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["a/b", "a/c", "a/b/c"], ["a/b", "a/c", "a/b/c"]),
        (["a/b", "a/b"], ["a/b"]),
        (["a/b", "a/c/d", "a", "a/#"], ["a/#"]),
        (["a/+/c", "a/b/+", "x"], ["a/+/+", "x"]),
    ],
)
def test_subscriptions_never_overlap(filters, expected):
    assert without_overlap(filters) == expected
