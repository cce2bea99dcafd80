"""Tags for measuring: a counter that shows each missing change, and any number that all change at once."""

from asyncua import ua

from opcua2mqtt.simulator.space import Space, variant


class Counter:
    """The tag `Counter`, which rises by one with each step."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.value = 0

    async def build(self) -> None:
        await self._space.add("Counter", variant(0, "Int64"))

    async def step(self, step: int) -> None:
        self.value = step
        await self._space.set("Counter", variant(step, "Int64"))


class Load:
    """The tags `Load/0`, `Load/1` and so on. Of every five, two are Float, then one each Double, Int32 and Boolean."""

    def __init__(self, space: Space, count: int) -> None:
        self._space = space
        self._count = count

    async def build(self) -> None:
        for index in range(self._count):
            await self._space.add(f"Load/{index}", _value(index, 0))

    async def step(self, step: int) -> None:
        for index in range(self._count):
            await self._space.set(f"Load/{index}", _value(index, step))


def _value(index: int, step: int) -> ua.Variant:
    number = (index + step) % 100_000
    match index % 5:
        case 0 | 1:
            return variant(number / 10, "Float")
        case 2:
            return variant(number / 7, "Double")
        case 3:
            return variant(number, "Int32")
        case _:
            return variant(number % 2 == 1, "Boolean")
