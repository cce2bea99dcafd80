"""A gap is filled from the history of a server on Milo, which gives it in small pages."""

from interop.tests.partners import MiloPlc
from tests.faults.history import BACKFILL, last_gaps, settle
from tests.faults.plant import SECURED, Plant


def test_a_lapse_is_filled(rig, version, site):
    milo = MiloPlc(rig, version, site, history=["Counter", "Types/Byte"])
    plant = Plant(rig, site)
    line = plant.add("milo", milo, reconnect={"resume_window": 0}, **BACKFILL, **SECURED)
    plant.start().begin()
    line.let_change(10)
    first = len(milo.changes)
    line.relay.refuse()
    line.let_change(40)
    line.relay.restore()
    line.catch_up()
    count = settle(plant.bridge, plant.subscriber, line.topic, line.id, milo.changes[first:])
    assert (count.missing, count.wrongs) == ([], [])
    assert count.from_history >= 30
    assert [gap["state"] for gap in last_gaps(plant.bridge)["milo"]] == ["filled"]
