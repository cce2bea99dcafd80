"""What each path answers."""

import asyncio
import json
from importlib.resources import files
from typing import Any

from prometheus_client.exposition import generate_latest

from opcua2mqtt.status import Status
from opcua2mqtt.web.access import refusal
from opcua2mqtt.web.metrics import make_registry
from opcua2mqtt.web.reports import MAX_TEXT, overview, readiness
from opcua2mqtt.web.server import Request, Response
from opcua2mqtt.web.tag_search import Search, find_tags

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "overview", "rates", "tags", "show")},
}


class Routes:
    def __init__(self, status: Status, token: str | None) -> None:
        self._status = status
        self._token = token
        self._registry = make_registry(status)
        self._searching = asyncio.Lock()  # many viewers together take no more of each turn of the loop than one

    async def answer(self, request: Request) -> Response:
        status = self._status
        match request.path:
            case "/healthz":
                # A task that dies ends the process, so an answer from the event loop is the whole proof.
                return Response(200, b"ok\n")
            case "/readyz":
                return _json(readiness(status), 200 if status.ready else 503)
            case "/metrics":
                return Response(200, generate_latest(self._registry), "text/plain; version=0.0.4; charset=utf-8")
            case "/api/status":
                return refusal(request, self._token) or _json(overview(status))
            case "/api/tags":
                return refusal(request, self._token) or await self._tags(request.query)
            case path if path in _FILES:
                return refusal(request, self._token) or _file(*_FILES[path])
        return Response(404, b"Not found. There are /, /healthz, /readyz and /metrics.\n")

    async def _tags(self, query: dict[str, str]) -> Response:
        offset, text = query.get("offset", "0"), query.get("q", "")
        if not offset.isdecimal() or len(offset) > 9 or len(text) > MAX_TEXT:
            problem = f"offset is a whole number of at most 9 digits, and q has at most {MAX_TEXT} characters.\n"
            return Response(400, problem.encode())
        search = Search(text, query.get("source", ""), query.get("problems") == "1", int(offset))
        async with self._searching:
            return _json(await find_tags(self._status, search))


def _json(content: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(content).encode() + b"\n", "application/json")


def _file(name: str, media_type: str) -> Response:
    return Response(200, (files("opcua2mqtt.web") / "static" / name).read_bytes(), f"{media_type}; charset=utf-8")
