import pytest
from asyncua import ua

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.session import browsing
from opcua2mqtt.opcua.session.browsing import TOO_MANY, browse
from tests.opcua.address_space import URI, Space

FOLDERS = [NodeId(1, name) for name in "ABCDE"]
NAMES = [str(number) for number in range(25)]


@pytest.fixture
def space():
    return Space(*(f"{folder.identifier}/{name}" for folder in FOLDERS for name in NAMES))


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {"page_size": 4},
        {"page_size": 4, "most_points": 2},
        {"page_size": 4, "most_points": 1, "frees_old_points": True},
        {"most_references": 60},
        {"most_references": 12},
    ],
    ids=str,
)
async def test_every_reference_comes_once_and_no_continuation_point_is_left(space, quirks):
    vars(space).update(quirks)
    results = await browse(space.session(), FOLDERS)
    assert [(status, [each.name for each in references]) for status, references in results] == [(0, NAMES)] * 5
    assert not space.points


async def test_calls_keep_to_the_advertised_limit(space):
    session = space.session()
    session.sizes.advertised["Browse"], space.page_size = 2, 10
    await browse(session, FOLDERS)
    assert max(count for _, count in space.calls) == 2


async def test_a_list_is_never_given_in_part(space):
    space.page_size, space.most_points = 4, 0
    assert await browse(space.session(), FOLDERS[:1]) == [(StatusCodes.BadNoContinuationPoints, [])]


@pytest.mark.parametrize("node", [FOLDERS[0], NodeId(1, "A/0")], ids=["full pages", "empty pages"])
async def test_endless_continuation_is_given_up(space, node, monkeypatch):
    monkeypatch.setattr(browsing, "_MAX_PAGES", 50)
    space.endless = True
    assert await browse(space.session(), [node], most=100) == [(TOO_MANY, [])]
    assert not space.points


async def test_a_refused_call_fails_its_nodes_unless_the_session_is_gone(space):
    space.refusal = StatusCodes.BadServiceUnsupported
    assert await browse(space.session(), FOLDERS) == [(space.refusal, [])] * 5
    space.refusal = StatusCodes.BadSessionIdInvalid
    with pytest.raises(ServiceError):
        await browse(space.session(), FOLDERS)


async def test_targets_named_by_uri_get_an_index_and_those_on_other_servers_are_left_out():
    space = Space()
    space.link("", "here", ua.ExpandedNodeId("a", 0, NamespaceUri=URI))
    space.link("", "elsewhere", ua.ExpandedNodeId("b", 1, ServerIndex=3))
    ((_, references),) = await browse(space.session(), [NodeId(0, 85)])
    assert [each.node for each in references] == [NodeId(1, "a")]
