"""Policies, modes, identities and refusals against a stack that shares no code with ours."""

import pytest

from opcua2mqtt.pki import make_key_pair, save_key_pair
from tests.pki.factory import authority, certificate, revocation_list, rsa_key, write
from tests.pki.site import COMBINATIONS, PASSWORD, Site, failure, wait_for_values


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def plc(module_rig, site):
    return module_rig.node_server(**site.node_options())


def test_every_combination_reads(rig, site, plc):
    cases = {"-".join(case): case for case in [*COMBINATIONS, ("none", "none", "username")]}
    relay = rig.relay(plc, record=True)
    bridge = rig.bridge({"sources": [site.source(id, relay, *case) for id, case in cases.items()]}, "--print")
    for id in cases:
        first, second, *_ = wait_for_values(bridge, id)
        assert second["Counter"] > first["Counter"]
    assert bridge.stop() == 0
    assert PASSWORD.encode() not in relay.to_server


def test_each_refusal_is_final_after_one_attempt(rig, site, plc):
    certificate("stranger", uri="urn:test:stranger").save(site.pki, "stranger")
    stranger = {"cert": "stranger.der", "key": "stranger.key.pem"}
    cases = {
        "password": ({"identity": "username", "auth": {"password": "wrong"}}, "auth.password"),
        "user": ({"identity": "certificate", "auth": stranger}, "as a trusted user certificate"),
        "client": ({"cert": stranger}, f"Install {site.pki / 'stranger.der'} (SHA-1"),
    }
    relays = {id: rig.relay(plc) for id in cases}
    sources = [site.source(id, relays[id], **changes) for id, (changes, _) in cases.items()]
    bridge = rig.bridge({"sources": sources}, "--print")
    assert bridge.wait() == 3
    for id, (_, words) in cases.items():
        assert words in failure(bridge, id)
        assert relays[id].connections == 2  # discovery and the secured channel


def test_a_secured_session_is_resumed_on_a_new_channel(rig, site, plc):
    relay, ids = rig.relay(plc), ("anonymous", "username", "certificate")
    bridge = rig.bridge({"sources": [site.source(id, relay, identity=id) for id in ids]}, "--print")
    for id in ids:
        wait_for_values(bridge, id)
    sessions = plc.ask("requests")["CreateSession"]
    cuts = 3  # node-opcua tells the new session of the move only now and then
    for cut in range(1, cuts + 1):
        relay.cut()
        for id in ids:
            bridge.wait_for_event("source.resumed", cut, source=id)
            bridge.wait_for_event("source.streaming", cut + 1, source=id)
    # node-opcua cannot activate a session again for a user certificate, so that subscription moves to a new one.
    assert plc.ask("requests")["CreateSession"] <= sessions + cuts
    assert bridge.stop() == 0


def test_large_keys_chains_and_the_certificates_that_we_make(rig):
    root = authority()
    middle, large = authority("middle", issuer=root), rsa_key("large", 4096)
    server = certificate(issuer=middle, key=large, hosts=["plc.example"])
    site = Site(
        rig.folder, server=server, client=certificate("bridge", issuer=middle, key=large, uri="urn:test:bridge")
    )
    write(site.server_files[0], server.pem + middle.pem + root.pem)
    write(site.pki / "own.der", site.client.der + middle.der + root.der)
    write(site.pki / "root.der", root.der)
    issuers = rig.folder / "node" / "server" / "issuers"
    for name, issuer in {"root": root, "middle": middle}.items():
        write(issuers / "certs" / f"{name}.pem", issuer.pem)
        write(issuers / "crl" / f"{name}.crl", revocation_list(issuer))
    made = make_key_pair("bridge", "urn:test:made", ["gateway"])
    save_key_pair(made, site.pki / "made.der", site.pki / "made.pem")
    clients = [site.trusted_client, site.pki / "made.der"]
    plc = rig.node_server(**site.node_options(pkiDir=rig.folder / "node", trustedClients=clients))

    trust = {"trust_server_certs": None, "trust_ca_certs": ["root.der"], "server_name": "plc.example"}
    sources = [
        site.source("large", plc, "aes256_sha256_rsapss", identity="username", cert=trust),
        site.source("user", plc, "aes128_sha256_rsaoaep", identity="certificate", cert=trust),
        site.source("made", plc, cert=trust | {"cert": "made.der", "key": "made.pem"}),
    ]
    bridge = rig.bridge({"sources": sources}, "--print")
    for source in sources:
        assert wait_for_values(bridge, source["id"])


def test_an_ephemeral_client_waits_for_a_free_session(rig):
    site = Site(rig.folder)
    plc = rig.node_server(**site.node_options(maxSessions=1, trustedClients=None))
    cert = {
        "cert": None,
        "key": None,
        "ephemeral": True,
        "trust_server_certs": None,
        "accept_unknown_server_cert": True,
    }
    bridge = rig.bridge({"sources": [site.source("first", plc, cert=cert)]}, "--print")
    wait_for_values(bridge, "first")
    bridge.write_config({"sources": [site.source(id, plc, cert=cert) for id in ("first", "second")]})
    assert "BadTooManySessions" in bridge.wait_for_event("source.disconnected", source="second")["reason"]
    bridge.write_config({"sources": [site.source("second", plc, cert=cert)]})
    wait_for_values(bridge, "second")
    assert bridge.events("cert.accepted_unknown", fingerprint=site.server.fingerprint)
