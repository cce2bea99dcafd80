"""Channel renewal against the simulator, which is made to grant short lifetimes by a clock that is hours off."""

import copy
from collections import Counter
from datetime import timedelta

from asyncua.common.connection import SecureConnection

from tests.pki.site import Site, assert_unbroken, wait_for_values
from tests.support.waiting import wait_until


def test_renewal_holds_with_a_fast_clock_and_with_a_slow_one(rig, monkeypatch):
    grant, grants = SecureConnection.open, Counter()

    def grant_briefly(connection, parameters, server):
        grants[connection] += 1
        result = copy.deepcopy(grant(connection, parameters, server))
        result.SecurityToken.RevisedLifetime = 4000
        result.SecurityToken.CreatedAt += timedelta(hours=5 if grants[connection] % 2 else -5)
        return result

    monkeypatch.setattr(SecureConnection, "open", grant_briefly)
    site = Site(rig.folder)
    plc = rig.simulator_thread(counter_period=0.02, security=site.simulator_security())
    sources = [
        site.source("busy", plc, subscribe={"publishing_interval": "20ms"}),
        site.source("signed", plc, "aes256_sha256_rsapss", "sign"),
        site.source("quiet", plc, nodes=["ns=2;s=Types/Int32"], subscribe={"publishing_interval": "5s"}),
    ]
    bridge = rig.bridge({"sources": sources}, "--print")
    wait_until(lambda: sum(count > 2 for count in list(grants.values())) == 3, "two renewals of each channel")
    wait_for_values(bridge, "quiet", 1)
    assert_unbroken(bridge, "busy", "signed")
