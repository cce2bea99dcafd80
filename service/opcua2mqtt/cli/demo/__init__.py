"""The `demo` command."""

import asyncio
import contextlib
import tempfile
from pathlib import Path
from typing import Any

from opcua2mqtt.cli.demo import children
from opcua2mqtt.cli.demo.children import HOST
from opcua2mqtt.cli.demo.viewer import TOPICS, show_readings, subscription
from opcua2mqtt.cli.running import Duration, run_until_signal
from opcua2mqtt.simulator import Simulator, SimulatorOptions

_NODES = {
    "temp": "ns=2;s=Press/Temp",
    "cycles": "ns=2;s=Press/Cycles",
    "product": "ns=2;s=Press/Product",
    "humidity": "ns=2;s=Oven/Humidity",
    "speed": "ns=2;i=1001",
}


def command(duration: Duration = None) -> None:
    """Run a simulated PLC, Mosquitto and the bridge on this machine, and show what a subscriber receives."""
    program = children.find_mosquitto()
    run_until_signal(_demo(program, duration))
    print("\nThe demo has stopped, and left nothing behind.")


async def _demo(program: str, seconds: float | None) -> None:
    print("Starting a simulated PLC, Mosquitto and the bridge ...", flush=True)
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opcua2mqtt-demo-")))
        plc = await stack.enter_async_context(Simulator(SimulatorOptions(HOST, port=0, line_period=1.0)))
        broker_port, http_port = children.free_ports(2)
        url = f"mqtt://{HOST}:{broker_port}"
        broker = await stack.enter_async_context(children.mosquitto(program, folder, broker_port))
        client = await stack.enter_async_context(subscription(broker, url))
        config = folder / "bridge.yaml"
        bridge = await stack.enter_async_context(children.bridge(config, _settings(plc.endpoint, url, http_port)))
        hints = (
            f"  Status page    http://{HOST}:{http_port}/\n"
            f"  Try in a second terminal:\n"
            f"    mosquitto_sub -h {HOST} -p {broker_port} -V mqttv5 -t '{TOPICS}' -F '%t %p %P'\n"
            f"  Ctrl-C stops everything."
        )
        print(
            f"\n  PLC            {plc.endpoint}\n"
            f"  Broker         {url}\n"
            f"  Configuration  {config}\n"
            f"{hints}\n\n"
            "Each message, with its MQTT 5 user properties. The humidity sensor fails now and then,\n"
            "and the oven soon raises an alarm.\n",
            flush=True,
        )
        showing = asyncio.create_task(show_readings(client, hints, seconds))
        bridge_ending = asyncio.create_task(bridge.process.wait())
        stack.callback(showing.cancel)
        await asyncio.wait([showing, bridge_ending], return_when=asyncio.FIRST_COMPLETED)
        bridge.check_running()
        showing.result()


def _settings(endpoint: str, broker_url: str, http_port: int) -> dict[str, Any]:
    nodes = [{"node_id": node_id, "name": name} for name, node_id in _NODES.items()]
    reading = {"endpoint": endpoint, "security_policy": "none", "security_mode": "none", "nodes": nodes}
    return {
        "mqtt": {"url": broker_url},
        "http": {"listen": f"{HOST}:{http_port}"},
        "shutdown_grace": "500ms",  # Ctrl-C reaches the broker too, and the bridge must not wait for it
        "sources": [{"id": "line", "config": reading, "groups": [{"id": "alarms", "mode": "events"}]}],
    }
