import base64

import pytest

from tests.web.site import Site, add_source

TOKEN = "sésame:42"
GUARDED = ("/", "/page.js", "/api/status", "/api/tags")
OPEN = ("/healthz", "/readyz", "/metrics")


def basic(login):
    return b"Basic " + base64.b64encode(login.encode())


def statuses(site, **headers):
    return {site.get(path, **headers).status for path in GUARDED}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:9484", "[::1]:9484"])
def test_without_a_token_a_loopback_host_may_look(site, host):
    assert statuses(site, Host=host) == {200}


@pytest.mark.parametrize(
    "host", ["plant.example", "localhost.example", "127.0.0.1.example", "192.0.2.10", "[", "é", ""]
)
def test_without_a_token_another_host_is_refused(site, host):
    assert statuses(site, Host=host) == {403}


def test_without_a_token_a_listener_on_all_interfaces_refuses_and_says_what_to_do():
    with Site(host="0.0.0.0") as site:
        assert statuses(site, Host="localhost") == {403}
        assert "OPCUA2MQTT_HTTP__TOKEN" in site.get("/").text


@pytest.mark.parametrize("header", [f"Bearer {TOKEN}".encode(), basic(f"anyone:{TOKEN}"), basic(f":{TOKEN}")])
def test_the_token_opens_the_page_under_any_host(header):
    with Site(token=TOKEN) as site:
        assert statuses(site, Authorization=header, Host="plant.example") == {200}


@pytest.mark.parametrize("header", [b"", b"Bearer", b"Bearer s", b"Bearer \xff", b"Basic a", basic("anyone:wrong")])
def test_with_a_token_even_loopback_needs_it(header):
    with Site(token=TOKEN) as site:
        assert statuses(site, Authorization=header) == {401}
        assert site.get("/").headers["WWW-Authenticate"].startswith("Basic ")


def test_the_pages_own_requests_need_the_token_and_raise_no_dialogue():
    with Site(token=TOKEN) as site:
        response = site.get("/api/status", **{"X-Requested-With": "fetch"})
        assert response.status == 401
        assert response.headers["WWW-Authenticate"].startswith("Bearer ")


def test_a_token_in_the_address_does_not_count():
    with Site(token="abc") as site:
        assert site.get("/?token=abc").status == 401


def test_probes_and_metrics_need_no_token_and_hold_no_values():
    with Site(token=TOKEN) as site:
        add_source(site.status, "press", {"recipe": "hidden-blend"})
        site.status.brokers["mqtt"].state = "connected"
        for path in OPEN:
            response = site.get(path, Host="plant.example")
            assert response.status == 200
            assert not any(secret in response.text for secret in ("recipe", "hidden-blend", TOKEN))


def test_the_page_may_load_nothing_from_outside(site):
    policy = site.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert {source for rule in policy.split(";") for source in rule.split()[1:]} == {"'none'", "'self'"}
