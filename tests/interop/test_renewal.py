"""Channel renewal against node-opcua, which drops a channel whose keys run out, with its clock five hours slow."""

import time

from opcua2mqtt.simulator import SECURE_POLICIES
from tests.pki.site import Site, assert_unbroken, wait_for_values
from tests.support.node_server import FOLDER
from tests.support.waiting import wait_until

LOAD = [f"ns=2;s=Load/{number}" for number in range(300)]


def test_renewal_holds_under_load_and_on_a_quiet_channel(rig):
    site = Site(rig.folder)
    options = {"serverOptions": {"defaultSecureTokenLifetime": 5000}, "modules": [FOLDER / "renewals.js"]}
    plc = rig.node_server(start=False, loadTags=len(LOAD), loadPeriodMs=100, **site.node_options(**options))
    plc.env["NODE_OPTIONS"] = f'--require "{FOLDER / "slow_clock.js"}"'
    plc.start()
    relay = rig.relay(plc)
    quiet = {"nodes": ["ns=2;s=Press/Temp"], "subscribe": {"publishing_interval": "10s"}}
    sources = [
        site.source("load", relay, SECURE_POLICIES[2], nodes=["ns=2;s=Counter", *LOAD]),
        site.source("signed", relay, SECURE_POLICIES[1], "sign"),
        site.source("quiet", relay, **quiet),
        site.source("open", relay, "none", "none", **quiet),
    ]
    bridge = rig.bridge({"sources": sources}, "--print")
    assert 4.9 < (time.time() - wait_for_values(bridge, "signed")[0]["ts_us"] / 1e6) / 3600 < 5.1

    def renewed():
        time.sleep(0.3)
        return len(counts := plc.ask("renewals")) == len(sources) and min(counts) >= 2

    wait_until(renewed, "two renewals of each channel")
    for id in ("quiet", "open"):
        wait_for_values(bridge, id, 1)
    assert_unbroken(bridge, "load", "signed")
    assert relay.connections == 2 * len(sources) - 1
