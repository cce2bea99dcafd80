"""Both modes and the type table against node-opcua."""

import pytest

from tests.support.bridge import source
from tests.support.checks import assert_recent
from tests.support.reading_suite import MODES, ReadingSuite, start_site

STAMP_US = 1_791_793_864_123_000  # 2026-10-12T08:31:04.123Z


@pytest.fixture(scope="module")
def site(module_rig, node_server):
    sources = [
        source(f"stamped-{format}-{mode}", node_server.endpoint, ["ns=2;s=Stamped"], {"format": format}, mode=mode)
        for mode in MODES
        for format in ("grouped", "record")
    ]
    return start_site(module_rig, node_server, sources)


class TestNodeOpcua(ReadingSuite):
    @pytest.mark.parametrize("mode", MODES)
    def test_ts_us_is_the_source_time(self, site, mode):
        message = site.subscriber.wait_for(f"opcua/+/stamped-grouped-{mode}")[0]
        assert message.payload == {"Stamped": 7, "ts_us": STAMP_US}

    @pytest.mark.parametrize("mode", MODES)
    def test_picoseconds_do_not_spoil_the_server_time(self, site, mode):
        record = site.subscriber.wait_for(f"opcua/+/stamped-record-{mode}/Stamped")[0].payload
        assert record["source_timestamp_ms"] == STAMP_US // 1000
        assert_recent(record["server_timestamp_ms"] / 1000)
