"""The recorder against a server that is only a dict of messages."""

import asyncio
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.model import Batch, Checkpoint, Instant, NodeId, NodeSpec, Position, Tag, now_us
from opcua2mqtt.opcua.nodes.describer import Describer
from opcua2mqtt.opcua.subscription.calls import SubscriptionLost
from opcua2mqtt.opcua.subscription.monitored import Item, ItemRequest, Monitored, Subscription, Terms
from opcua2mqtt.opcua.subscription.value_recorder import ValueRecorder
from opcua2mqtt.opcua.wire.builtin import Reader
from opcua2mqtt.opcua.wire.notifications import PublishHeader
from tests.opcua.sinks import ListSink
from tests.support import wire


class Server:
    """Stands in for the session, its channel and the catalog. Message n holds the value n."""

    clock_offset_us = 0

    def __init__(self, *, held=(), resumed_after=None, transferred=False):
        self.held = set(held)
        self.channel = self
        self.refuses_reads = False
        self.sink = ListSink()
        terms = Terms(ItemRequest(0.25, 100), 100, 0.25)
        monitored = Monitored("", terms={terms}, transferred=transferred)
        for handle, subscription_id in enumerate((1, 2)):
            monitored.tags.add(Tag(f"t{handle}", NodeId(1, handle), NodeSpec("", NodeId(1, handle))))
            monitored.items[handle] = Item(subscription_id, handle, terms)
        subscriptions = {1: Subscription(1, 2, 60, None)}
        if resumed_after is not None:
            monitored.subscriptions |= subscriptions
            position = Position(1, resumed_after, 0, retransmits=True)
            self.sink.checkpoint = Checkpoint(Instant.now(), 0, monitored.id, (position,))
        describer = Describer(self, None, monitored.tags, self.sink)
        self.recorder = ValueRecorder(self, self, monitored, self.sink, describer, lambda batch: None)
        monitored.subscriptions |= subscriptions

    async def publish(self, number, *, keep_alive=False):
        message = wire.data_changes(number, {} if keep_alive else {0: wire.int32(number)})
        header = PublishHeader(1, tuple(self.held), more=False)
        await self.recorder.take(header, Reader(message), now_us(), now_us())

    def acknowledged(self):
        return [number for _, number in self.recorder.acknowledgements()]

    async def call(self, request):
        _, number = struct.unpack("<II", request.body)
        if number not in self.held:
            raise ServiceError(StatusCodes.BadMessageNotAvailable, "gone")
        return Reader(wire.data_changes(number, {0: wire.int32(number)}))

    with_natives = False

    async def decode(self, body, decode):
        return decode(Reader(body.data, body.pos))

    async def read(self, nodes):
        if self.refuses_reads:
            raise ServiceError(StatusCodes.BadTooManyOperations, "not now")
        return Batch([0] * len(nodes), [-1] * len(nodes), [0] * len(nodes), [0] * len(nodes), received_us=now_us())

    def raise_if_failed(self):
        pass

    def raise_if_fatal(self, error):
        pass

    async def raise_unless_alive(self, error):
        pass


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["arrives", "must be fetched", "is gone"]), max_size=12), st.data())
def test_each_message_is_stored_in_order_or_lies_in_a_gap_and_is_acknowledged_once(fates, data):
    async def run():
        server = Server()
        acknowledged = []
        for number, fate in enumerate([*fates, "arrives"], start=1):
            if fate != "is gone":
                server.held.add(number)
            if fate == "arrives":
                await server.publish(number)
            if data.draw(st.booleans()) or number > len(fates):
                await server.recorder.flush()
            due = server.acknowledged()
            assert set(due) <= set(server.sink.values) & server.held
            server.held -= set(due)
            acknowledged += due
        return server.sink, acknowledged

    sink, acknowledged = asyncio.run(run())
    kept = [number for number, fate in enumerate([*fates, "arrives"], start=1) if fate != "is gone"]
    assert sink.values == acknowledged == kept
    after_holes = {number for before, number in zip([0, *kept], kept, strict=False) if number != before + 1}
    assert {sink.values[place] for place in sink.gap_places} == after_holes
    assert sink.checkpoint.positions[0].sequence == kept[-1]


@pytest.mark.parametrize(("transferred", "gaps"), [(True, 0), (False, 1)])
@pytest.mark.parametrize("keep_alive", [False, True])
async def test_the_number_of_a_transfers_notice_is_no_loss(transferred, gaps, keep_alive):
    server = Server(held=[5, 6], resumed_after=4, transferred=transferred)
    await server.recorder.catch_up()
    await server.publish(8, keep_alive=keep_alive)
    await server.recorder.flush()
    assert server.sink.values == [5, 6] + [8] * (not keep_alive)
    assert len(server.sink.gaps) == gaps


async def test_a_message_that_was_given_up_before_a_transfer_is_still_a_loss():
    server = Server(held=[6], resumed_after=4, transferred=True)
    await server.recorder.catch_up()
    await server.publish(7)
    assert server.sink.gap_places == [0]


async def test_numbers_that_start_anew_end_the_subscription():
    server = Server(resumed_after=40)
    with pytest.raises(SubscriptionLost, match="backwards"):
        await server.publish(1)


async def test_a_keyframe_stays_owed_until_every_value_is_known_and_has_one_batch_for_each_subscription(monkeypatch):
    monkeypatch.setattr("opcua2mqtt.opcua.subscription.keyframes._READ_AGAIN", 0)
    server = Server()
    server.refuses_reads = True
    await server.publish(2)
    await server.recorder.flush()
    await server.recorder.keyframes.send_if_due(caught_up=True)
    assert (server.sink.keyframe_owed, server.sink.keyframes) == (True, [])
    server.refuses_reads = False
    await server.recorder.keyframes.send_if_due(caught_up=True)
    assert [(batch.subscription_id, batch.values) for batch in server.sink.keyframes] == [(1, [2]), (2, [-1])]


@pytest.mark.parametrize(("handles", "values", "gaps"), [([0, 1], [0, 1], 0), ([2, 1], [1], 1), ([2], [], 1)])
async def test_a_value_for_an_item_that_we_did_not_ask_for_is_left_out_and_declared(handles, values, gaps):
    server = Server()
    message = wire.data_changes(1, {handle: wire.int32(handle) for handle in handles})
    await server.recorder.take(PublishHeader(1, (), more=False), Reader(message), now_us(), now_us())
    await server.recorder.flush()
    assert server.sink.values == values
    assert len(server.sink.gaps) == gaps
