"""What the simulator says about its fitness to serve, for trying out a redundant set."""

from datetime import UTC, datetime, timedelta

from asyncua import Server, ua


async def set_service_level(server: Server, level: int, returns_in: float | None = None) -> None:
    """`returns_in` is the seconds until its EstimatedReturnTime, which goes with level 0."""
    return_time = ua.get_win_epoch() if returns_in is None else datetime.now(UTC) + timedelta(seconds=returns_in)
    for number, value in (
        (ua.ObjectIds.Server_EstimatedReturnTime, ua.Variant(return_time, ua.VariantType.DateTime)),
        (ua.ObjectIds.Server_ServiceLevel, ua.Variant(level, ua.VariantType.Byte)),
    ):
        await server.get_node(number).write_value(value)
