"""ExtensionObjects of the length -1, in each place where a server can put one."""

import pytest
from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import DecodeError
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.replies import Reply, open_reply
from tests.support import wire
from tests.support.fake_space import DEFINITION
from tests.support.wire import BYTE, NULL, STRING, STRUCTURE, array, pack, without_length

BAD = ua.StatusCode(StatusCodes.BadNoMatch)
NOTE = ua.DiagnosticInfo(AdditionalInfo="note")
PARAMETERS = ua.AdditionalParametersType([ua.KeyValuePair(ua.QualifiedName("Key"), ua.Variant("value"))])
WHERE = ua.ContentFilterResult([ua.ContentFilterElementResult(BAD, [BAD, BAD], [NOTE])], [NOTE])


def value(encoding, body):
    """As a Variant."""
    return bytes([STRUCTURE]) + without_length(encoding, body)


def standard(body):
    encoding = getattr(ua.ObjectIds, f"{type(body).__name__}_Encoding_DefaultBinary")
    return without_length(encoding, struct_to_binary(body))


async def test_values_of_known_types_are_read_to_their_own_ends(plc):
    plc.space.define("Part", ("Name", STRING), ("Count", BYTE))
    plc.space.define("Holder", ("Any", STRUCTURE), ("After", BYTE))
    body = wire.text("bolt") + b"\3"
    part = {"Name": "bolt", "Count": 3}
    assert await plc.read(
        value("Part.bin", body),
        bytes([0x80 | STRUCTURE]) + array([without_length("Part.bin", body)] * 2),
        wire.structure("Holder.bin", without_length("Part.bin", body) + b"\4"),
        value("Holder.bin", wire.extension("Part.bin", body) + b"\5"),
        bytes([STRUCTURE]) + standard(ua.Range(0, 10)),
        value(0, b""),
        wire.int32(7),
    ) == [part, [part, part], {"Any": part, "After": 4}, {"Any": part, "After": 5}, {"Low": 0, "High": 10}, None, 7]
    assert not plc.batch.unsupported
    assert not plc.batch.statuses


async def test_definitions_are_read_to_their_own_ends(plc):
    plc.space.subtype("State", 29, wire.enum_definition("Off", "On"))
    plc.space.define("Inner", ("X", BYTE))
    plc.space.define("T", ("State", "State"), ("Inner", "Inner"))
    for name, encoding in (("State", 123), ("Inner", 122), ("T", 122)):
        sized = plc.space.attributes[wire.as_node(name), DEFINITION]
        plc.space.set(name, value(encoding, sized[len(value(encoding, b"")) :]), DEFINITION)
    assert await plc.decode("T", pack("iB", 1, 9)) == {"State": 1, "Inner": {"X": 9}}


async def test_the_body_of_an_unknown_type_is_never_taken_for_the_next_value(plc):
    assert await plc.read(wire.int32(1), value("Unknown.bin", b"\1" + wire.int32(666)), wire.int32(2)) == [1, None, 2]
    assert plc.batch.statuses == {1: StatusCodes.BadDecodingError}


@pytest.mark.parametrize(
    "body",
    [
        ua.MonitoringFilterResult(),
        ua.EventFilterResult([BAD], [NOTE], WHERE),
        ua.AggregateFilterResult(),
        ua.DataChangeNotification([ua.MonitoredItemNotification(1, ua.DataValue(ua.Variant("text")))], [NOTE]),
        ua.StatusChangeNotification(BAD, NOTE),
        ua.EventNotificationList([ua.EventFieldList(1, [ua.Variant(1.5), ua.Variant("text")])]),
        PARAMETERS,
    ],
    ids=lambda body: type(body).__name__,
)
def test_what_a_service_sends_is_passed_over_exactly(body):
    reader = Reader(standard(body) + pack("I", 77))
    reader.skip_extension_object()
    assert reader.uint32() == 77


def test_an_additional_header_is_passed_over_or_named():
    def reply(header):
        return Reply(wire.response("Read", b"")[:-3] + header + pack("I", 77), 0)

    assert open_reply(reply(standard(PARAMETERS)), "Read")[0].uint32() == 77
    assert open_reply(reply(b"\0\0\1" + NULL), "Read")[0].uint32() == 77
    with pytest.raises(DecodeError, match="unknown type ns=1;s=Vendor with no length"):
        open_reply(reply(without_length("Vendor", b"\1\2")), "Read")
