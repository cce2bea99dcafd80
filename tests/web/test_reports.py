import pytest

from opcua2mqtt.web.reports import EXAMPLES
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
    site.status.broker.state, site.status.broker.denied = broker, denied
    assert (site.get("/readyz").status, site.get("/healthz").status) == (expected, 200)


def test_readiness_says_which_part_is_at_fault(site):
    add_source(site.status, "press", {}).enter("connecting", "connection refused")
    site.status.broker.state, site.status.broker.denied = "connected", {"plant/press": "Not authorized"}
    assert site.json("/readyz") == {
        "ready": False,
        "sources": {"press": {"state": "connecting", "reason": "connection refused"}},
        "outbox": {"state": "ok", "messages": 0},
        "broker": {"state": "connected", "reason": "Not authorized", "denied_topics": 1},
    }


def test_long_lists_of_nodes_are_counted_and_cut(site):
    add_source(site.status, "press", {}).refused = {f"tag{n}": "BadNodeIdUnknown" for n in range(5000)}
    refused = site.json("/api/status")["sources"][0]["refused"]
    assert (refused["count"], len(refused["first"]), refused["first"][0]) == (5000, EXAMPLES, "tag0: BadNodeIdUnknown")
