"""Probes, metrics and the status page. They only read `Status`, and only when asked."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from opcua2mqtt.config import HttpConfig
from opcua2mqtt.healthcheck import announce
from opcua2mqtt.status import Status
from opcua2mqtt.web.routes import Routes
from opcua2mqtt.web.server import listen

__all__ = ["serve_http"]

log = structlog.get_logger()


@asynccontextmanager
async def serve_http(http: HttpConfig, status: Status) -> AsyncIterator[None]:
    """Listens while entered, unless `http.listen` is `off`."""
    if http.address is None:
        with announce(None):
            yield
        return
    routes = Routes(status, http.token.get_secret_value() if http.token else None)
    async with listen(*http.address, routes.answer) as address:
        log.info("http.listening", address=http.listen)
        with announce(address):
            yield
