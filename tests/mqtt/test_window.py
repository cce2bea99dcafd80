from opcua2mqtt.mqtt import window as window_module
from opcua2mqtt.mqtt.packets import Terms, packet
from opcua2mqtt.mqtt.window import Window
from tests.mqtt.scripted import IGNORE, ScriptedBroker
from tests.mqtt.test_connection import connect, until


async def test_an_overtaken_packet_that_returns_to_a_full_window_leaves_no_room(monkeypatch):
    monkeypatch.setattr(window_module, "_MAX_PACKETS", 2)
    monkeypatch.setattr(window_module, "_LOOK_EVERY", 0)
    exactly_once = packet(Terms(), "a", b"x", {}, 2, False)
    async with ScriptedBroker(answer=lambda _: IGNORE) as broker, connect(broker.url) as connection:
        window = Window(connection, None, lambda: None)
        window.add([exactly_once] * 4, lambda _: None)
        window.flush()
        window.on_answers([2], 0)
        window.flush()
        window.flush()
        await until(lambda: len(broker.published) == 4)
        window.on_released(1)
        assert window.free == 0

        window.add([exactly_once], lambda _: None)
        window.flush()
        window.on_answers([1, 3], 0)
        window.flush()
        await until(lambda: len(broker.published) == 5)
