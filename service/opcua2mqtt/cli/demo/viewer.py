"""An ordinary MQTT subscriber, which prints what it receives."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator

import aiomqtt
from rich.console import Console
from rich.text import Text

from opcua2mqtt.cli.demo.children import Child
from opcua2mqtt.config import MqttConfig
from opcua2mqtt.config.problems import printable
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.mqtt.connection import Connection
from opcua2mqtt.mqtt.failures import describe

TOPICS = "opcua/#"
_BROKER_SECONDS = 10.0
_READING_SECONDS = 30.0
_HINTS_EVERY = 15  # messages, so that they do not scroll away for good


@contextlib.asynccontextmanager
async def subscription(broker: Child, url: str) -> AsyncIterator[aiomqtt.Client]:
    config = MqttConfig.model_validate({"url": url})
    async with contextlib.AsyncExitStack() as stack:
        deadline = asyncio.get_running_loop().time() + _BROKER_SECONDS
        while True:
            try:
                client = await stack.enter_async_context(Connection(config, "demo-viewer"))
                await client.subscribe(TOPICS, qos=1)
                break
            except aiomqtt.MqttError as error:
                broker.check_running()
                if asyncio.get_running_loop().time() > deadline:
                    raise BridgeError(f"Mosquitto does not answer: {describe(error)}") from None
                await asyncio.sleep(0.05)
        yield client


async def show_readings(client: aiomqtt.Client, hints: str, seconds: float | None) -> None:
    """The time counts from the first reading, so that a slow start does not use it up."""
    console = Console(highlight=False, soft_wrap=True)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as end:
            for count in itertools.count(1):
                console.print(_shown(await _next_message(client)))
                if count == 1 and seconds:
                    end.reschedule(asyncio.get_running_loop().time() + seconds)
                if count % _HINTS_EVERY == 0:
                    console.print(Text(f"\n{hints}\n"))


async def _next_message(client: aiomqtt.Client) -> aiomqtt.Message:
    try:
        async with asyncio.timeout(_READING_SECONDS):
            return await anext(client.messages)
    except TimeoutError:
        problem = f"No reading arrived in {_READING_SECONDS:.0f} s."
    except aiomqtt.MqttError:
        problem = "The connection to Mosquitto was lost."
    raise BridgeError(problem)


def _shown(message: aiomqtt.Message) -> Text:
    properties = getattr(message.properties, "UserProperty", ())
    text = Text.assemble(
        (printable(message.topic.value), "cyan"), " ", printable(message.payload.decode(errors="replace")), "\n   "
    )
    for name, value in properties:
        text.append(printable(f" {name}={value}"), "red" if name == "opcua.bad_status" else "dim")
    return text
