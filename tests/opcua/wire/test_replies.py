"""What a response can make asyncua's parser do."""

import pytest
from asyncua import ua

from opcua2mqtt.errors import DecodeError
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.replies import parse
from tests.support.wire import NULL, array, pack, text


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
