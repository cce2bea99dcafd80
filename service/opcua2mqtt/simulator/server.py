"""Starts and stops the server, and keeps its values moving."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Self

from asyncua import Server, ua

from opcua2mqtt.errors import BridgeError, ConfigError
from opcua2mqtt.simulator.access import GuardedServer
from opcua2mqtt.simulator.alarms import Alarms
from opcua2mqtt.simulator.history import History
from opcua2mqtt.simulator.line import Line
from opcua2mqtt.simulator.load import Counter, Load
from opcua2mqtt.simulator.options import APPLICATION_URI, Security, SimulatorOptions
from opcua2mqtt.simulator.samples import add_samples
from opcua2mqtt.simulator.service_level import set_service_level
from opcua2mqtt.simulator.space import NAMESPACE_URI, Space
from opcua2mqtt.simulator.structures import define_structures

_POLICY_NAMES = {
    "basic256": "Basic256",
    "basic256sha256": "Basic256Sha256",
    "aes128_sha256_rsaoaep": "Aes128Sha256RsaOaep",
    "aes256_sha256_rsapss": "Aes256Sha256RsaPss",
}
_MODE_NAMES = {"sign": "Sign", "sign_and_encrypt": "SignAndEncrypt"}


class Simulator:
    """A simulated PLC. It serves between `start` and `stop`, or inside `async with`, and runs only once."""

    def __init__(self, options: SimulatorOptions) -> None:
        self.options = options
        self.port = options.port
        self.access = GuardedServer(options.security)
        self.server = Server(self.access)
        self.space = Space(self.server)
        self.counter = Counter(self.space)
        self.alarms = Alarms(self.space)
        self.history = History(self.server, options.history) if options.history else None
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def endpoint(self) -> str:
        host = self.options.host
        return f"opc.tcp://{f'[{host}]' if ':' in host else host}:{self.port}"

    async def start(self) -> None:
        options = self.options
        await self._set_up_server(options.security)
        await set_service_level(self.server, options.service_level)
        structures = await define_structures(self.server)
        line = Line(self.space, structures)
        load = Load(self.space, options.load_tags)
        await line.build()
        await self.alarms.build()
        await self.counter.build()
        await add_samples(self.space, structures)
        await load.build()
        if self.history:
            await self.history.begin()
        try:
            await self.server.start()
        except OSError as error:
            raise BridgeError(
                f"The simulator cannot listen on {self.endpoint}: {error.strerror}. Choose another --host or --port."
            ) from None
        assert self.server.bserver is not None
        self.port = self.server.bserver.port
        self._tasks = [
            asyncio.create_task(_repeat(line.step, options.line_period)),
            asyncio.create_task(_repeat(self.alarms.step, options.line_period)),
            asyncio.create_task(_repeat(self.counter.step, options.counter_period)),
            asyncio.create_task(_repeat(load.step, options.load_period)),
        ]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.server.stop()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def _set_up_server(self, security: Security) -> None:
        server = self.server
        pair = security.key_pair
        server.set_security_policy(_policy_types(security))
        server.set_server_name("opcua2mqtt simulator")
        server.set_endpoint(self.endpoint)
        await server.init()
        await server.set_application_uri((pair and pair.application_uri) or APPLICATION_URI)
        await server.register_namespace(NAMESPACE_URI)
        if pair:
            self.access.certificate = pair.certificate
            self.access.private_key = pair.key


def _policy_types(security: Security) -> list[ua.SecurityPolicyType]:
    types = [
        ua.SecurityPolicyType[f"{_POLICY_NAMES[policy]}_{_MODE_NAMES[mode]}"]
        for policy in security.policies
        if policy != "none"
        for mode in security.modes
    ]
    if types and security.key_pair is None:
        raise ConfigError("A secure policy needs the simulator's certificate and key.")
    return [ua.SecurityPolicyType.NoSecurity, *types] if "none" in security.policies else types


async def _repeat(step: Callable[[int], Awaitable[None]], period: float) -> None:
    """No step is skipped, and none is hurried after a stall, since a burst would overflow the clients' queues."""
    clock = asyncio.get_running_loop().time
    due = clock()
    for number in itertools.count(1):
        due = max(due + period, clock())
        await asyncio.sleep(due - clock())
        await step(number)
