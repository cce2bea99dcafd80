"""Events for tests without a server."""

from itertools import count

from opcua2mqtt.model import Condition, Event

_numbers = count(1)


def alarm(name, severity=700, *, retain=True, active=True, branch=None, message="High", ts_us=None):
    number = next(_numbers)
    condition = Condition(name, name, branch, retain, True, active, False, None, None, None, None)
    return Event(str(number), "AlarmConditionType", "i=1", "Tank", severity, message, ts_us or number, condition)


def ended(name, severity=0, **keys):
    return alarm(name, severity, retain=False, active=False, **keys)
