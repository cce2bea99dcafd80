"""One bridge against node-opcua's real alarms. Each test leaves the server with none."""

import json
from itertools import count
from pathlib import Path

import pytest

from tests.support.bridge import source
from tests.support.node_server import FOLDER
from tests.support.waiting import wait_until

TOPIC = "opcua/127.0.0.1/plc"
FIELDS = ["PartId", "Result/Force", "Span", "PartID"]
GROUPS = [
    {"id": "all", "mode": "events", "events": {"fields": FIELDS, "queue_size": 100}},
    {"id": "severe", "mode": "events", "events": {"min_severity": 100, "types": ["AlarmConditionType", "Nonesuch"]}},
    {"id": "plant", "mode": "events", "events": {"notifier": "/Objects/Plant"}},
    {"id": "parts", "mode": "events", "events": {"types": ["nsu=urn:opcua2mqtt:simulator;s=PartEventType"]}},
    {"id": "nowhere", "mode": "events", "events": {"notifier": "/Objects/Types"}},
]


class Site:
    """The server, a link that can be cut, the bridge, and what a subscriber has had since the test began."""

    def __init__(self, rig):
        faults = Path(__file__).parents[1] / "faults" / "node_faults.js"
        journal = rig.folder / "journal"
        self.server = rig.node_server(modules=[FOLDER / "alarms.js", faults], journal=journal, counterPeriodMs=500)
        self.set("Pressure", 85)
        self.relay = rig.relay(self.server)
        broker = rig.broker()
        self.subscriber = rig.subscriber(broker)
        plc = source("plc", self.relay.endpoint) | {"groups": GROUPS}
        self.bridge = rig.bridge({"mqtt": {"url": broker.url, "client_id": "b"}, "sources": [plc]})
        self.first = 0
        self._numbers = count(0, 1000)

    def set(self, name, value):
        self.server.ask("write", path=f"Plant/{name}", value=value)

    def events(self, group="all"):
        return [each for each in self.subscriber.messages[self.first :] if each.topic == f"{TOPIC}/{group}"]

    def wait_for_event(self, where, group="all"):
        return wait_until(lambda: [each for each in self.events(group) if where(each.payload)], "an event")[0]

    def wait_for_list(self, expected, group="all", current=True):
        """`expected` has each alarm's name, and whether it is active and acknowledged."""

        def newest():
            lists = self.subscriber.on(f"{TOPIC}/{group}/active")
            conditions = [each["condition"] for each in lists[-1].payload["alarms"]] if lists else []
            states = sorted((each["name"], each["active"], each["acked"]) for each in conditions)
            return lists and (states, lists[-1].payload["current"]) == (expected, current) and lists[-1]

        return wait_until(newest, f"the list {expected} of {group}")

    def raise_parts(self, how_many, **options):
        first = next(self._numbers)
        self.server.ask("raiseParts", first=first, count=how_many, **options)
        return [f"P{number}" for number in range(first, first + how_many)]

    def wait_for_parts(self, parts):
        """Returns all that have come, without those that the broker was given twice."""
        self.wait_for_event(lambda event: event["fields"]["PartId"] == parts[-1])
        by_number = {each.properties["opcua.seq"]: each.payload["fields"]["PartId"] for each in self.events()}
        return [part for part in by_number.values() if part]

    @property
    def gaps(self):
        return [each.properties["opcua.gap"] for each in self.events() if "opcua.gap" in each.properties]

    def subscription_id(self):
        self.wait_for_parts(self.raise_parts(1))
        return int(self.events()[-1].properties["opcua.subscription_id"])

    def clear(self):
        for name in ("Level", "Pressure", "Flow"):
            self.set(name, 50)
            self.server.ask("settle", name=name)
        self.subscription_id()
        self.wait_for_list([])
        self.first = len(self.subscriber.messages)


@pytest.fixture(scope="module")
def running(module_rig):
    site = Site(module_rig)
    site.first_lists = {
        group: site.wait_for_list([("PressureAlarm", True, False)], group) for group in ("all", "severe", "plant")
    }
    site.clear()
    return site


@pytest.fixture
def site(running):
    yield running
    running.clear()


def test_an_alarm_from_before_the_start_is_listed_and_repeated(running):
    for group, message in running.first_lists.items():
        assert message.retain and "opcua.seq" not in message.properties
        repeat = running.subscriber.on(f"{TOPIC}/{group}")[0]
        assert repeat.properties["opcua.keyframe"] == "true"
        assert message.payload["alarms"] == [repeat.payload]
    assert repeat.payload["event_type"] == "ExclusiveLimitAlarmType"
    assert repeat.payload["source_node"] == "ns=2;s=Plant/Tank"
    assert repeat.payload["condition"] == {
        "id": "ns=2;s=PressureAlarm",
        "name": "PressureAlarm",
        "branch_id": None,
        "retain": True,
        "enabled": True,
        "active": True,
        "acked": False,
        "confirmed": None,
        "suppressed": None,
        "limit": "High",
        "comment": None,
    }


def test_fields_and_subtypes_and_what_the_server_lacks(site):
    [part] = site.raise_parts(1, scrap=True)
    event = site.wait_for_event(lambda event: event["fields"]["PartId"] == part)
    assert event.payload["fields"] == {
        "PartId": part,
        "Result/Force": 4.5,
        "Span": {"Low": 1, "High": 2},
        "PartID": None,
    }
    assert (event.payload["event_type"], "condition" in event.payload) == ("ScrapEventType", False)
    assert "fields" not in site.wait_for_event(lambda event: event["event_type"] == "ScrapEventType", "parts").payload
    assert site.subscriber.on("opcua2mqtt/b/sources/plc")[-1].payload["refused"].keys() == {
        "all/fields/PartID",
        "severe/types/Nonesuch",
        "nowhere/notifier",
    }
    assert not [each for each in site.subscriber.on(f"{TOPIC}/severe") if "condition" not in each.payload]
    assert not [each for each in site.subscriber.on(f"{TOPIC}/parts") if "condition" in each.payload]


def test_check_names_what_the_server_lacks(site, rig):
    check = rig.command("check", site.bridge.path, "--json")
    assert check.wait() == 1
    findings = [each for each in json.loads("\n".join(check.stdout))["checks"] if each["check"] in ("events", "alarms")]
    failed = {each["name"]: each["detail"] for each in findings if each["result"] == "failed"}
    assert failed.keys() == {"all/fields/PartID", "severe/types/Nonesuch", "nowhere"}
    assert "did you mean 'PartId'" in failed["all/fields/PartID"]
    assert [each["result"] for each in findings if each["name"] == "plant"] == ["passed", "passed"]


def test_an_acknowledgement_elsewhere_and_a_branch(site):
    site.set("Flow", 99)
    assert site.wait_for_list([("FlowAlarm", True, False)]).payload["alarms"][0]["condition"]["limit"] == "HighHigh"
    [row] = [
        each for each in json.loads(site.bridge.get("/api/status")[1])["alarms"]["first"] if "/all" in each["origin"]
    ]
    assert (row["name"], row["limit"], row["current"]) == ("2:Tank FlowAlarm", "HighHigh", True)
    assert 'opcua_active_alarms{group="all",source="plc"} 1.0' in site.bridge.get("/metrics")[1]
    site.server.ask("acknowledge", name="Flow")
    assert site.wait_for_list([("FlowAlarm", True, True)]).payload["alarms"][0]["condition"]["comment"] == "Seen"
    site.set("Level", 85)
    site.set("Level", 50)
    branch = site.wait_for_event(lambda event: event.get("condition", {}).get("branch_id"))
    with_branch = [("FlowAlarm", True, True), ("LevelAlarm", False, True), ("LevelAlarm", True, False)]
    assert branch.payload in site.wait_for_list(with_branch).payload["alarms"]
    assert not [each for each in site.events() if "opcua.keyframe" in each.properties]


def test_a_cut_link_and_a_kill_lose_nothing_and_hide_no_return_to_normal(site):
    subscription_id = site.subscription_id()
    site.first = len(site.subscriber.messages)
    site.set("Level", 85)
    site.wait_for_event(lambda event: event["condition"]["active"], "severe")
    site.relay.refuse()
    parts = site.raise_parts(30)
    site.relay.restore()
    site.wait_for_parts(parts)
    parts += site.raise_parts(30)
    site.bridge.kill()
    parts += site.raise_parts(30)
    site.set("Level", 50)
    site.bridge.start()
    assert site.wait_for_parts(parts) == parts
    assert site.wait_for_event(lambda event: not event["condition"]["active"], "severe").payload["severity"] < 100
    assert (site.gaps, site.subscription_id()) == ([], subscription_id)


def test_a_full_queue_is_a_gap_without_an_overflow_event(site):
    parts = site.raise_parts(150)
    assert site.wait_for_parts(parts) == parts[50:]
    assert "opcua.gap" in site.events()[0].properties


def test_an_alarm_that_ended_while_we_were_away_leaves_the_list(site):
    site.set("Level", 85)
    site.wait_for_list([("LevelAlarm", True, False)])
    subscription_id = site.subscription_id()
    site.relay.refuse()
    site.server.ask("deleteSubscription", subscriptionId=subscription_id)
    site.set("Level", 50)
    site.server.ask("settle", name="Level")
    site.set("Pressure", 85)
    site.wait_for_list([("LevelAlarm", True, False)], current=False)
    site.relay.restore()
    site.wait_for_list([("PressureAlarm", True, False)])
    assert site.gaps


def test_a_server_that_cannot_refresh(site):
    site.server.ask("refuseRefresh", refuse=True)
    site.server.ask("requireRefresh")
    site.set("Level", 85)
    site.wait_for_list([("LevelAlarm", True, False)], current=False)
    assert "BadNotImplemented" in site.bridge.wait_for_event("source.revised", group="all")["granted"]
    site.server.ask("refuseRefresh", refuse=False)
    site.wait_for_list([("LevelAlarm", True, False)])
    assert not [each for each in site.subscriber.on(f"{TOPIC}/all") if "Refresh" in each.payload["event_type"]]


def test_check_warns_of_a_refused_refresh_only_where_the_list_is_published(site, rig):
    groups = [{"id": "both", "mode": "events"}, {"id": "news", "mode": "events", "publish": {"format": "event"}}]
    path = rig.new_folder("check") / "bridge.yaml"
    path.write_text(
        json.dumps(site.bridge.config | {"sources": [source("plc", site.relay.endpoint) | {"groups": groups}]})
    )
    site.server.ask("refuseRefresh", refuse=True)
    check = rig.command("check", path, "--json")
    check.wait()
    site.server.ask("refuseRefresh", refuse=False)
    findings = json.loads("\n".join(check.stdout))["checks"]
    results = {each["name"]: each["result"] for each in findings if each["check"] == "alarms"}
    assert results == {"both": "warning", "news": "skipped"}


def test_a_clean_stop_says_that_the_list_is_not_current(site):
    site.set("Level", 85)
    site.wait_for_list([("LevelAlarm", True, False)])
    site.bridge.stop()
    site.wait_for_list([("LevelAlarm", True, False)], current=False)
    site.bridge.start()
