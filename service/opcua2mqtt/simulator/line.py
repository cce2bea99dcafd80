"""A small production line: a press, an oven, a conveyor, a joining station and a robot that packs."""

import math
from uuid import UUID

from asyncua import ua

from opcua2mqtt.simulator.space import Space, variant
from opcua2mqtt.simulator.station import Station
from opcua2mqtt.simulator.structures import Structures

_PRODUCTS = ("Bracket", "Hinge", "Flange")
_ORDER_SIZE = 30
# Most ids are the variable's path. These show the other three kinds.
_IDENTIFIERS = {
    "Conveyor/Speed": 1001,
    "Conveyor/Running": UUID("6f1c2a9e-4b7d-4e0a-9c35-8d2f5b7a1e40"),
    "Conveyor/Load": b"load",
}
_RANGES = {"Press/Temp": (0, 200), "Oven/Temp": (0, 400)}
_UNITS = {
    "Press/Temp": "°C",
    "Press/Force": "kN",
    "Oven/Temp": "°C",
    "Oven/Zones": "°C",
    "Oven/Humidity": "%",
    "Conveyor/Speed": "m/s",
    "Conveyor/Load": "kg",
}
_DESCRIPTIONS = {
    "Press/Temp": "Temperature of the die",
    "Press/Force": "Peak force of the last stroke",
    "Press/State": "State of the machine",
    "Oven/Temp": "Temperature of the air",
    "Conveyor/Speed": "Speed of the belt",
}
_FLAKY_SENSOR = "Oven/Humidity"

EXAMPLES = {
    "ns=2;s=Press/Temp": "Float, with a unit and an EURange",
    "ns=2;s=Press/State": "the machine's state, an enumeration",
    "ns=2;s=Press/Cycles": "UInt32",
    "ns=2;s=Oven/Humidity": "a sensor that fails now and then",
    "ns=2;s=Robot/Order": "a structure",
    "ns=2;s=Station/Done": "pulses when a part is finished",
    "ns=2;i=1001": "Conveyor/Speed",
    "ns=2;g=6f1c2a9e-4b7d-4e0a-9c35-8d2f5b7a1e40": "Conveyor/Running",
    "ns=2;b=bG9hZA==": "Conveyor/Load",
}


class Line:
    """The line's variables. Every value follows from the number of the step, so each run is like the last."""

    def __init__(self, space: Space, structures: Structures) -> None:
        self._space = space
        self._structures = structures
        self._station = Station(space)

    async def build(self) -> None:
        data_types = {
            "Press/State": self._structures.state_type,
            "Robot/Position": self._structures.position_type,
            "Robot/Order": self._structures.order_type,
        }
        for path, value in self._values(0).items():
            if path in _RANGES:
                await self._space.add_analog(path, value, *_RANGES[path])
            else:
                await self._space.add(path, value, identifier=_IDENTIFIERS.get(path), data_type=data_types.get(path))
        for path, symbol in _UNITS.items():
            await self._space.add_unit(path, symbol)
        for path, text in _DESCRIPTIONS.items():
            await self._space.describe(path, text)
        await self._space.name_states("Conveyor/Running", "Halted", "Moving")
        await self._station.build()

    async def step(self, step: int) -> None:
        for path, value in self._values(step).items():
            await self._space.set(path, value, _sensor_status(step) if path == _FLAKY_SENSOR else ua.StatusCodes.Good)
        await self._station.step(step)

    def _values(self, step: int) -> dict[str, ua.Variant]:
        def wave(middle: float, swing: float, period: int, phase: float = 0) -> float:
            return round(middle + swing * math.sin(math.tau * (step / period + phase)), 2)

        cycles = step // 2
        product = _PRODUCTS[cycles // _ORDER_SIZE % len(_PRODUCTS)]
        running = step % 60 < 54
        state = 1 if running else 2
        order = self._structures.order(product, cycles % _ORDER_SIZE, state, [(0, 0), (1.5, 0.25)])
        position = self._structures.position(wave(0, 1.5, 16), wave(0, 1.5, 16, 0.25))
        return {
            "Press/Temp": variant(wave(70, 4, 46), "Float"),
            "Press/Force": variant(wave(420, 35, 7), "Double"),
            "Press/Cycles": variant(cycles, "UInt32"),
            "Press/State": variant(state, "Int32"),
            "Press/Product": variant(product, "String"),
            "Oven/Temp": variant(wave(220, 12, 120), "Double"),
            "Oven/Zones": variant([wave(middle, 3, 30) for middle in (180, 220, 160)], "Float"),
            _FLAKY_SENSOR: variant(wave(12, 2, 34), "Float"),
            "Conveyor/Speed": variant(wave(0.8, 0.1, 22) if running else 0.0, "Double"),
            "Conveyor/Running": variant(running, "Boolean"),
            "Conveyor/Load": variant(round(wave(14, 6, 26)), "Int16"),
            "Robot/Position": variant(position, "ExtensionObject"),
            "Robot/Order": variant(order, "ExtensionObject"),
        }


def _sensor_status(step: int) -> int:
    if step % 30 in (6, 7):
        return ua.StatusCodes.UncertainLastUsableValue
    return ua.StatusCodes.BadSensorFailure if 8 <= step % 30 < 12 else ua.StatusCodes.Good
