"""What each path answers."""

import asyncio
import json
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from prometheus_client.exposition import generate_latest

from opcua2mqtt.status import Status
from opcua2mqtt.web.access import refusal
from opcua2mqtt.web.metrics import make_registry
from opcua2mqtt.web.overview import overview
from opcua2mqtt.web.readiness import readiness
from opcua2mqtt.web.server import Request, Response
from opcua2mqtt.web.tag_search import MAX_OPENED, Search, find_tags

_STATIC = files("opcua2mqtt.web") / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {f"/{file.name}": file.name for file in _STATIC.iterdir() if PurePath(file.name).suffix in _MEDIA_TYPES}
_FILES["/"] = _FILES.pop("/index.html")
_MAX_SEARCH = 1000  # characters


class Routes:
    """Answers each request from the status of that moment."""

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
                return refusal(request, self._token) or await self._overview()
            case "/api/tags":
                return refusal(request, self._token) or await self._tags(request.query)
            case path if path in _FILES:
                return refusal(request, self._token) or _file(_FILES[path])
        return Response(404, b"Not found. There are /, /healthz, /readyz and /metrics.\n")

    async def _overview(self) -> Response:
        async with self._searching:
            return _json(await overview(self._status))

    async def _tags(self, query: dict[str, str]) -> Response:
        offset = query.get("offset", "0")
        text = query.get("q", "")
        opened = frozenset(query.get("open", "").split())
        if not offset.isdecimal() or len(offset) > 9 or len(text) > _MAX_SEARCH or len(opened) > MAX_OPENED:
            problem = (
                f"offset is a whole number of at most 9 digits, q has at most {_MAX_SEARCH} characters, "
                f"and open has at most {MAX_OPENED} keys.\n"
            )
            return Response(400, problem.encode())
        search = Search(
            text=text,
            source=query.get("source", ""),
            group=query.get("group", ""),
            problems_only=query.get("problems") == "1",
            offset=int(offset),
            opened=opened,
        )
        async with self._searching:
            return _json(await find_tags(self._status, search))


def _json(content: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(content).encode() + b"\n", "application/json")


def _file(name: str) -> Response:
    return Response(200, (_STATIC / name).read_bytes(), f"{_MEDIA_TYPES[PurePath(name).suffix]}; charset=utf-8")
