"""Each private name of aiomqtt and paho that connection.py relies on. These fail first after an upgrade."""

import asyncio
import socket
import threading

import aiomqtt
import pytest

from opcua2mqtt.config import MqttConfig
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.failures import describe
from opcua2mqtt.mqtt.packets import PINGREQ, Terms, packet
from tests.mqtt.scripted import HANG_UP, ScriptedBroker
from tests.support.ports import free_port
from tests.support.waiting import TIMEOUT


class Heard:
    """A listener that keeps what it hears."""

    def __init__(self):
        self.answers = []
        self.released = []
        self.pings = 0
        self.sent = asyncio.Event()

    def on_answers(self, packet_ids, reason):
        self.answers += [(packet_id, reason) for packet_id in packet_ids]

    def on_released(self, packet_id):
        self.released.append(packet_id)

    def on_ping_answer(self):
        self.pings += 1

    def on_sent(self):
        self.sent.set()


def connect(url):
    return Connection(MqttConfig(url=url), "test")


def publish(qos, packet_id=b"", payload=b"x"):
    head, tail = packet(Terms(), "a", payload, {}, qos, False)[1:]
    return [head, packet_id, tail]


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not condition():
            await asyncio.sleep(0.01)


async def test_the_terms_of_the_connack_are_kept():
    properties = b"\x21\x00\x07\x27\x00\x00\x10\x00\x24\x01\x25\x00"
    async with ScriptedBroker(properties) as broker, connect(broker.url) as connection:
        assert connection.terms == Terms(True, receive_maximum=7, max_packet=4096, max_qos=1, retain=False)
        assert connection._client.socket().getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


async def test_the_brokers_shorter_keep_alive_is_followed():
    async with ScriptedBroker(b"\x13\x00\x01") as broker, connect(broker.url) as connection:
        assert connection._client.keepalive == 1
        await until(lambda: 12 in broker.kinds)


@pytest.mark.parametrize(("qos", "reason", "reported"), [(1, 0, 0), (1, 0x95, 0x95), (2, 0x10, 0), (2, 0x87, 0x87)])
async def test_each_answer_comes_with_its_reason(qos, reason, reported):
    async with ScriptedBroker(answer=lambda _: reason) as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard())
        answers = heard.answers
        connection.send_queue.send([part for number in range(1, 301) for part in publish(qos, number.to_bytes(2))])
        await until(lambda: len(answers) == 300)
        assert answers == [(number, reported) for number in range(1, 301)]
        assert (6 in broker.kinds) == (len(heard.released) == 300) == (qos == 2 and not reported)


@pytest.mark.parametrize("piece", [1, 3, 7, 1000])
async def test_answers_of_every_form_are_read_wherever_they_are_cut(piece):
    # The reason string of the refusal looks like an acknowledgement of packet 9.
    refusal = b"\x40\x0b\x00\x04\x87\x07\x1f\x00\x04\x40\x02\x00\x09"
    data = b"\x40\x02\x00\x01\x40\x03\x00\x02\x10\x40\x04\x00\x03\x00\x00" + refusal
    data += b"\xd0\x00\x40\x03\x00\x05\x97\x40\x02\x0a\x0a"
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard())
        for start in range(0, len(data), piece):
            broker.writer.write(data[start : start + piece])
            connection._client.loop_read()
        await until(lambda: len(heard.answers) == 6)
        refusals = [(packet_id, reason) for packet_id, reason in heard.answers if reason >= 0x80]
        assert [packet_id for packet_id, _ in heard.answers] == [1, 2, 3, 4, 5, 0x0A0A]
        assert (refusals, heard.pings) == ([(4, 0x87), (5, 0x97)], 1)


async def test_answers_come_even_if_fewer_than_were_to_be_gathered():
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard()).gather(20)
        assert connection._client.socket().getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT) == 80
        connection.send_queue.send(publish(1, b"\0\1"))
        await until(lambda: heard.answers == [(1, 0)])
        assert connection._client.socket().getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT) == 1


async def test_the_end_of_a_long_write_is_reported():
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard())
        connection.send_queue.send(publish(0, payload=bytes(16 << 20)))
        assert connection.send_queue.is_busy
        assert connection.send_queue.unsent_bytes > 1 << 20
        await asyncio.wait_for(heard.sent.wait(), TIMEOUT)
        assert not connection.send_queue.is_busy
        await until(lambda: broker.accepted and not connection.send_queue.unsent_bytes)


async def test_a_send_right_after_a_packet_of_pahos_leaves_the_loop_idle():
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard())
        connection.end_subscription("a")
        connection.send_queue.send([PINGREQ])
        await until(lambda: heard.pings)
        assert broker.kinds == [10, 12]
        assert not asyncio.get_running_loop().remove_writer(connection._client.socket().fileno())


@pytest.mark.parametrize(("reason", "granted"), [(b"\0", True), (b"\x87", False)])
async def test_a_subscription_is_followed_without_waiting(caplog, reason, granted):
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        connection.take_over_publishing(heard := Heard())
        answers = []
        messages = []
        connection.on_message(lambda *message: messages.append((*message, list(heard.answers))))
        connection.start_subscription("a", answers.append)
        connection.end_subscription("a")
        await until(lambda: broker.kinds == [8, 10])
        suback = b"\x90\x04\0\1\0" + reason
        unsuback = b"\xb0\x04\0\2\0\0"
        broker.writer.write(suback + b"\x30\x05\0\1a\0x" + unsuback + b"\x40\x02\0\7")
        await until(lambda: answers and heard.answers)
        assert (answers, messages) == ([granted], [("a", b"x", [])])
        assert not caplog.records  # aiomqtt logs an answer that it does not expect


async def test_a_goodbye_with_the_will_goes_at_once_even_behind_another_packet():
    async with ScriptedBroker() as broker:
        async with connect(broker.url) as connection:
            connection.end_subscription("a")
            connection.leave_with_will()
        await until(broker.writer.is_closing)
        assert broker.kinds == [10, 14]


async def test_pings_are_answered_before_and_after_the_take_over():
    async with ScriptedBroker() as broker, connect(broker.url) as connection:
        await connection.ping()
        connection.take_over_publishing(heard := Heard())
        connection.send_queue.send([PINGREQ, PINGREQ])
        await until(lambda: heard.pings == 2)
        assert connection._client.keepalive == 0


@pytest.mark.parametrize(("goodbye", "reason"), [(b"", "was lost"), (b"\xe0\x02\x8e\x00", "Session taken over")])
async def test_the_end_of_the_connection_is_reported(goodbye, reason):
    async with ScriptedBroker(answer=lambda _: HANG_UP) as broker, connect(broker.url) as connection:
        connection.take_over_publishing(Heard())
        broker.writer.write(goodbye)
        broker.writer.close()
        await asyncio.wait([connection.ended], timeout=TIMEOUT)
        with pytest.raises(aiomqtt.MqttError) as caught:
            connection.raise_if_ended()
        assert reason in describe(caught.value)


@pytest.mark.parametrize("failure", [False, True])
async def test_only_a_clean_exit_says_goodbye(failure):
    async with ScriptedBroker() as broker:
        connection = await connect(broker.url).__aenter__()
        await connection.__aexit__(aiomqtt.MqttError if failure else None)
        await until(broker.writer.is_closing)
        assert (14 in broker.kinds) != failure


async def test_a_hang_up_before_the_connack_fails_at_once():
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as server:
        with pytest.raises(aiomqtt.MqttError, match="without an answer"):
            async with connect(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"):
                pass


async def test_a_dial_that_ends_after_its_cancellation_leaves_no_socket(monkeypatch):
    dialling = threading.Event()
    go_on = threading.Event()
    dial = socket.create_connection

    def slow_dial(*arguments, **options):
        dialling.set()
        go_on.wait(TIMEOUT)
        return dial(*arguments, **options)

    monkeypatch.setattr(socket, "create_connection", slow_dial)
    async with ScriptedBroker() as broker:
        attempt = asyncio.create_task(connect(broker.url).__aenter__())
        await until(dialling.is_set)
        attempt.cancel()
        await asyncio.wait([attempt])
        go_on.set()
        await until(lambda: broker.writer and broker.writer.is_closing())


async def test_a_failed_dial_is_described_in_plain_words():
    with pytest.raises(aiomqtt.MqttError) as caught:
        await connect(f"mqtt://127.0.0.1:{free_port()}").__aenter__()
    assert describe(caught.value) == "cannot connect to the broker: Connection refused"
