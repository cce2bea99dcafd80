"""Servers that have discovery only at `<path>/discovery` and sessions only at `<path>`."""

import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from asyncua import ua
from asyncua.server.uaprocessor import UaProcessor
from asyncua.ua.ua_binary import struct_to_binary

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.inspect.one_off import discover
from opcua2mqtt.opcua.session.endpoints import session_url
from opcua2mqtt.opcua.wire.builtin import Reader
from tests.opcua.session.opening import open_and_close
from tests.pki.site import Site, wait_for_values
from tests.support import wire
from tests.support.bridge import source
from tests.support.fake_server import POLICY_NONE, FakeServer, Peer
from tests.support.process import run_command


def error_frame(status):
    return wire.frame(b"ERRF", wire.pack("I", status) + wire.NULL)


@pytest.fixture(scope="module")
def site(module_rig):
    return Site(module_rig.new_folder("site"))


@pytest.fixture(scope="module")
def secured(module_rig, site):
    """The simulator, which takes an unsecured channel only at /line/discovery and a secured one only at /line."""
    plc = module_rig.simulator_thread(security=site.simulator_security(policies=["basic256sha256"]))
    for endpoint in plc.simulator.access.endpoints:
        endpoint.EndpointUrl += "/line"
    process = UaProcessor.process

    async def by_path(processor, header, body):
        data = body.copy().read(len(body))
        wanted = "/line/discovery" if POLICY_NONE.encode() in data else "/line"
        if header.MessageType == ua.MessageType.Hello:
            processor.path = urlsplit(Reader(data, 20).string()).path
        elif header.MessageType == ua.MessageType.SecureOpen and processor.path != wanted:
            processor._transport.write(error_frame(StatusCodes.BadSecurityChecksFailed))
            return False
        return await process(processor, header, body)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(UaProcessor, "process", by_path)
        yield plc


@pytest.mark.parametrize("path", ["/line", "/line/discovery"])
def test_run_check_and_browse_work_at_both_addresses(rig, site, secured, broker, path):
    address = SimpleNamespace(endpoint=secured.endpoint + path)
    sources = [site.source("press", address, identity="username")]
    bridge = rig.bridge({"mqtt": {"url": broker.url}, "sources": sources}, "--print")
    checked = run_command("check", bridge.path)
    assert checked.returncode == 0, checked.stdout
    assert "ns=2;s=Press/Temp" in run_command("browse", bridge.path, "--path", "/Objects/Press").stdout
    assert "Counter" in wait_for_values(bridge, "press", 1)[0]


def unsecured(path):
    """It lists its discovery address too, and a host that only it knows."""

    def only_at(wanted, behave):
        def script(peer):
            assert peer.url.startswith(peer.server.endpoint)
            if urlsplit(peer.url).path != wanted:
                return peer.answer(b"", StatusCodes.BadServiceUnsupported)
            return behave(peer)

        return script

    def endpoint(path):
        description = ua.EndpointDescription(f"opc.tcp://plc.example:1{path}", SecurityPolicyUri=POLICY_NONE)
        description.SecurityMode = ua.MessageSecurityMode.None_
        return struct_to_binary(description)

    listed = wire.array([endpoint(f"{path}/discovery"), endpoint(path)])
    return FakeServer(
        GetEndpoints=only_at(f"{path}/discovery", lambda peer: peer.answer(listed)),
        CreateSession=only_at(path, Peer.behave),
    )


@pytest.mark.parametrize("path", ["", "/line"])
@pytest.mark.parametrize("suffix", ["", "/discovery"])
async def test_without_security_the_session_gets_a_channel_of_its_own(rig, path, suffix):
    plc = rig.add(unsecured(path))
    await open_and_close(source("press", plc.endpoint + path + suffix))
    assert plc.calls["ActivateSession"] == 1
    assert plc.calls["Hello"] == (2 if suffix else 3)


@pytest.mark.parametrize(("name", "tries"), [("BadTcpEndpointUrlInvalid", 2), ("BadTcpServerTooBusy", 1)])
async def test_only_a_refusal_of_the_address_is_followed_by_one_more_try(rig, name, tries):
    statuses = [getattr(StatusCodes, name), StatusCodes.BadInternalError]
    plc = rig.add(FakeServer(Hello=lambda peer: peer.send(error_frame(statuses.pop(0)))))
    with pytest.raises(ServiceError, match=name):
        await discover(plc.config())
    assert plc.calls["Hello"] == tries


@pytest.mark.parametrize(("service", "tries"), [("Hello", 1), ("OpenSecureChannel", 2), ("GetEndpoints", 1)])
async def test_only_a_hang_up_on_opening_the_channel_is_followed_by_one_more_try(rig, service, tries):
    plc = rig.add(FakeServer(**{service: lambda peer: peer.request.shutdown(socket.SHUT_RDWR)}))
    with pytest.raises(LinkError, match="closed the connection"):
        await discover(plc.config())
    assert plc.calls["Hello"] == tries


@pytest.mark.parametrize(
    ("configured", "advertised", "used"),
    [
        ("", "opc.tcp://plc.example:1/UA/Server", "/UA/Server"),
        ("/line", "opc.tcp://plc.example:1/line/", "/line"),
        ("/line", "opc.tcp://plc.example:1/", "/line"),
        ("/line", None, "/line"),
        ("/line", "opc.tcp://plc.example:1/" + "x" * 5000, "/line"),
        ("/discovery", "opc.tcp://plc.example:1", ""),
    ],
)
def test_the_host_and_port_are_ours_and_the_path_is_the_endpoints(configured, advertised, used):
    config = SimpleNamespace(endpoint=f"opc.tcp://192.0.2.10:4840{configured}")
    assert session_url(config, ua.EndpointDescription(advertised)) == f"opc.tcp://192.0.2.10:4840{used}"
