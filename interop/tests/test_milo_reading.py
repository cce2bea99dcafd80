"""Both modes, the type table, browsing and `check` against Milo."""

import pytest

from interop.tests.partners import start_milo
from tests.support.bridge import source
from tests.support.checks import assert_rises_by_one
from tests.support.process import run_command
from tests.support.reading_suite import MODES, ReadingSuite, start_site
from tests.support.type_table import STRUCTURES, TYPES, UNSUPPORTED, type_nodes

LOAD_TAGS = 1200
TEMPERATURE = {"node_id": "ns=2;s=Press/Temp", "name": "temperature"}
DEADBANDS = {"absolute": 5, "percent": "2.5%"}  # the EURange is 0 to 200


@pytest.fixture(scope="module")
def site(version_rig, version):
    plc = start_milo(version_rig, version, loadTags=LOAD_TAGS)
    sources = [
        *(source(f"range-{mode}", plc.endpoint, type_nodes(["Range"]), mode=mode) for mode in MODES),
        source("load", plc.endpoint, [{"browse": "/Objects/Load"}]),
        *(source(id, plc.endpoint, [TEMPERATURE | {"deadband": band}]) for id, band in DEADBANDS.items()),
        source("sampled", plc.endpoint, subscribe={"sampling_interval": "200ms"}),
    ]
    with pytest.MonkeyPatch.context() as patch:
        # The standard allows no DiagnosticInfo in a Variant, and Milo keeps to that.
        patch.delitem(TYPES, "DiagnosticInfo")
        patch.delitem(UNSUPPORTED, "DiagnosticInfo")
        yield start_site(version_rig, plc, sources)


class TestMilo(ReadingSuite):
    """The shared suite, and what it leaves out."""

    @pytest.mark.parametrize("mode", MODES)
    def test_a_standard_structure(self, site, mode):
        assert site.subscriber.wait_for(f"opcua/+/range-{mode}")[0].payload["Range"] == STRUCTURES["Range"]

    def test_a_browsed_folder_loses_no_change(self, site):
        last = str(LOAD_TAGS - 2)  # an Int32 that rises by one
        messages = site.subscriber.wait_for("opcua/+/load", 3, where=lambda message: last in message.payload)
        assert_rises_by_one([message.payload[last] for message in messages])
        names = {name for message in site.subscriber.on("opcua/+/load") for name in message.payload}
        assert names == {"ts_us", *map(str, range(LOAD_TAGS))}

    def test_values_that_milo_samples(self, site):
        counts = [message.payload["Counter"] for message in site.subscriber.wait_for("opcua/+/sampled", 5)]
        assert counts == sorted(set(counts))

    def test_a_deadband_holds_back_small_changes(self, site):
        topics = [f"opcua/+/{id}" for id in DEADBANDS]
        for topic in topics:
            site.subscriber.wait_for(topic)
        for value in (71, 72, 76, 77, 73, 82, 70):  # it ends where it began, for the other tests
            site.plc.ask("writeFloat", path="Press/Temp", value=value)
        for topic in topics:
            site.subscriber.wait_for(topic, 2, where=lambda message: message.payload["temperature"] == 70)
            assert site.subscriber.values(topic, "temperature") == [70, 76, 82, 70]

    def test_browse_shows_a_variable_with_its_type_and_value(self, site):
        result = run_command("browse", site.plc.endpoint, "--filter", "*Temp")
        assert result.returncode == 0, result.stderr
        assert "ns=2;s=Press/Temp Float 70.0" in " ".join(result.stdout.split())

    def test_check_passes_and_leaves_no_session(self, site, rig):
        config = {"mqtt": {"url": site.broker.url}, "sources": [source("press", site.plc.endpoint)]}
        site.bridge.wait_for(
            lambda: len(site.bridge.events("source.streaming")) >= len(site.bridge.config["sources"]), "all"
        )
        sessions = site.plc.ask("sessionCount")
        result = run_command("check", rig.bridge(config, start=False).path)
        assert result.returncode == 0, result.stdout
        assert site.plc.ask("sessionCount") == sessions
