"""What a response can make asyncua's parser do."""

import pytest
from asyncua import ua

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.model import EPOCH_TICKS
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.replies import Reply, open_reply, parse
from tests.support.wire import NULL, array, extension, node_id, pack, text


def application(urls, uri=NULL, name=b"\0", kind=0):
    return Reader(uri + NULL + name + pack("i", kind) + NULL * 2 + urls)


def test_a_negative_length_does_not_step_backwards():
    with pytest.raises(DecodeError, match="cannot be decoded"):
        parse(application(pack("ii", 1000, -4)), ua.ApplicationDescription)


def test_the_number_of_fields_is_limited_for_the_whole_response():
    reader = application(array([NULL] * 70_000))
    assert len(parse(reader, ua.ApplicationDescription).DiscoveryUrls) == 70_000
    reader.pos = 0
    with pytest.raises(DecodeError, match="limit of 131072 fields"):
        parse(reader, ua.ApplicationDescription)


def test_invalid_utf8_becomes_text_that_can_be_written():
    bad = text(b"a\xff")
    parsed = parse(application(array([bad]), bad, b"\2" + bad), ua.ApplicationDescription)
    assert {parsed.ApplicationUri, parsed.ApplicationName.Text, *parsed.DiscoveryUrls} == {"a\ufffd"}


def test_an_unknown_enumeration_value_is_our_own_error():
    with pytest.raises(DecodeError, match="ApplicationDescription cannot be decoded"):
        parse(application(NULL, kind=77), ua.ApplicationDescription)


@pytest.mark.parametrize(
    "extras",
    [
        b"\0" + NULL + bytes(3),
        b"\0" + array([]) + bytes(3),
        b"\x10" + text("why") + NULL + bytes(3),
        b"\0" + array([text("word")]) + bytes(3),
        b"\0" + NULL + extension(1, b"more"),
    ],
    ids=["null strings", "no strings", "diagnostics", "strings", "additional header"],
)
@pytest.mark.parametrize("type_id", [pack("BBH", 1, 0, 829), node_id(829)])
def test_the_body_is_found_behind_any_header(type_id, extras):
    ticks = EPOCH_TICKS + 70
    body, sent_us = open_reply(Reply(type_id + pack("qII", ticks, 5, 0) + extras + pack("I", 42), 0), "Publish")
    assert (body.uint32(), sent_us) == (42, 7)
