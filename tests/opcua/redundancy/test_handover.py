"""What becomes of the session in a change of server, against two scripted servers."""

import pytest
from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.model import NodeId
from opcua2mqtt.opcua.redundancy import choice, watch
from opcua2mqtt.opcua.redundancy.mirror import Identity, may_take_along
from opcua2mqtt.opcua.wire import encode
from tests.opcua.reading import reading, until
from tests.opcua.sinks import DictStore
from tests.support import wire
from tests.support.fake_server import POLICY_NONE, FakeServer, Peer
from tests.support.wire import NULL, array, pack

CHANGE = "the source changed to another server"
SECRET = encode.node_id(NodeId(1, "hard to guess"))


class Member(FakeServer):
    """One server of a set. `activated` lists the tokens that it was shown, and it accepts those in `knows`."""

    def __init__(self, name, value):
        super().__init__(GetEndpoints=self._endpoints, CreateSession=self._create)
        self.script |= {"ActivateSession": self._activate, "CloseSession": self._close}
        self.name = name
        self.activated = []
        self.knows = set()
        self.space.variable("a", wire.int32(value), wire.INT32)
        self.space.set(ua.ObjectIds.Server_ServerStatus_StartTime, pack("Bq", 13, 10**17))
        self.set_level(255)

    def set_level(self, level):
        self.space.set(ua.ObjectIds.Server_ServiceLevel, pack("BB", 3, level))

    def mirror(self, *names):
        self.space.set(ua.ObjectIds.Server_ServerRedundancy_RedundancySupport, wire.int32(5))
        uris = array(wire.text(f"urn:{name}") for name in names)
        self.space.set(ua.ObjectIds.Server_ServerRedundancy_ServerUriArray, bytes([0x80 | wire.STRING]) + uris)

    def _endpoints(self, peer):
        endpoint = ua.EndpointDescription(EndpointUrl=self.endpoint, SecurityPolicyUri=POLICY_NONE)
        endpoint.SecurityMode = ua.MessageSecurityMode.None_
        endpoint.Server.ApplicationUri = f"urn:{self.name}"
        peer.answer(array([struct_to_binary(endpoint)]))

    def _create(self, peer):
        token = f"{self.name}{self.calls['CreateSession']}"
        self.knows.add(token)
        peer.answer(wire.node_id("session") + wire.node_id(token) + pack("d", 60_000) + NULL * 6 + pack("I", 0))

    def _activate(self, peer):
        token = token_of(peer)
        self.activated.append(token)
        peer.answer(NULL * 3, 0 if token in self.knows else StatusCodes.BadSessionIdInvalid)

    def _close(self, peer):
        self.knows.discard(token_of(peer))
        peer.answer(b"")


def token_of(peer):
    header = type(peer.body)(peer.body.data)
    header.node_id()
    return header.node_id().identifier


@pytest.fixture
def pair(rig, monkeypatch):
    monkeypatch.setattr(watch, "PERIOD", 0.02)
    monkeypatch.setattr(choice, "PATIENCE", 0)
    return rig.add(Member("first", 1)), rig.add(Member("second", 2))


def mirror(first, second):
    first.mirror("first", "second")
    second.mirror("first", "second")


def publish_from(sequence):
    """A mirror's side of the first server's subscription."""

    def publish(peer):
        if not peer.items:
            peer.items = {0: wire.as_node("a")}
            peer.published = sequence - 1
        Peer.behave(peer)

    return publish


async def change(first, second, level=100, settled=lambda: True):
    async with reading(first, backup_endpoints=[second.endpoint]) as read:
        await until(lambda: read.sink.values and read.status.reading)
        assert read.sink.endpoint == first.endpoint
        first.set_level(level)
        await until(lambda: 2 in read.sink.values and settled())
        assert read.sink.endpoint == second.endpoint
    return read


async def test_a_source_without_backups_asks_nothing_about_redundancy(pair):
    first, _ = pair
    first.set_level(0)
    async with reading(first) as read:
        await until(lambda: first.calls["Publish"] > 3)
    names = {ua.ObjectIdNames[node.identifier] for node, _ in first.asked if node.namespace == 0}
    assert not [name for name in names if "Redundancy" in name or "ServiceLevel" in name]
    assert read.sink.values == [1]
    assert not read.status.redundancy


@pytest.mark.parametrize("level", [0, 100])
async def test_an_unrelated_server_is_shown_nothing_of_the_old_session_which_is_closed(pair, level):
    first, second = pair
    read = await change(first, second, level)
    assert all(token.startswith("second") for token in second.activated)
    assert not second.calls["TransferSubscriptions"]
    assert not first.knows
    assert len(second.knows) == 1
    assert (read.sink.gaps[0].cause, read.sink.gap_places[0]) == (CHANGE, 1)


async def test_a_mirror_takes_the_session_along_with_no_gap(pair):
    first, second = pair
    mirror(first, second)
    second.knows.add("first1")
    second.script["Publish"] = publish_from(2)
    read = await change(first, second)
    assert (read.sink.values, read.sink.gaps) == ([1, 2], [])
    assert not second.calls["CreateSubscription"]
    assert second.knows == {"first1"}
    assert not first.calls["CloseSession"]


async def test_a_mirror_that_reuses_a_number_is_not_taken_to_repeat_itself(pair, monkeypatch):
    untimed = wire.data_changes
    one_time = pack("q", 132 * 10**15)
    monkeypatch.setattr(wire, "data_changes", lambda *parts: untimed(*parts)[:4] + one_time + untimed(*parts)[12:])
    first, second = pair
    mirror(first, second)
    second.knows.add("first1")
    second.script["Publish"] = publish_from(1)
    read = await change(first, second)
    assert read.sink.gap_places[0] == 1


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_session_that_the_mirror_does_not_know_is_closed_where_it_was(pair, hangs_up):
    first, second = pair
    mirror(first, second)
    if hangs_up:
        activate = second.script["ActivateSession"]
        second.script["ActivateSession"] = lambda peer: peer.hang_up() if token_of(peer) == "first1" else activate(peer)
        first.script["Publish"] = lambda peer: Peer.behave(peer) if peer.items else peer.answer(keep_alive(peer))
    read = await change(first, second, settled=lambda: not first.knows)
    assert not second.calls["TransferSubscriptions"]
    assert read.sink.gaps[0].cause == CHANGE


def keep_alive(peer):
    peer.server.closing.wait(0.02)
    return pack("I", 1) + NULL + b"\0" + wire.data_changes(2, {}) + NULL + NULL


async def test_a_session_is_closed_on_a_server_that_is_left_for_its_failures(pair):
    first, second = pair
    async with reading(first, backup_endpoints=[second.endpoint]) as read:
        await until(lambda: read.sink.values and read.status.reading)
        first.script["Publish"] = Peer.hang_up
        await until(lambda: 2 in read.sink.values and not first.knows)
    assert first.calls["CreateSession"] == 1


async def test_the_session_outlasts_a_search_that_finds_nothing_better(pair):
    first, second = pair
    second.set_level(1)
    async with reading(first, backup_endpoints=[second.endpoint]) as read:
        await until(lambda: read.sink.values and read.status.reading)
        first.script |= {"Hello": Peer.hang_up, "Publish": Peer.hang_up}
        await until(lambda: second.calls["CloseSession"])
        first.script["Publish"] = publish_from(2)
        del first.script["Hello"]
        await until(lambda: len(read.sink.values) > 1)
    assert (first.calls["CreateSession"], read.sink.gaps) == (1, [])


async def test_a_server_that_is_forgiven_is_asked_at_once_while_the_other_is_in_maintenance(pair):
    first, second = pair
    first.set_level(0)
    activate = second.script["ActivateSession"]
    second.script["ActivateSession"] = lambda peer: peer.answer(b"", StatusCodes.BadUserAccessDenied)
    async with reading(first, backup_endpoints=[second.endpoint]) as read:
        await until(lambda: "BadUserAccessDenied" in (read.status.reason or ""))
        second.script["ActivateSession"] = activate
        read.reader.forgive()
        await until(lambda: read.sink.values)
    assert read.sink.endpoint == second.endpoint
    assert first.calls["CreateSession"] == 1


@pytest.mark.parametrize("damage", [b"[]", b'{"attempts": 5}', b'{"attempts": {}, "in_use": "gone", "identity": []}'])
async def test_a_record_that_cannot_be_used_costs_only_the_memory_of_the_server(pair, damage):
    first, second = pair
    store = DictStore()
    store.attempts = damage
    async with reading(first, backup_endpoints=[second.endpoint], store=store) as read:
        await until(lambda: read.sink.values)
    assert read.status.server_reason == "it is the first healthy server"


@pytest.mark.parametrize(
    ("token", "issuer", "other", "allowed"),
    [
        (SECRET, Identity("a", "1", ["a", "b"]), Identity("b", "2", ["a", "b"]), True),
        (SECRET, Identity("a", "1"), Identity("a", "1"), True),
        (encode.node_id(NodeId(0, 1001)), Identity("a", "1", ["a", "b"]), Identity("b", "2", ["a", "b"]), False),
        (SECRET, Identity("a", "1"), Identity("b", "1", ["a", "b"]), False),
        (SECRET, Identity("a", "1", ["a", "b"]), Identity("b", "1"), False),
        (SECRET, Identity("a", "1"), Identity("a", "2"), False),
        (SECRET, Identity("a"), Identity("a"), False),
        (SECRET, Identity(None, "1"), Identity(None, "1"), False),
    ],
)
def test_who_may_be_shown_a_token(token, issuer, other, allowed):
    assert may_take_along(token, issuer, other) == allowed
