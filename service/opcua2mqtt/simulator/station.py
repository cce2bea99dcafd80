"""A joining station that finishes one part after another, for triggered records."""

from asyncua import ua

from opcua2mqtt.simulator.space import Space, variant

_STEPS_A_PART = 4


def results(part: int) -> dict[str, ua.Variant]:
    """They follow from the part's number, so a record can be checked against its own serial."""
    torque = round(11.5 + part * 7 % 11 / 10, 1)
    return {
        "Station/Serial": variant(f"P{part:06}", "String"),
        "Station/Torque": variant(torque, "Double"),
        "Station/Angle": variant(80 + part * 13 % 21, "Int16"),
        "Station/Ok": variant(torque < 12.5, "Boolean"),
    }


class Station:
    """Writes a part's results, then counts it in Parts and pulses Done. The results stay until the next part's."""

    def __init__(self, space: Space) -> None:
        self._space = space

    async def build(self) -> None:
        space = self._space
        for path, value in results(0).items():
            await space.add(path, value)
        await space.add("Station/Parts", variant(0, "UInt32"))
        await space.add("Station/Done", variant(False, "Boolean"))
        await space.add_unit("Station/Torque", "N·m")
        await space.add_unit("Station/Angle", "°")
        await space.describe("Station/Serial", "Serial of the last part")
        await space.describe("Station/Torque", "Final torque of the last part")
        await space.describe("Station/Parts", "Parts finished")
        await space.describe("Station/Done", "Pulses when a part is finished")

    async def step(self, step: int) -> None:
        part, phase = divmod(step, _STEPS_A_PART)
        if phase == 0:
            for path, value in results(part).items():
                await self._space.set(path, value)
            await self._space.set("Station/Parts", variant(part, "UInt32"))
            await self._space.set("Station/Done", variant(True, "Boolean"))
        elif phase == _STEPS_A_PART // 2:
            await self._space.set("Station/Done", variant(False, "Boolean"))
