"""Policies, modes, identities and refusals against Milo, with all of its optional checks of certificates."""

from types import SimpleNamespace

import pytest

from interop.tests.partners import start_milo
from opcua2mqtt.simulator import SECURE_POLICIES
from tests.pki.factory import certificate
from tests.pki.site import COMBINATIONS, IDENTITIES, MODES, PASSWORD, failure, wait_for_values
from tests.support.process import run_command


def test_every_combination_reads(rig, site, milo):
    cases = {"-".join(case): case for case in [*COMBINATIONS, ("none", "none", "username")]}
    relay = rig.relay(milo, record=True)
    bridge = rig.bridge({"sources": [site.source(id, relay, *case) for id, case in cases.items()]}, "--print")
    for id in cases:
        first, second, *_ = wait_for_values(bridge, id)
        assert second["Counter"] > first["Counter"]
    assert bridge.stop() == 0
    assert PASSWORD.encode() not in relay.to_server


def test_basic256_reads_where_it_is_named(rig, site, version):
    plc = start_milo(rig, version, discoveryEndpoint=True, **site.node_options(policies=["basic256"]))
    sources = [site.source(f"{mode}-{who}", plc, "basic256", mode, who) for mode in MODES for who in IDENTITIES]
    bridge = rig.bridge({"sources": sources}, "--print")
    for source in sources:
        assert "Counter" in wait_for_values(bridge, source["id"])[0]


def test_each_refusal_is_final_after_one_attempt(rig, site, milo):
    certificate("stranger", uri="urn:test:stranger").save(site.pki, "stranger")
    stranger = {"cert": "stranger.der", "key": "stranger.key.pem"}
    cases = {
        "password": ({"identity": "username", "auth": {"password": "wrong"}}, "auth.password"),
        "user": ({"identity": "certificate", "auth": stranger}, "as a trusted user certificate"),
        "client": ({"cert": stranger}, f"Install {site.pki / 'stranger.der'} (SHA-1"),
    }
    relays = {id: rig.relay(milo) for id in cases}
    sources = [site.source(id, relays[id], **changes) for id, (changes, _) in cases.items()]
    bridge = rig.bridge({"sources": sources}, "--print")
    assert bridge.wait() == 3
    for id, (_, words) in cases.items():
        assert words in failure(bridge, id)
        assert relays[id].connections == 2  # discovery and the secured channel


@pytest.fixture(scope="module")
def hardened(version_rig, version, site):
    """Laid out as Milo's example is: secured endpoints at /milo, and an open one at /milo/discovery.

    Its certificate is made by Milo, and the bridge's by `cert create`.
    """
    folder = version_rig.new_folder("hardened")
    assert run_command("cert", "create", cwd=folder).returncode == 0
    (own,) = folder.rglob("*.der")
    (key,) = folder.rglob("*.pem")
    plc = start_milo(
        version_rig,
        version,
        path="/milo",
        discoveryEndpoint=True,
        policies=SECURE_POLICIES,
        anonymous=False,
        users={"reader": PASSWORD},
        trustedClients=[own],
    )
    return SimpleNamespace(plc=plc, cert={"cert": own, "key": key, "trust_server_certs": [plc.certificate]})


@pytest.mark.parametrize("suffix", ["", "/discovery"])
def test_discovery_has_a_path_of_its_own(rig, site, hardened, suffix):
    address = SimpleNamespace(endpoint=hardened.plc.endpoint + suffix)
    bridge = rig.bridge({"sources": [site.source("a", address, identity="username", cert=hardened.cert)]}, "--print")
    bridge.wait_for(lambda: bridge.printed or bridge.events("source.disconnected"), "the first attempt")
    assert bridge.events("source.disconnected") == []
    assert wait_for_values(bridge, "a")
    # Milo's certificate has an empty country, which makes the cryptography package warn.
    assert [line for line in bridge.stderr if not line.startswith("{")] == []
