"""A stream of events in the audit. The PLC raises an event for each step of its counter, with that number."""

import json
from dataclasses import replace

from tests.faults.plant import Line


class EventLine(Line):
    """Shows each event as a message with the counter's value, so that it is audited as values are."""

    @property
    def messages(self):
        return [_as_value(message) for message in super().messages]


def _as_value(message):
    event = message.payload
    values = {"ts_us": event["ts_us"]}
    if (event["message"] or "").startswith("Box "):
        values["Counter"] = int(event["message"].split()[1])
    elif not event["event_type"].startswith("Audit"):  # node-opcua raises those about sessions through a relay
        values["stray"] = event  # the audit reports it
    return replace(message, raw=json.dumps(values).encode())


def add_events(plant, source_id, **events):
    """For a PLC that was made with `events=True`."""
    source = plant.lines[source_id]
    plant.lines[f"{source_id}/events"] = EventLine(plant, source_id, source.plc, source.relay, "events")
    plant.sources[source_id].setdefault("groups", []).append({"id": "events", "mode": "events", "events": events})
