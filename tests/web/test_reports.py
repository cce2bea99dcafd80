import pytest

from opcua2mqtt.status import BrokerStatus
from opcua2mqtt.web.overview import ERROR_SHOWN_FOR, EXAMPLES
from tests.web.site import add_source


@pytest.mark.parametrize(
    ("sources", "broker", "denied", "expected"),
    [
        (["streaming", "failed"], "connected", {}, 200),
        ([], "connected", {}, 200),
        (["connecting"], "connected", {}, 503),
        (["streaming"], "connecting", {}, 503),
        (["streaming"], "connected", {"plant/press": "Not authorized"}, 503),
    ],
)
def test_readiness(site, sources, broker, denied, expected):
    for state in sources:
        add_source(site.status, state, {}).state = state
    site.status.brokers["mqtt"].state, site.status.brokers["mqtt"].denied = broker, denied
    assert (site.get("/readyz").status, site.get("/healthz").status) == (expected, 200)


def test_readiness_says_which_part_is_at_fault(site):
    add_source(site.status, "press", {}).enter("connecting", "connection refused")
    site.status.brokers["mqtt"].state, site.status.brokers["mqtt"].denied = (
        "connected",
        {"plant/press": "Not authorized"},
    )
    site.status.brokers["cloud"] = BrokerStatus(reason="timed out", will_refusal="Not authorized")
    site.status.outbox.disk_error = "disk I/O error"
    default = {"state": "connected", "reason": "Not authorized", "denied_topics": 1, "will_refusal": None}
    cloud = {"state": "connecting", "reason": "timed out", "denied_topics": 0, "will_refusal": "Not authorized"}
    assert site.json("/readyz") == {
        "ready": False,
        "problems": [
            "no source is streaming",
            "the outbox's disk fails",
            "broker mqtt denies messages",
            "broker cloud is not connected",
        ],
        "sources": {"press": {"state": "connecting", "reason": "connection refused"}},
        "outbox": {"state": "ok", "messages": 0, "disk_error": "disk I/O error"},
        "broker": default,
        "brokers": {"mqtt": default, "cloud": cloud},
    }


def test_long_lists_of_nodes_are_counted_and_cut(site):
    add_source(site.status, "press", {}).groups[""].refused = {f"tag{n}": "BadNodeIdUnknown" for n in range(5000)}
    refused = site.json("/api/status")["sources"][0]["refused"]
    assert (refused["count"], len(refused["first"]), refused["first"][0]) == (5000, EXAMPLES, "tag0: BadNodeIdUnknown")


def test_a_last_error_counts_from_its_end_and_then_clears(site):
    source = add_source(site.status, "press", {})
    source.enter("connecting", "link lost")
    source.last_error_us -= 3600 * 10**6
    source.enter("streaming")
    site.status.outbox.last_error = "full"
    site.status.brokers["mqtt"].last_error = "timed out"

    def errors():
        status = site.json("/api/status")
        return [part["last_error"] for part in (*status["sources"], status["outbox"], *status["brokers"])]

    assert [error["text"] for error in errors() if error["age"] < 60] == ["link lost", "full", "timed out"]
    for part in (source, site.status.outbox, site.status.brokers["mqtt"]):
        part.last_error_us -= int(ERROR_SHOWN_FOR * 10**6)
    assert errors() == [None, None, None]
