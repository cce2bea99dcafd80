"""Where layouts are found, how much is asked of the server, and when it is asked again."""

import asyncio

import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import LinkError
from tests.support import wire
from tests.support.fake_server import Peer, silent
from tests.support.fake_space import DATA_TYPE, DEFINITION, HAS_ENCODING, HAS_SUBTYPE
from tests.support.wire import BYTE, INT16, as_node


async def test_only_the_types_in_use_are_fetched_in_a_few_requests_and_once(plc):
    plc.space.define("Unused", ("X", BYTE))
    for i in range(300):
        plc.space.define(f"Inner{i}", (f"X{i}", BYTE))
        plc.space.define(f"T{i}", ("Inner", f"Inner{i}"))
    variants = [wire.structure(f"T{i}.bin", b"\1") for i in range(300)]
    assert await plc.read(*variants) == [{"Inner": {f"X{i}": 1}} for i in range(300)]
    assert plc.requests == 1 + 1 + 2 * 2  # the values, the encodings' types, and two for each level
    assert (as_node("Unused"), DEFINITION) not in plc.server.asked
    await plc.read(*variants)
    assert plc.requests == 7


async def test_two_servers_with_the_same_ids_for_different_types(open_plc):
    async with open_plc() as one, open_plc() as other:
        one.space.define("T", ("A", BYTE), ("B", BYTE))
        other.space.define("T", ("C", INT16))
        for _ in range(2):
            assert await one.decode("T", b"\1\0") == {"A": 1, "B": 0}
            assert await other.decode("T", b"\1\0") == {"C": 1}


async def test_tasks_that_meet_a_type_together_share_one_look_up(plc):
    plc.space.define("T", ("A", BYTE))
    plc.space.set("v", wire.structure("T.bin", b"\1"))
    batches = await asyncio.gather(*(plc.catalog.read([as_node("v")]) for _ in range(3)))
    assert [batch.values for batch in batches] == [[{"A": 1}]] * 3
    assert plc.server.asked.count((as_node("T"), DEFINITION)) == 1


@pytest.mark.parametrize("declared", ["T", "Base", "Holder", wire.VARIANT])
async def test_without_a_node_for_the_encoding_the_type_is_found_from_the_variable(plc, declared):
    plc.space.define("Base", ("A", BYTE), linked=False)
    plc.space.define("T", ("A", BYTE), ("B", BYTE), parent="Base", linked=False)
    plc.space.define("Holder", ("Part", "Base"), linked=False)
    plc.space.define("Unused", linked=False)
    plc.space.variable("v0", b"\0", declared)
    plc.catalog.variables[""] = [as_node("v0")]
    assert await plc.decode("T", b"\1\2") == {"A": 1, "B": 2}
    assert ((as_node("Unused"), DEFINITION) in plc.server.asked) == (declared == wire.VARIANT)


async def test_a_type_that_refers_to_its_encoding_only_forwards(plc):
    plc.space.subtype("T", wire.STRUCTURE, wire.structure_definition([("A", BYTE)]))
    plc.space.references[as_node("T"), HAS_ENCODING, False] = [as_node("T.bin")]
    assert await plc.decode("T", b"\1") == {"A": 1}


async def test_a_server_without_browse(plc):
    plc.server.script["Browse"] = lambda peer: peer.answer(b"", StatusCodes.BadServiceUnsupported)
    plc.space.define("T", ("A", BYTE))
    plc.space.variable("v0", b"\0", "T")
    plc.catalog.variables[""] = [as_node("v0")]
    assert await plc.decode("T", b"\1") == {"A": 1}


async def test_two_types_with_one_name(plc):
    one, other = as_node("Motor"), as_node("Motor")._replace(namespace=2)
    for node, member in ((one, ("Speed", BYTE)), (other, ("Torque", INT16))):
        plc.space.subtype(node, wire.STRUCTURE, wire.structure_definition([member]))
    plc.space.define("T", ("One", one), ("Other", other))
    assert await plc.decode("T", b"\1\2\0") == {"One": {"Speed": 1}, "Other": {"Torque": 2}}


async def test_a_failed_look_up_is_logged_once_and_tried_ever_more_seldom(plc, clock):
    plc.space.variable("v0", b"\0")
    plc.catalog.variables[""] = [as_node("v0")]
    looked_at = []
    for clock.now in [*range(20), *range(20, 1500, 10)]:
        before = plc.requests
        assert await plc.decode("T", b"\1") is None
        if plc.requests > before + 1:
            looked_at.append(clock.now)
    assert looked_at == [0, 1, 3, 7, 15, 40, 80, 150, 280, 540, 840, 1140, 1440]
    assert plc.reasons == ["the server has neither a DataTypeDefinition nor a type dictionary for it"]
    assert plc.server.asked.count((as_node("v0"), DATA_TYPE)) == 1

    plc.space.define("T", ("A", BYTE))
    clock.now += 300
    assert await plc.decode("T", b"\1") == {"A": 1}


async def test_retry_says_once_when_a_null_value_is_worth_reading_again(plc, clock):
    catalog = plc.catalog
    assert await plc.decode("T", b"\1") is None
    plc.space.define("T", ("A", BYTE))
    assert not await catalog.retry()
    clock.now += 1
    assert await catalog.retry()
    assert not await catalog.retry()


async def test_a_layout_that_stops_fitting_is_fetched_afresh_and_so_are_the_others(plc, clock):
    plc.space.define("T", ("A", BYTE))
    plc.space.define("Same size", ("Old", BYTE))
    assert await plc.decode("T", b"\1") == {"A": 1}
    assert await plc.decode("Same size", b"\1") == {"Old": 1}
    plc.space.define("T", ("A", BYTE), ("B", BYTE))
    plc.space.define("Same size", ("New", BYTE))
    clock.now += 1
    assert await plc.decode("T", b"\1\2") == {"A": 1, "B": 2}
    assert await plc.decode("Same size", b"\1") == {"New": 1}
    assert not plc.reasons


async def test_values_that_never_fit_cause_no_flood_of_requests(plc, clock):
    plc.space.define("T", ("A", BYTE))
    for clock.now in [i / 10 for i in range(50)]:
        assert await plc.decode("T", b"\1\2") is None
    assert plc.server.asked.count((as_node("T"), DEFINITION)) == 3
    assert len(plc.reasons) == 1
    assert await plc.decode("T", b"\1") == {"A": 1}


@pytest.mark.parametrize(
    ("script", "reason"),
    [(lambda peer: peer.answer(b"\xff"), "ends in the middle"), (silent, "did not answer Browse")],
)
async def test_a_request_that_fails_on_a_working_link_costs_only_the_structure(plc, script, reason):
    def once(peer):
        del plc.server.script["Browse"]
        plc.session.channel.timeout = 30
        script(peer)

    plc.session.channel.timeout = 0.5 if script is silent else 30
    plc.space.define("T", ("A", BYTE))
    del plc.space.references[as_node(wire.STRUCTURE), HAS_SUBTYPE, False]
    plc.server.script["Browse"] = once
    assert not await plc.catalog.learn({as_node("T.bin")})
    assert reason in await plc.refusal("T", b"\1")


def end_session(peer):
    peer.server.script["Read"] = lambda peer: peer.answer(b"", StatusCodes.BadSessionIdInvalid)
    peer.answer(b"", StatusCodes.BadSessionIdInvalid)


@pytest.mark.parametrize("script", [Peer.hang_up, end_session])
async def test_the_loss_of_the_link_or_session_is_not_taken_for_a_bad_type(plc, script):
    plc.server.script["Browse"] = script
    with pytest.raises(LinkError):
        await plc.decode("T", b"\1")
    assert not plc.reasons
