"""TLS, client certificates and websockets against Mosquitto."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from opcua2mqtt.cli.check.broker import check_broker
from opcua2mqtt.config import MqttConfig, config_from_data
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.packets import Terms, packet
from tests.mqtt.test_connection import Heard, until
from tests.pki.factory import authority, certificate, rsa_key, write
from tests.support.bridge import source
from tests.support.ports import free_port


@pytest.fixture(scope="module")
def plant(module_rig):
    folder, root = module_rig.new_folder("tls"), authority()
    middle = authority("middle", issuer=root)
    ca = write(folder / "ca.pem", root.pem)
    write(folder / "ca.der", root.der)
    write(folder / "other.pem", authority(key=rsa_key("intermediate")).pem)
    certificate("bridge", issuer=root, key=ec.generate_private_key(ec.SECP256R1())).save(folder, "bridge", "pem")
    certificate("stranger").save(folder, "stranger", "pem")

    def serve(name, **details):
        made = certificate(name, issuer=middle, **details)
        cert, key = made.save(folder, name, "pem")
        return [f"certfile {write(cert, made.pem + middle.pem)}", f"keyfile {key}"]

    listeners = {
        "tls": serve("broker"),
        "mutual": [*serve("broker"), f"cafile {ca}", "require_certificate true"],
        "misnamed": serve("misnamed", hosts=["broker.example"]),
        "expired": serve("expired", days=(-9, -1)),
        # Without socket_domain, Mosquitto binds a websocket listener to every interface.
        "ws": ["protocol websockets", "socket_domain ipv4"],
        "wss": ["protocol websockets", "socket_domain ipv4", *serve("broker")],
    }
    ports = {name: free_port() for name in listeners}
    lines = [line for name, more in listeners.items() for line in (f"listener {ports[name]} 127.0.0.1", *more)]
    return SimpleNamespace(folder=folder, ports=ports, broker=module_rig.broker(config=lines))


def start(rig, plant, simulator, scheme, listener, tls, nodes=("ns=2;s=Counter",)):
    mqtt = {"url": f"{scheme}://127.0.0.1:{plant.ports[listener]}"}
    if tls:
        mqtt["tls"] = {key: plant.folder / name for key, name in tls.items()}
    return rig.bridge({"mqtt": mqtt, "shutdown_grace": 0, "sources": [source("press", simulator.endpoint, nodes)]})


@pytest.mark.parametrize(
    ("scheme", "listener", "tls"),
    [
        ("mqtts", "tls", {"ca": "ca.der"}),
        ("mqtts", "mutual", {"ca": "ca.pem", "cert": "bridge.pem", "key": "bridge.key.pem"}),
        ("ws", "ws", {}),
        ("wss", "wss", {"ca": "ca.pem"}),
    ],
    ids=["tls", "client certificate", "ws", "wss"],
)
def test_messages_arrive_whole_and_in_order(rig, plant, simulator, scheme, listener, tls):
    subscriber = rig.subscriber(plant.broker)
    name = "c" * 200
    # Some hundred long names make a message that spans several TLS records and websocket reads.
    nodes = [{"node_id": "ns=2;s=Counter", "name": f"{name}{number}"} for number in range(200)]
    bridge = start(rig, plant, simulator, scheme, listener, tls, nodes)
    messages = subscriber.wait_for("opcua/+/press", 10)
    numbers = [int(message.properties["opcua.seq"]) for message in messages]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert max(len(message.raw) for message in messages) > 32768
    assert bridge.stop() == 0
    assert not bridge.events("broker.disconnected")


async def test_websocket_frames_that_the_socket_takes_in_parts_arrive_whole(rig, plant):
    subscriber = rig.subscriber(plant.broker, "parts")
    payloads = [bytes([number]) * 200_000 for number in range(3)]
    async with Connection(MqttConfig(url=f"ws://127.0.0.1:{plant.ports['ws']}"), "parts") as connection:
        connection._client.socket()._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
        connection.take_over_publishing(heard := Heard())
        for packet_id, payload in enumerate(payloads, start=1):
            _, head, tail = packet(Terms(), "parts", payload, {}, 1, False)
            connection.send_queue.send([head, packet_id.to_bytes(2), tail])
        await until(lambda: len(heard.answers) == 3 or connection.ended.done())
        connection.raise_if_ended()
    assert [message.raw for message in subscriber.wait_for("parts", 3)] == payloads


@pytest.mark.parametrize(
    ("scheme", "listener", "tls", "words"),
    [
        ("mqtts", "tls", {"ca": "other.pem"}, "unable to get local issuer"),
        ("wss", "wss", {}, "unable to get local issuer"),
        ("mqtts", "misnamed", {"ca": "ca.pem"}, "IP address mismatch"),
        ("mqtts", "expired", {"ca": "ca.pem"}, "certificate has expired"),
        ("mqtts", "mutual", {"ca": "ca.pem", "cert": "stranger.pem", "key": "stranger.key.pem"}, "mqtt.tls.cert"),
    ],
    ids=["wrong authority", "system authorities", "wrong host", "expired", "unknown client"],
)
def test_a_refusal_is_logged_and_reading_goes_on(rig, plant, simulator, scheme, listener, tls, words):
    bridge = start(rig, plant, simulator, scheme, listener, tls)
    assert words in bridge.wait_for_event("broker.disconnected")["reason"]
    bridge.wait_for_event("source.streaming")
    assert bridge.get("/readyz")[0] == 503
    assert bridge.stop() == 0
    assert not bridge.events("broker.connected")
    assert "Traceback" not in bridge.tail()


@pytest.mark.parametrize(
    ("scheme", "listener", "tls", "fix"),
    [
        ("mqtt", "tls", {}, "may want TLS"),
        ("ws", "wss", {}, "the scheme"),
        ("wss", "ws", {}, "speaks TLS"),
        ("mqtts", "tls", {}, "Set mqtt.tls.ca"),
        ("mqtts", "mutual", {"ca": "ca.pem"}, "mqtt.tls.cert"),
    ],
)
def test_check_gives_the_fix_for_a_mismatch(plant, scheme, listener, tls, fix):
    mqtt = {"url": f"{scheme}://127.0.0.1:{plant.ports[listener]}"} | ({"tls": tls} if tls else {})
    config = config_from_data(
        {"mqtt": mqtt, "sources": [source("press", "opc.tcp://192.0.2.10:4840")]}, plant.folder, {}
    )
    (finding,) = asyncio.run(check_broker(config, "mqtt"))
    assert finding.result == "failed"
    assert fix in finding.fix
