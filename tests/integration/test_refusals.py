"""Which refusals end a source, which do not, and what each tells the user."""

import copy
import shlex

import pytest
from asyncua import ua
from asyncua.common.connection import SecureConnection
from asyncua.common.utils import ServiceError

from opcua2mqtt.opcua.session.connect import describe_security
from opcua2mqtt.simulator.access import GuardedServer
from tests.pki.factory import authority, certificate, revocation_list, write
from tests.pki.site import Site, failure, wait_for_values
from tests.support.process import run_command
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def plc(module_rig, site):
    return module_rig.simulator_thread(counter_period=0.1, security=site.simulator_security())


@pytest.fixture
def endpoints(plc, monkeypatch):
    """What the simulator lists, for a test to alter: none, then each policy with sign and with sign_and_encrypt."""
    altered = copy.deepcopy(plc.simulator.access.endpoints)
    monkeypatch.setattr(plc.simulator.access, "endpoints", altered)
    return altered


def test_a_bad_server_certificate_ends_the_source_before_any_session(rig, site, plc, endpoints):
    root = authority("plant")
    # Each has the simulator's own key, so nothing but our decision stands in the way of a session.
    cases = {
        "cert trust": certificate("stranger"),
        "expired on": certificate(issuer=root, days=(-9, -1)),
        "not yet valid": certificate(issuer=root, days=(1, 9)),
        "it names plc.example, and not 127.0.0.1": certificate(issuer=root, hosts=["plc.example"]),
        "is revoked": certificate(issuer=root),
        "application URI is urn:other": certificate(issuer=root, uri="urn:other"),
    }
    write(site.pki / "plant.der", root.der)
    write(site.pki / "crl" / "plant.crl", revocation_list(root, cases["is revoked"]))
    relays, sources = [], []
    for endpoint, made in zip(endpoints[1:], cases.values(), strict=True):
        endpoint.ServerCertificate = made.der
        relays.append(rig.relay(plc))
        cert = {"trust_ca_certs": ["plant.der"]}
        sources.append(site.source(f"plc{len(sources)}", relays[-1], *describe_security(endpoint), cert=cert))
    sessions = plc.create_session_calls
    bridge = rig.bridge({"sources": sources}, "--print")
    assert bridge.wait() == 3
    for number, words in enumerate(cases):
        assert words in failure(bridge, f"plc{number}")
    assert plc.create_session_calls == sessions
    assert [relay.connections for relay in relays] == [1] * len(cases)  # discovery, once
    assert [path.read_bytes() for path in (site.pki / "rejected").iterdir()] == [cases["cert trust"].der]
    assert "Traceback" not in bridge.tail()


def test_a_server_that_refuses_us_is_asked_once_and_other_sources_go_on(rig, site, plc):
    certificate("stranger", uri="urn:test:stranger").save(site.pki, "stranger")
    stranger = {"cert": "stranger.der", "key": "stranger.key.pem"}
    cases = {
        "password": ({"identity": "username", "auth": {"password": "wrong"}}, "auth.password"),
        "user": ({"identity": "certificate", "auth": stranger}, f"Install {site.pki / 'stranger.der'} on the PLC"),
        "client": ({"cert": stranger}, f"Install {site.pki / 'stranger.der'} (SHA-1"),
        "ephemeral": ({"cert": {"cert": None, "key": None, "ephemeral": True}}, "opcua2mqtt cert create"),
    }
    relays = {id: rig.relay(plc) for id in cases}
    sources = [site.source(id, relays[id], **changes) for id, (changes, _) in cases.items()]
    activations, sessions = plc.activate_session_calls, plc.session_count
    bridge = rig.bridge({"sources": [*sources, site.source("good", plc)]}, "--print")
    for id, (_, words) in cases.items():
        assert words in failure(bridge, id)
    # Ten more values take a second, in which a retry would have come many times over.
    wait_for_values(bridge, "good", len(wait_for_values(bridge, "good")) + 10)
    assert [relay.connections for relay in relays.values()] == [2] * len(cases)  # discovery and the secured channel
    assert plc.activate_session_calls == activations + 3
    assert plc.session_count <= sessions + 1
    assert bridge.stop() == 0


def test_a_password_gets_two_more_tries_and_the_outbox_drains_before_exit_3(rig, site, plc, monkeypatch):
    broker = rig.broker()
    subscriber, to_broker, to_plc = rig.subscriber(broker), rig.relay(broker), rig.relay(plc)
    to_broker.refuse()
    sources = [site.source("press", to_plc, identity="username", mode="sign")]
    bridge = rig.bridge({"mqtt": {"url": to_broker.url}, "shutdown_grace": "60s", "sources": sources})
    bridge.wait_for_event("source.streaming")
    started = plc.counter
    wait_until(lambda: plc.counter > started + 10, "values for the outbox")
    monkeypatch.setitem(plc.options.security.passwords, "reader", "changed")
    to_plc.cut()
    for seconds in (30, 600):
        bridge.wait_for_event("source.disconnected", retry_in=seconds)
        bridge.hangup()  # in place of the wait
    failure(bridge, "press")
    assert bridge.running
    to_broker.restore()
    assert bridge.wait() == 3
    assert bridge.events("bridge.stopped", left_in_outbox=0)
    subscriber.wait_for("opcua2mqtt/+/status", where=lambda message: message.payload["state"] == "offline")
    numbers = [int(message.properties["opcua.seq"]) for message in subscriber.on("opcua/+/press")]
    assert numbers
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert "BadUserAccessDenied" in subscriber.on("opcua2mqtt/+/sources/press")[-1].payload["reason"]


@pytest.mark.parametrize("status", ["BadCertificateTimeInvalid", "BadSecurityChecksFailed"])
def test_a_refusal_by_a_server_that_has_known_us_is_not_final(rig, site, plc, monkeypatch, status):
    def refuse(_der):
        raise ServiceError(getattr(ua.StatusCodes, status))

    sources = [site.source("press", plc, reconnect={"resume_window": 0})]
    bridge = rig.bridge({"mqtt": {"url": rig.broker().url}, "sources": sources})
    bridge.wait_for_event("source.streaming")
    assert bridge.stop() == 0
    with monkeypatch.context() as patch:
        patch.setattr(plc.simulator.access, "check_client", refuse)
        bridge.start()
        assert status in bridge.wait_for_event("source.disconnected", retry_in=10)["reason"]
    bridge.hangup()  # in place of the wait
    bridge.wait_for_event("source.streaming")
    assert bridge.stop() == 0


@pytest.mark.parametrize("step", ["check_client", "decrypt_user_token"], ids=["CreateSession", "ActivateSession"])
def test_a_busy_or_restarting_server_is_asked_again(rig, site, plc, monkeypatch, step):
    names = ["BadTooManySessions", "BadServerHalted", "BadShutdown", "BadResourceUnavailable", "BadServerTooBusy"]
    names += ["BadSessionIdInvalid", "BadSecureChannelIdInvalid", "BadInternalError", "BadTimeout", "BadNonceInvalid"]
    waiting, access = list(names), plc.simulator.access

    def busy(*arguments):
        if waiting:
            raise ServiceError(getattr(ua.StatusCodes, waiting.pop(0)))
        return getattr(GuardedServer, step)(access, *arguments)

    monkeypatch.setattr(access, step, busy)
    sessions = plc.session_count
    sources = [site.source("press", plc, identity="username", reconnect={"max_backoff": "50ms"})]
    bridge = rig.bridge({"sources": sources}, "--print")
    wait_for_values(bridge, "press")
    assert [event["reason"].rpartition(" ")[2] for event in bridge.events("source.disconnected")] == names
    assert plc.session_count <= sessions + 1
    assert bridge.stop() == 0


def test_a_server_that_hangs_up_on_the_secured_channel_is_asked_again(rig, site, plc, monkeypatch):
    select_policy = SecureConnection.select_policy

    def hang_up_on_a_certificate(connection, uri, peer_certificate, mode=None):
        if peer_certificate:
            for client in list(plc.simulator.server.bserver.clients):
                client.transport.abort()
        select_policy(connection, uri, peer_certificate, mode)

    with monkeypatch.context() as patch:
        patch.setattr(SecureConnection, "select_policy", hang_up_on_a_certificate)
        bridge = rig.bridge({"sources": [site.source("press", plc)]}, "--print")
        reason = bridge.wait_for_event("source.disconnected")["reason"]
    assert "If this repeats" in reason
    assert "own.der" in reason
    wait_for_values(bridge, "press")
    assert bridge.stop() == 0


def test_a_policy_that_is_not_offered_lists_those_that_are_and_nothing_weaker_is_used(rig, site, plc, endpoints):
    held_back, endpoints[:] = endpoints[2:], endpoints[:2]
    relay, sessions = rig.relay(plc), plc.create_session_calls
    bridge = rig.bridge({"sources": [site.source("press", relay)]}, "--print")
    reason = bridge.wait_for_event("source.disconnected")["reason"]
    assert reason.endswith("offers: basic256sha256 with sign, none with none")
    wait_until(lambda: relay.connections > 2, "further attempts")
    assert plc.create_session_calls == sessions
    endpoints += held_back
    wait_for_values(bridge, "press")
    assert bridge.stop() == 0


def test_a_key_that_is_missing_for_a_while_is_named_and_read_again(rig, site, plc):
    cert, key = site.user.save(rig.new_folder("user"), "user")
    relay = rig.relay(plc)
    bridge = rig.bridge(
        {"sources": [site.source("press", relay, identity="certificate", auth={"key": key})]}, "--print"
    )
    wait_for_values(bridge, "press")
    key.unlink()
    relay.cut()
    bridge.wait_for(lambda: [event for event in bridge.logs if str(key) in event.get("reason", "")], "the key's name")
    site.user.save(cert.parent, "user")
    bridge.wait_for_event("source.streaming", 2)
    assert bridge.stop() == 0


def test_first_contact_by_following_the_messages(rig, site, plc):
    pki = rig.folder / "the plant's pki"
    assert run_command("cert", "create", "--pki-dir", pki).returncode == 0
    cert = {"pki_dir": pki, "cert": "own/cert.der", "key": "private/key.pem", "trust_server_certs": None}
    # The second source keeps the process alive.
    sources = [site.source("press", plc, cert=cert), site.source("other", plc)]
    bridge = rig.bridge({"sources": sources}, "--print")

    reason = failure(bridge, "press")
    assert site.server.fingerprint in reason
    assert run_command(*shlex.split(reason[reason.index("cert trust") :])).returncode == 0
    bridge.hangup()

    reason = bridge.wait_for_event("auth.failed", 2)["reason"]
    assert f"Install {pki / 'own/cert.der'}" in reason
    write(site.trusted_client.with_name("new.der"), (pki / "own/cert.der").read_bytes())
    bridge.hangup()
    bridge.wait_for_event("source.streaming", source="press")
    assert bridge.stop() == 0
