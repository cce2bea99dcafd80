"""The certificates and the policy of older controllers, against a stack that shares no code with ours."""

from tests.pki.factory import certificate, lax, rsa_key
from tests.pki.site import IDENTITIES, MODES, PASSWORD, Site, failure, wait_for_values


def test_a_certificate_that_spells_out_critical_false(rig):
    site = Site(rig.new_folder("site"), server=lax(certificate()))
    relay = rig.relay(rig.node_server(**site.node_options()), record=True)
    sources = [site.source(identity, relay, mode="sign", identity=identity) for identity in IDENTITIES]
    sources.append(site.source("unsecured", relay, "none", "none", "username"))
    bridge = rig.bridge({"sources": sources}, "--print")
    for source in sources:
        assert "Counter" in wait_for_values(bridge, source["id"])[0]
    assert PASSWORD.encode() not in relay.to_server


def test_basic256_with_a_weak_key_works_only_where_it_is_named(rig):
    site = Site(rig.new_folder("site"), server=certificate(key=rsa_key("weak", 1024)))
    plc = rig.node_server(**site.node_options(policies=["basic256", "basic256sha256"]))
    old = [site.source(f"{mode}-{who}", plc, "basic256", mode, who) for mode in MODES for who in IDENTITIES]
    bridge = rig.bridge({"sources": [*old, site.source("newer", plc)]}, "--print")
    for source in old:
        assert "Counter" in wait_for_values(bridge, source["id"])[0]
    assert "weak key of 1024 bits" in failure(bridge, "newer")
    assert any("basic256 is deprecated" in str(log) for log in bridge.logs if log["level"] == "warning")
