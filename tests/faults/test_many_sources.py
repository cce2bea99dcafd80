"""So many slow sources that their sockets are read on the common beat."""

from tests.faults.plant import Plant


def test_a_cut_link_loses_no_change_and_the_stop_is_clean(rig, site, sim):
    plant = Plant(rig, site)
    for number in range(45):
        plant.add(f"s{number}", sim, config={"subscribe": {"publishing_interval": "1s"}})
    plant.start().bridge.wait_for_event("source.streaming", 45)
    cut = plant.lines["s0"].begin()
    untouched = plant.lines["s1"].begin()
    cut.relay.cut()
    plant.bridge.wait_for_event("source.resumed", source=cut.id)
    cut.audit().assert_complete()
    untouched.audit().assert_complete()
    assert len(plant.bridge.events("source.disconnected")) == 1
    assert plant.bridge.stop() == 0
    assert not [line for line in plant.bridge.stderr if "Traceback" in line]
