"""Finds the server of a redundant set that a one-off command can use."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import AuthFailed, LinkError, PasswordRefused

T = TypeVar("T")


async def on_any_server(
    config: SourceConfig, work: Callable[[SourceConfig], Awaitable[T]], on_passed_over: Callable[[str], None]
) -> T:
    """Tries them in order. Raises the failure of the last; `on_passed_over` is told of each before it."""
    *earlier, last = config.servers
    for server in earlier:
        try:
            return await work(server)
        except PasswordRefused:
            raise  # the servers may share the account, which each further try brings nearer to being locked
        except (LinkError, AuthFailed) as error:
            on_passed_over(f"{server.endpoint} is passed over: {error}")
    return await work(last)
