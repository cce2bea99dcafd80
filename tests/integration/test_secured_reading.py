"""Every policy, mode and identity against the simulator, and what a listener on the wire or in the logs can learn."""

import base64
import copy

import pytest
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyNone

from tests.pki.site import COMBINATIONS, PASSWORD, Site, failure, wait_for_values

MODES = [("none", "none"), ("basic256sha256", "sign"), ("basic256sha256", "sign_and_encrypt")]


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def plc(module_rig, site):
    return module_rig.simulator_thread(counter_period=0.1, security=site.simulator_security())


def test_every_combination_reads_and_none_shows_the_password(rig, site, plc):
    cases = {"-".join(case): case for case in [*COMBINATIONS, ("none", "none", "username")]}
    relays = {id: rig.relay(plc, record=True) for id in cases}
    sources = [site.source(id, relays[id], *case) for id, case in cases.items()]
    bridge = rig.bridge({"sources": sources}, "--print")
    for id in cases:
        first, second, *_ = wait_for_values(bridge, id)
        assert second["Counter"] == first["Counter"] + 1
    assert bridge.stop() == 0
    for id, (policy, mode, identity) in cases.items():
        sent = bytes(relays[id].to_server)
        assert PASSWORD.encode() not in sent, id
        assert (b"Counter" in sent) == (mode != "sign_and_encrypt"), id
        assert f"#{policy.replace('_', '')}".encode() in sent.lower().replace(b"_", b""), id
        if mode == "sign":
            assert (site.user.der in sent) == (identity == "certificate"), id


@pytest.mark.parametrize("token_policy", [SecurityPolicyNone.URI, None], ids=["policy None", "policy left out"])
def test_a_server_that_asks_for_a_readable_password_gets_it_only_if_allowed(rig, site, plc, monkeypatch, token_policy):
    endpoints = copy.deepcopy(plc.simulator.access.endpoints)
    for endpoint in endpoints:
        endpoint.UserIdentityTokens = [
            ua.UserTokenPolicy("username", ua.UserTokenType.UserName, None, None, token_policy)
        ]
    monkeypatch.setattr(plc.simulator.access, "endpoints", endpoints)
    cases = {f"{mode}-{allow}": (policy, mode, allow) for policy, mode in MODES for allow in (False, True)}
    relays = {id: rig.relay(plc, record=True) for id in cases}
    sources = [
        site.source(id, relays[id], policy, mode, "username", auth={"allow_plaintext_password": allow})
        for id, (policy, mode, allow) in cases.items()
    ]
    bridge = rig.bridge({"sources": sources}, "--print")
    for id, (_, mode, allow) in cases.items():
        # A token policy that is left out means the channel's.
        readable = mode == "none" or (mode == "sign" and token_policy is not None)
        if readable and not allow:
            assert "auth.allow_plaintext_password" in failure(bridge, id)
        else:
            wait_for_values(bridge, id)
        assert (PASSWORD.encode() in relays[id].to_server) == (readable and allow), id


def test_no_secret_shows_anywhere_at_debug_level(rig, site, plc):
    wrong, for_broker, for_page = "Wrong-Kx7-0815", "Broker-Kx7-4711", "Token-Kx7-1234-5678"
    broker = rig.broker(users={"bridge": for_broker})
    subscriber = rig.subscriber(broker, username="bridge", password=for_broker)
    relay = rig.relay(plc)
    config = {
        "log": {"level": "debug"},
        "http": {"token": for_page},
        "mqtt": {"url": broker.url, "username": "bridge", "password": for_broker},
        "sources": [
            site.source("named", relay, identity="username"),
            site.source("plain", relay, "none", "none", "username"),
            site.source("keyed", relay, identity="certificate"),
            site.source("wrong", relay, identity="username", auth={"password": wrong}),
        ],
    }
    bridge = rig.bridge(config)
    failure(bridge, "wrong")
    for id in ("named", "plain", "keyed"):
        bridge.wait_for_event("source.streaming", source=id)
    relay.cut()
    for id in ("named", "plain", "keyed"):
        bridge.wait_for_event("source.streaming", 2, source=id)
    subscriber.wait_for("opcua2mqtt/+/sources/wrong", where=lambda message: message.payload["state"] == "failed")
    pages = [bridge.get(path, {"Authorization": f"Bearer {for_page}"}) for path in ("/metrics", "/readyz", "/healthz")]
    assert [status for status, _ in pages] == [200] * 3
    assert bridge.stop() == 0

    seen = "\n".join([*bridge.stdout, *bridge.stderr, *(text for _, text in pages), repr(subscriber.messages)]).encode()
    seen += b"".join(path.read_bytes() for path in bridge.state_dir.rglob("*") if path.is_file())
    words = [word.encode() for word in (PASSWORD, wrong, for_broker, for_page)]
    keys = [line for made in (site.client, site.user) for line in made.key_pem.splitlines()[1:-2]]
    for secret in (*words, *(word.hex().encode() for word in words), *map(base64.b64encode, words), *keys):
        assert secret not in seen


def test_a_secured_session_is_resumed_after_a_restart(rig, broker, site, plc):
    subscriber = rig.subscriber(broker)
    ids = ("username", "certificate")
    sources = [site.source(id, plc, "aes256_sha256_rsapss", identity=id) for id in ids]
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources})
    for id in ids:
        subscriber.wait_for(f"opcua/+/{id}")
    assert bridge.stop() == 0
    sessions = plc.create_session_calls
    bridge.start()
    for id in ids:
        bridge.wait_for_event("source.resumed", source=id)
    assert plc.create_session_calls == sessions
