"""An address space behind a stand-in for the channel, for shapes and faults that real servers cannot be given."""

import itertools
import struct
from collections import defaultdict
from types import SimpleNamespace

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary, variant_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import ServiceError
from opcua2mqtt.opcua.session.calls import Session
from opcua2mqtt.opcua.session.sizes import CallSizes
from opcua2mqtt.opcua.wire import encode
from opcua2mqtt.opcua.wire.builtin import Reader

URI = "urn:plant"
ROOT, OBJECTS = ua.NodeId(84), ua.NodeId(85)


def _id(key):
    return key if isinstance(key, ua.NodeId) else ua.NodeId(key, 1) if key else OBJECTS


class Space:
    """A node's path from Objects is its id in namespace 1, unless it is given another."""

    def __init__(self, *variables):
        self.namespaces = ["http://opcfoundation.org/UA/", URI]
        self.children = defaultdict(list)
        self.failing = {}  # a status, by id
        self.refusal = None  # of every Browse
        self.page_size = self.most_points = self.most_references = 10**9
        self.endless = self.frees_old_points = False
        self.calls = []  # (service, count)
        self.points = {}
        self.transport = SimpleNamespace(failure=None)
        self._numbers = itertools.count()
        self._folders = {""}
        self.link(ROOT, "Objects", OBJECTS, "Object")
        for path in variables:
            self.add(path)

    def session(self):
        return Session(self, CallSizes())

    def add(self, path, node_class="Variable"):
        parent, _, name = path.rpartition("/")
        if parent not in self._folders:
            self.add(parent, "Object")
        self._folders.add(path)
        self.link(parent, name, path, node_class)

    def link(self, parent, name, key, node_class="Variable", kind="HasComponent"):
        reference = ua.ReferenceDescription(
            ReferenceTypeId=ua.NodeId(getattr(ua.ObjectIds, kind)),
            NodeId=_id(key),
            BrowseName=ua.QualifiedName(name, 1),
            NodeClass=ua.NodeClass[node_class],
        )
        self.children[_id(parent)].append(reference)

    def remove(self, path):
        siblings = self.children[_id(path.rpartition("/")[0])]
        siblings[:] = [each for each in siblings if each.NodeId != _id(path)]

    def count(self, service):
        """How many items this service has been asked about."""
        return sum(count for name, count in self.calls if name == service)

    def raise_if_failed(self):
        pass

    async def call(self, request):
        results = getattr(self, f"_{request.service.lower()}")(Buffer(request.body))
        return Reader(encode.array(results) + struct.pack("<i", 0))

    def _read(self, _):
        self.calls.append(("Read", 1))
        return [b"\1" + variant_to_binary(ua.Variant(self.namespaces, ua.VariantType.String))]

    def _browse(self, body):
        asked = struct_from_binary(ua.BrowseParameters, body)
        self.calls.append(("Browse", len(asked.NodesToBrowse)))
        if self.refusal:
            raise ServiceError(self.refusal, "refused")
        size = min(self.page_size, asked.RequestedMaxReferencesPerNode)
        nodes = [each.NodeId for each in asked.NodesToBrowse]
        if sum(min(size, len(self.children[node])) for node in nodes) > self.most_references:
            raise ServiceError(StatusCodes.BadResponseTooLarge, "refused")
        return [self._page(self.children[node], size, self.failing.get(node.Identifier)) for node in nodes]

    def _browsenext(self, body):
        asked = struct_from_binary(ua.BrowseNextParameters, body)
        self.calls.append(("BrowseNext", len(asked.ContinuationPoints)))
        rests = [self.points.pop(point, None) for point in asked.ContinuationPoints]
        if asked.ReleaseContinuationPoints:
            return []
        return [self._page(*rest or ([], 0, StatusCodes.BadContinuationPointInvalid)) for rest in rests]

    def _page(self, references, size, failure=None):
        point = None
        if not failure and (len(references) > size or self.endless):
            if len(self.points) >= self.most_points and self.frees_old_points:
                del self.points[next(iter(self.points))]
            if len(self.points) >= self.most_points:
                failure = StatusCodes.BadNoContinuationPoints
            else:
                point = str(next(self._numbers)).encode()
                self.points[point] = references if self.endless else references[size:], size
        return struct_to_binary(
            ua.BrowseResult(ua.StatusCode(failure or 0), point, [] if failure else references[:size])
        )
