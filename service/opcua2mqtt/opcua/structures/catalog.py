"""One session's layouts, and when to ask the server for them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import structlog

from opcua2mqtt.errors import LinkError
from opcua2mqtt.model import Batch, NodeId
from opcua2mqtt.opcua.session.calls import Session, settled_results
from opcua2mqtt.opcua.structures.dictionary_lookup import DictionaryLookup
from opcua2mqtt.opcua.structures.layouts import Layout
from opcua2mqtt.opcua.structures.lookup import DefinitionLookup, Outcomes, VariableTypes
from opcua2mqtt.opcua.structures.shapes import MAX_FIELDS_IN_ALL
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Read, Reader
from opcua2mqtt.opcua.wire.channel import PROBE

log = structlog.get_logger()

T = TypeVar("T")

MAX_ENCODINGS = 10_000
FIRST_WAIT = 1.0  # seconds from one look-up of an encoding to the next
LONGEST_WAIT = 300.0
_MAX_ID = 4096
_AT_A_TIME = 500
_MAX_WARNINGS = 100
_MAX_LOOK_UPS = 32  # for one response; a structure can hide another, which shows only once the first is known


@dataclass(slots=True)
class _Encoding:
    """What is known of one encoding, and when to ask about it again."""

    layout: Layout | None = None
    name: str | None = None
    looked_at: float | None = None
    wait: float = FIRST_WAIT
    warned: bool = False

    def due(self) -> bool:
        return self.looked_at is None or time.monotonic() >= self.looked_at + self.wait


class Catalog:
    """The layouts of a server's structures. It belongs to one session, since a download can change any layout."""

    def __init__(self, session: Session) -> None:
        self.layouts: dict[NodeId, Read] = {}
        # Those being read, by group, for servers that do not link encodings to types.
        self.variables: dict[str, Sequence[NodeId]] = {}
        self.with_natives = False  # whether what is decoded here gets `Batch.natives`
        self._session = session
        self._encodings: dict[NodeId, _Encoding] = {}
        self._failing: set[NodeId] = set()  # a value of each has gone out as null
        self._recovered = False
        self._warnings_left = _MAX_WARNINGS
        self._full = False
        self._forgot_at = -math.inf
        self._lock = asyncio.Lock()
        self._variable_types = VariableTypes()
        self._dictionaries = DictionaryLookup(session)

    async def read(self, nodes: Sequence[NodeId]) -> Batch:
        """The value of each node, in order."""
        return await self.read_encoded([encode.read_value_id(node) for node in nodes])

    async def read_encoded(self, value_ids: Sequence[bytes]) -> Batch:
        return await self._session.read_encoded(value_ids, lambda body: self.decode(body, settled_results))

    async def decode(self, body: Reader, decode: Callable[[Reader], T]) -> T:
        """Decodes, and again if that met structures whose layouts could then be fetched."""
        data = bytes(body.data)
        look_ups_left = _MAX_LOOK_UPS
        while True:
            reader = Reader(data, body.pos, self.layouts, self.with_natives)
            result = decode(reader)
            if not (reader.unknown and look_ups_left and await self.learn(reader.unknown)):
                return result
            look_ups_left -= 1

    async def learn(self, encodings: Collection[NodeId]) -> bool:
        """Takes encodings that have no layout or did not fit theirs. Returns whether decoding again can help."""
        tried = {encoding: self.layouts.get(encoding) for encoding in encodings}
        async with self._lock:  # while we wait, another task may be learning the same
            await self._look_up([each for each, read in tried.items() if self.layouts.get(each) is read])
        if any(self.layouts.get(each) is not read for each, read in tried.items()):
            return True
        for encoding in tried.keys() & self._encodings.keys():
            self._failing.add(encoding)
            if layout := self._encodings[encoding].layout:
                self._warn(encoding, layout.trouble or "a value does not fit the server's definition of its type")
        return False

    async def retry(self) -> bool:
        """For a subscription, which is not sent a value again. Returns whether some that were null may now decode."""
        if self._failing:
            async with self._lock:
                await self._look_up(list(self._failing))
        recovered = self._recovered
        self._recovered = False
        return recovered

    async def forget(self) -> bool:
        """The server says that a layout has changed. Returns False if it has only just said so."""
        if time.monotonic() < self._forgot_at + FIRST_WAIT:
            return False
        async with self._lock:
            self._forgot_at = time.monotonic()
            self._dictionaries = DictionaryLookup(self._session)
            self._drop(set(self.layouts))
        return True

    def _drop(self, encodings: set[NodeId]) -> None:
        for encoding in encodings - self._failing:
            del self.layouts[encoding]
            del self._encodings[encoding]

    async def _look_up(self, encodings: list[NodeId]) -> None:
        for encoding in encodings:
            # An id is kept for the session, so its size must not be the server's to choose.
            if encoding not in self._encodings and len(encoding.identifier_text) <= _MAX_ID and self._has_room():
                self._encodings[encoding] = _Encoding()
        due = [each for each in encodings if each in self._encodings and self._encodings[each].due()]
        if any(self._encodings[each].looked_at is not None for each in due):
            self._dictionaries = DictionaryLookup(self._session)
        changed = False
        for start in range(0, len(due), _AT_A_TIME):
            outcomes = await self._ask(due[start : start + _AT_A_TIME])
            room = MAX_FIELDS_IN_ALL - sum(each.layout.new_fields for each in self._encodings.values() if each.layout)
            for encoding, outcome in outcomes.items():
                if isinstance(outcome, Layout) and self._encodings[encoding].layout is None:
                    room -= outcome.new_fields
                    if room < 0:
                        outcome = f"the types in use have more than the limit of {MAX_FIELDS_IN_ALL} fields"
                changed |= self._keep(encoding, outcome)
        if changed:
            # That was a download. It may have changed other types in ways that leave their size the same.
            self._drop(self.layouts.keys() - set(due))

    def _has_room(self) -> bool:
        if len(self._encodings) >= MAX_ENCODINGS and not self._full:
            reason = f"the server uses more than the limit of {MAX_ENCODINGS} structure types"
            log.warning("structure.undecodable", source=self._session.sizes.source_id, reason=reason)
        self._full = len(self._encodings) >= MAX_ENCODINGS
        return not self._full

    async def _ask(self, encodings: list[NodeId]) -> Outcomes:
        definitions = DefinitionLookup(self._session)
        layouts: Outcomes = {}
        reasons: dict[NodeId, list[str]] = {encoding: [] for encoding in encodings}

        async def search(rest: Sequence[NodeId]) -> Outcomes:
            if orphans := [each for each in rest if each not in definitions.owners]:
                variables = [node for of_group in self.variables.values() for node in of_group]
                return await definitions.by_search(orphans, await self._variable_types.of(self._session, variables))
            return {}

        for way in (definitions.by_reference, self._dictionaries.find, search):
            if rest := [each for each in encodings if each not in layouts]:
                for encoding, outcome in (await self._attempt(way, rest)).items():
                    if isinstance(outcome, Layout):
                        layouts[encoding] = outcome
                    elif outcome not in reasons[encoding]:
                        reasons[encoding].append(outcome)
        for encoding, name in definitions.names.items():
            self._encodings[encoding].name = name[:200]
        nothing = "the server has neither a DataTypeDefinition nor a type dictionary for it"
        return {each: layouts.get(each) or "; ".join(reasons[each]) or nothing for each in encodings}

    async def _attempt(self, way: Callable[[Sequence[NodeId]], Awaitable[Outcomes]], rest: list[NodeId]) -> Outcomes:
        try:
            return await way(rest)
        except LinkError as error:
            # If the session still works, only this request was to blame, and it must not cost the other tags.
            await self._session.channel.call(PROBE)
            return dict.fromkeys(rest, str(error))

    def _keep(self, encoding: NodeId, outcome: Layout | str) -> bool:
        """Returns whether a layout has replaced a different one."""
        entry = self._encodings[encoding]
        now = time.monotonic()
        if entry.looked_at is not None:
            quiet = encoding not in self._failing and now - entry.looked_at > LONGEST_WAIT
            entry.wait = FIRST_WAIT if quiet else min(entry.wait * 2, LONGEST_WAIT)
        entry.looked_at = now
        old = entry.layout
        if isinstance(outcome, str):
            self._failing.add(encoding)
            self._warn(encoding, outcome)
            return False
        if old and old.fingerprint == outcome.fingerprint:
            return False
        entry.layout = outcome
        self.layouts[encoding] = outcome.read
        if encoding in self._failing:
            self._failing.remove(encoding)
            self._recovered = True
        if old or entry.warned:
            entry.warned = False
            source = self._session.sizes.source_id
            log.info("structure.learned", source=source, type=entry.name, encoding=str(encoding)[:200])
        return old is not None

    def _warn(self, encoding: NodeId, reason: str) -> None:
        entry = self._encodings[encoding]
        source = self._session.sizes.source_id
        if not entry.warned and self._warnings_left:
            entry.warned = True
            self._warnings_left -= 1
            where = str(encoding)[:200]
            log.warning("structure.undecodable", source=source, type=entry.name, encoding=where, reason=reason[:500])
