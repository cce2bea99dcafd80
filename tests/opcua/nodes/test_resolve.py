import random

import pytest
from asyncua import ua
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.codes import StatusCodes, status_name
from opcua2mqtt.config.names import check_name
from opcua2mqtt.config.node_ids import parse_path
from opcua2mqtt.model import MAX_NODES, BrowsePath, NodeId, NodeSpec, Subtree
from opcua2mqtt.opcua.nodes import resolve, tree
from opcua2mqtt.opcua.nodes.globs import Globs
from opcua2mqtt.opcua.nodes.naming import settle_names
from opcua2mqtt.opcua.nodes.resolve import Resolver
from tests.opcua.address_space import URI, Space


def path(text):
    return NodeSpec(text, BrowsePath(parse_path(text)))


def subtree(text="/Objects", include=(), exclude=()):
    return NodeSpec(text, Subtree(parse_path(text), tuple(include), tuple(exclude)))


class Client:
    """Gives each tag as its name with its identifier, or with the name of its status."""

    def __init__(self, space):
        self.resolver = Resolver(space.session())

    async def __call__(self, *specs, in_topic=False, again=()):
        self.tags = await self.resolver.resolve(specs, in_topic=in_topic, again=again)
        found = {tag.name: tag.node_id.identifier if tag.node_id else status_name(tag.status) for tag in self.tags}
        assert len(found) == len(self.tags)
        return found


async def test_plain_ids_need_no_request_however_many():
    space = Space()
    found = await Client(space)(*(NodeSpec(str(i), NodeId(1, i)) for i in range(MAX_NODES)))
    assert (len(found), space.calls) == (MAX_NODES, [])


async def test_a_namespace_that_comes_late_is_found():
    client, spec = Client(space := Space()), NodeSpec("a", NodeId("urn:late", 7))
    assert await client(spec) == {"a": "BadNodeIdUnknown"}
    assert "urn:late" in client.resolver.reasons["a"]
    space.namespaces.append("urn:late")
    await client(spec, again={spec})
    assert client.tags[0].node_id == NodeId(2, 7)


async def test_paths_share_their_look_ups_and_are_remembered():
    names = [f"{folder}/{number}" for folder in "AB" for number in range(50)]
    client, specs = Client(space := Space(*names)), [path(f"/Objects/{name}") for name in names]
    assert list((await client(*specs)).values()) == names
    assert list((await client(*specs)).values()) == names
    assert space.calls == [("Read", 1), ("Browse", 1), ("Browse", 1), ("Browse", 2)]


async def test_a_missing_path_says_where_it_ends_and_is_looked_up_again_only_when_asked():
    client, spec = Client(space := Space("Press/Temp")), path("/Objects/Press/Tmep")
    assert await client(spec) == {spec.name: "BadNoMatch"}
    assert client.resolver.reasons[spec.name] == "/Objects/Press has nothing named 'Tmep'; did you mean 'Temp'?"
    space.add("Press/Tmep")
    assert await client(spec) == {spec.name: "BadNoMatch"}
    assert await client(spec, again={spec}) == {spec.name: "Press/Tmep"}


async def test_a_path_is_ambiguous_only_if_all_of_it_fits_two_nodes():
    client = Client(space := Space("Press/Temp", "Press/Force"))
    space.link("", "Press", "twin", "Object")
    space.link("twin", "Temp", "other")
    space.link("Press", "Force", "Press/Force", kind="Organizes")
    found = await client(path("/Objects/Press/Temp"), path("/Objects/Press/Force"))
    assert list(found.values()) == ["BadTooManyMatches", "Press/Force"]
    assert "ns=1;s=Press/Temp, ns=1;s=other" in client.resolver.reasons["/Objects/Press/Temp"]


async def test_a_slash_in_a_browse_name():
    client = Client(space := Space())
    space.link("", "l/min", "flow")
    assert list((await client(path(r"/Objects/l\/min"), path(r"/Objects/l\/h"))).values()) == ["flow", "BadNoMatch"]
    assert client.tags[1].address == r"/Objects/l\/h"


async def test_what_a_subtree_holds():
    space = Space("Line/Motor", "Line/Motor/Speed", "Line/Deep/Er/Level", "Outside")
    space.link("Line/Motor", "EURange", "range", kind="HasProperty")
    space.link("Line/Motor", "HA Configuration", "history", "Object", "HasHistoricalConfiguration")
    space.link("history", "Stepped", "stepped", kind="HasProperty")
    space.link("Line", "SerialNumber", "serial", kind="HasProperty")
    space.link("Line", "Start", "start", "Method")
    space.link("start", "InputArguments", "arguments", kind="HasProperty")
    space.link("Line", "Alarms", "", "Object", "HasNotifier")
    space.link("Line", "Server", ua.NodeId(2253), "Object")
    space.link(ua.NodeId(2253), "ServerStatus", ua.NodeId(2256))
    assert await Client(space)(subtree("/Objects/Line")) == {
        "Motor": "Line/Motor",
        "SerialNumber": "serial",
        "Motor/Speed": "Line/Motor/Speed",
        "Deep/Er/Level": "Line/Deep/Er/Level",
    }


@pytest.mark.parametrize("seed", range(5))
async def test_cycles_twins_and_shared_variables_get_the_same_names_in_any_order(seed):
    space = Space("A/Temp", "B/Deep/Level", "A/Temp_2", "A/x,y", "A/x_y", "ts_us")
    space.link("B/Deep", "Up", "B", "Object")
    space.link("B/Deep", "Top", "", "Object")
    space.link("B", "Temp", "A/Temp")
    space.link("B", "Level", "B/Deep/Level")
    space.link("A", "Temp", "twin")
    for references in space.children.values():
        random.Random(seed).shuffle(references)
    assert list((await Client(space)(subtree())).items()) == [
        ("ts_us_", "ts_us"),
        ("A/Temp", "A/Temp"),
        ("A/Temp_3", "twin"),
        ("A/Temp_2", "A/Temp_2"),
        ("A/x_y_2", "A/x,y"),
        ("A/x_y", "A/x_y"),
        ("B/Level", "B/Deep/Level"),
    ]


async def test_configured_names_go_first_and_a_variable_listed_by_itself_is_not_repeated():
    client = Client(Space("Temp", "Force"))
    own = NodeSpec("Force", NodeId(URI, "Force"), queue_size=5)
    found = await client(subtree(), NodeSpec("Temp", NodeId(1, "other")), own, subtree(include=["T*"]))
    assert found == {"Temp": "other", "Force": "Force", "Temp_2": "Temp"}
    assert client.tags[1].spec is own


async def test_wildcards_of_mqtt_are_replaced_only_where_names_go_into_topics():
    client = Client(Space("A+B", "Tank#1"))
    assert list(await client(subtree())) == ["A+B", "Tank#1"]
    assert list(await client(subtree(), subtree("/Objects/#"), in_topic=True)) == ["A_B", "Tank_1", "/Objects/_"]


@pytest.mark.parametrize(
    ("include", "exclude", "names"),
    [
        (["*/Speed"], [], {"M[1]/Speed", "M[2]/Speed", "M2/Speed"}),
        (["M[2]/*"], [], {"M[2]/Speed", "M2/Speed"}),
        (["M*"], ["*2*"], {"M[1]/Speed"}),
        ([], ["M*/*"], {"Temp"}),
        (["Links/*"], [], {"Links/Temp"}),
    ],
)
async def test_include_and_exclude(include, exclude, names):
    space = Space("M[1]/Speed", "M[2]/Speed", "M2/Speed", "Temp")
    space.add("Links", "Object")
    space.link("Links", "Temp", "Temp")
    assert set(await Client(space)(subtree(include=include, exclude=exclude))) == names


async def test_an_excluded_branch_is_not_browsed():
    space = Space("Keep", *(f"Skip/{number}" for number in range(100)))
    assert await Client(space)(subtree(exclude=["Skip/*"])) == {"Keep": "Keep"}
    assert space.count("Browse") == 3


@settings(derandomize=True, max_examples=300, deadline=None)
@given(*[st.lists(st.text("ab/*?[]!", min_size=1, max_size=5), max_size=2)] * 2, *[st.text("ab/[]", max_size=3)] * 2)
def test_a_branch_is_skipped_only_if_nothing_in_it_can_pass(include, exclude, branch, rest):
    globs = Globs(include, exclude)
    assert globs.may_want_below(branch) or not globs.wants(f"{branch}/{rest}")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("a_2 ,=+#$/\n", max_size=3) | st.sampled_from(["ts_us", "a" * 5000]), max_size=12))
def test_settled_names_are_unique_and_valid(texts):
    names = settle_names(texts, {"a"}, in_topic=True)
    assert len({"a", *names}) == len(texts) + 1
    assert [check_name(name, topic="{name}") for name in names] == names


@pytest.mark.parametrize("made", [[], ["Line"]], ids=["missing", "empty"])
async def test_a_subtree_without_variables_is_refused_until_it_has_some(made):
    client, spec = Client(space := Space()), subtree("/Objects/Line")
    for folder in made:
        space.add(folder, "Object")
    assert await client(spec) == {"/Objects/Line": "BadNoMatch"}
    space.add("Line/Temp")
    assert await client(spec, again={spec}) == {"Temp": "Line/Temp"}


@pytest.mark.parametrize("failing", ["Line/B", "Line", 85])
async def test_a_passing_failure_does_not_shrink_a_subtree(failing):
    client, spec = Client(space := Space("Line/A/x", "Line/B/y")), subtree("/Objects/Line")
    whole = await client(spec)
    space.failing[failing] = StatusCodes.BadResourceUnavailable
    assert await client(spec, again={spec}) == whole | {"/Objects/Line": "BadResourceUnavailable"}
    space.failing.clear()
    space.remove("Line/A/x")
    assert not client.resolver.changed
    assert await client(spec, again={spec}) == {"B/y": "Line/B/y"}
    assert client.resolver.changed


async def test_a_forbidden_branch_is_named_and_costs_only_itself():
    client = Client(space := Space("A/x", "B/y"))
    space.failing["B"] = StatusCodes.BadUserAccessDenied
    assert await client(subtree()) == {"A/x": "A/x"}
    assert client.resolver.closed == ["B (BadUserAccessDenied)"]


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (tree, "MAX_NODES", "limit of 10 variables"),
        (tree, "MAX_REFERENCES", "limit of 10 folders"),
        (resolve, "MAX_NODES", "source has more than the limit of 10 nodes"),
    ],
)
async def test_a_subtree_past_a_limit_is_refused_whole_and_the_limit_is_named(module, limit, words, monkeypatch):
    monkeypatch.setattr(module, limit, 10)
    client = Client(Space("Small/x", *(f"Large/{number}" for number in range(11))))
    found = await client(subtree("/Objects/Large"), subtree("/Objects/Small"))
    assert found == {"/Objects/Large": "BadQueryTooComplex", "x": "Small/x"}
    assert words in client.resolver.reasons["/Objects/Large"]


@pytest.mark.parametrize(("folder", "name"), [("F", "x" * 3000), ("F" * 3000, "x")], ids=["variables", "folder"])
async def test_long_names_count_towards_the_limit(folder, name, monkeypatch):
    monkeypatch.setattr(tree, "MAX_REFERENCES", 100)
    client = Client(space := Space())
    space.link("", folder, "folder", "Object")
    for number in range(10):
        space.link("folder", name, str(number))
    assert await client(subtree()) == {"/Objects": "BadQueryTooComplex"}
    assert "long names" in client.resolver.reasons["/Objects"]


async def test_the_depth_limit():
    assert len(await Client(Space("a/" * 63 + "x"))(subtree())) == 1
    client = Client(Space("a/" * 64 + "x"))
    assert await client(subtree()) == {"/Objects": "BadQueryTooComplex"}
    assert "limit of 64 levels" in client.resolver.reasons["/Objects"]
