import resource
import socket
import time
from contextlib import ExitStack, suppress

import pytest
from structlog.testing import capture_logs

from opcua2mqtt.config import HttpConfig
from opcua2mqtt.errors import BridgeError
from opcua2mqtt.status import Status
from opcua2mqtt.web import routes, serve_http, server
from tests.support.waiting import wait_until


def answer_to(site, data):
    with site.connect() as connection:
        connection.sendall(data)
        with suppress(ConnectionResetError):
            return connection.recv(100)
    return b""


async def test_a_taken_address_names_the_setting(site):
    with pytest.raises(BridgeError, match=rf"port {site.port}: Address already in use.*http\.listen"):
        async with serve_http(HttpConfig(listen=f"127.0.0.1:{site.port}"), Status()):
            pass


def test_leaving_closes_the_port_and_open_connections(site):
    with site.connect() as idle:
        assert site.get("/healthz").status == 200
        site.stop()
        assert idle.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        site.connect()


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_it_is_read_only(site, method):
    response = site.get("/", method)
    assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")


def test_head_has_no_body(site):
    with site.connect() as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.0\r\n\r\n")
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 200 ")
    assert answer.endswith(b"\r\n\r\n")


@pytest.mark.parametrize("path", ["/nothing", "/../routes.py", "/static/page.js", "//"])
def test_only_known_paths_are_served(site, path):
    assert site.get(path).status == 404


def test_what_is_not_http_is_refused(site):
    assert answer_to(site, b"\x16\x03\x01 a TLS hello\r\n\r\n").startswith(b"HTTP/1.1 400 ")


def test_an_oversized_request_is_refused(site):
    endless = b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * server.MAX_REQUEST_BYTES
    assert answer_to(site, endless).startswith(b"HTTP/1.1 431 ")


def test_an_unfinished_request_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(server, "DEADLINE", 0.05)
    assert answer_to(site, b"GET /healthz HT") == b""


def test_idle_connections_make_room_for_a_probe(site, monkeypatch):
    monkeypatch.setattr(server, "DEADLINE", 600)
    with ExitStack() as stack:
        idle = [stack.enter_context(site.connect()) for _ in range(server.MAX_CONNECTIONS)]
        assert site.get("/healthz").status == 200
        assert idle[0].recv(1) == b""


def test_a_client_that_leaves_or_a_route_that_fails_costs_only_that_request(site, monkeypatch):
    with site.connect() as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    monkeypatch.setattr(routes, "readiness", lambda _: 1 / 0)
    assert answer_to(site, b"GET /readyz HTTP/1.0\r\n\r\n") == b""
    assert site.get("/healthz").status == 200


def test_with_no_descriptor_left_it_warns_once_waits_and_serves_again(site, monkeypatch, caplog):
    monkeypatch.setattr(server, "ACCEPT_PAUSE", 0.02)
    attempts = []
    accept = socket.socket.accept

    def counted_accept(listener):
        attempts.append(time.monotonic())
        return accept(listener)

    assert site.get("/healthz").status == 200
    monkeypatch.setattr(socket.socket, "accept", counted_accept)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with socket.socket() as waiting, capture_logs() as logs:
        waiting.settimeout(30)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            waiting.connect(("127.0.0.1", site.port))
            wait_until(lambda: len(attempts) > 10, "attempts to accept")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        waiting.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert waiting.recv(100).startswith(b"HTTP/1.1 200 ")
    assert [(line["event"], line["reason"]) for line in logs] == [("http.cannot_accept", "Too many open files")]
    assert caplog.records == []
    assert attempts[10] - attempts[0] > 9 * server.ACCEPT_PAUSE
