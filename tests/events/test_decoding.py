"""From a server's bytes to events, with what no proper encoder would write."""

import pytest
from asyncua import ua
from asyncua.ua.ua_binary import variant_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.opcua.events.selection import STANDARD, make_event
from opcua2mqtt.opcua.subscription.monitored import SelectedField, Selection
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.event_fields import EventFields
from opcua2mqtt.opcua.wire.notifications import notification
from tests.support import wire

DENIED = ua.StatusCode(StatusCodes.BadUserAccessDenied)


def field_list(*values):
    variants = [each if isinstance(each, bytes) else variant_to_binary(ua.Variant(each)) for each in values]
    return wire.pack("I", 0) + wire.array(variants)


def decoded(*parts):
    return notification(Reader(wire.pack("Iq", 1, 0) + wire.array(parts)), collector=EventFields)


def event_of(standard, *values, fields=(), names=()):
    row = field_list(*(standard.get(name) for name in STANDARD), *values)
    [read] = decoded(wire.extension(916, wire.array([row]))).batch.values
    return make_event(read, Selection(fields, condition_id=False), names, "T", 1)


def test_a_status_or_a_wrong_type_in_a_standard_field_costs_only_that_field():
    event = event_of(
        {"Retain": True, "Severity": "high", "Message": 5, "LimitState/CurrentState": DENIED, "SourceName": "s"}
    )
    assert (event.severity, event.message, event.source_name) == (None, None, "s")
    assert (event.condition.retain, event.condition.limit, event.condition.id) == (True, None, None)


def test_further_fields_are_null_with_their_reason():
    names = ("Denied", "Quality", "Udt", "Twice", "Unknown")
    fields = [SelectedField(name, (), is_status=name == "Quality") for name in (*names[:4], "Twice")]
    event = event_of({}, DENIED, DENIED, wire.structure("x", b"1"), DENIED, [1.5], fields=fields, names=names)
    assert event.fields == dict(zip(names, (None, "BadUserAccessDenied", None, [1.5], None), strict=True))
    assert (event.bad_fields, event.unsupported_fields) == ({"Denied": DENIED.value}, {"Udt": "ExtensionObject"})
    assert event.condition is None


@pytest.mark.parametrize("wrap", [wire.extension, wire.without_length])
def test_several_parts_with_or_without_their_length(wrap):
    message = decoded(*(wrap(916, wire.array([field_list(None, text)])) for text in "ab"))
    assert ([each.values[1] for each in message.batch.values], message.damage) == (["a", "b"], None)


def test_events_before_an_undecodable_one_are_kept_and_the_loss_is_told():
    message = decoded(wire.extension(916, wire.array([field_list(None, "a"), field_list(b"\x3f"), field_list("c")])))
    assert (len(message.batch), message.damage) == (1, "the server sent a value of unknown type 63")
