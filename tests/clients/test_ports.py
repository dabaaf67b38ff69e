"""The installed package's connections to a live session's ports."""

import os
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import glovebox
import pytest
from both_forms import FORMS, HANG_TIMEOUT, connect, live_session
from relay import Relay

ECHO, WEB, CLOSED = 7000, 7001, 7002
SERVERS = f"""
import http.server, socketserver, threading
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)
        self.request.sendall(b"bye")
echo = socketserver.ThreadingTCPServer(("127.0.0.1", {ECHO}), Echo)
web = http.server.ThreadingHTTPServer(("127.0.0.1", {WEB}), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=echo.serve_forever).start()
print("ready", flush=True)
web.serve_forever()
"""


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="module")
def session(form):
    with live_session(form) as session:
        with closing(session.start_process(SERVERS).follow()) as events:
            assert next(events).data.startswith(b"ready")
        yield session


def dial(forward):
    return socket.create_connection(("127.0.0.1", forward.local_port), HANG_TIMEOUT)


def is_reset(forward):
    try:
        with dial(forward) as local:
            local.recv(1)
    except ConnectionResetError:
        return True
    return False


def test_a_connection_carries_both_directions_and_a_half_close(session):
    # More than the connection holds unread.
    data = os.urandom(12 << 20)
    with session.connect(ECHO) as connection, ThreadPoolExecutor(1) as reader:
        with pytest.raises(TimeoutError):
            connection.receive(timeout=0.01)
        connection.send("é")
        received = reader.submit(b"".join, connection)
        connection.send(data)
        connection.close_write()
        assert received.result(HANG_TIMEOUT) == "é".encode() + data + b"bye"
        assert connection.receive() == b""
        with pytest.raises(BrokenPipeError):
            connection.send("more")


def test_a_closed_port_is_an_error_and_a_warning(session, caplog):
    with pytest.raises(glovebox.GloveboxError, match="PORT_CLOSED"):
        session.connect(CLOSED)
    with session.forward(CLOSED) as forward:
        assert is_reset(forward)
    assert "PORT_CLOSED" in caplog.text
    for method in session.connect, session.forward:
        with pytest.raises(ValueError, match="from 1 to 65535"):
            method(0)


def test_a_listener_serves_a_web_page_until_it_is_closed(session):
    page = os.urandom(3 << 20)
    session.write_file("page", page)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with session.forward(WEB) as forward, ThreadPoolExecutor(4) as threads:
        assert forward.url == f"http://127.0.0.1:{forward.local_port}"
        pages = threads.map(lambda url: direct.open(url).read(), [f"{forward.url}/page"] * 4)
        assert list(pages) == [page] * 4
        with pytest.raises(OSError, match="in use"):
            session.forward(WEB, local_port=forward.local_port)
    with pytest.raises(ConnectionRefusedError):
        dial(forward)


def test_a_listener_passes_on_a_half_close_and_limits_its_connections(session, caplog, monkeypatch):
    monkeypatch.setattr(glovebox._ports, "MOST_CONNECTIONS", 2)
    with ExitStack() as stack:
        with session.forward(ECHO) as forward:
            first, second = (stack.enter_context(dial(forward)) for _ in range(2))
            for local in first, second:
                local.sendall(b"a")
                assert local.recv(1) == b"a"
            assert is_reset(forward) and "2 connections are open already" in caplog.text
            first.shutdown(socket.SHUT_WR)
            assert b"".join(iter(lambda: first.recv(9), b"")) == b"bye"
        assert second.recv(1) == b""


def test_a_dropped_call_is_not_taken_for_the_end_of_the_data(form, session):
    with closing(Relay()) as relay, connect(form, executor=relay.address) as client:
        again = client.attach_session(session.id)
        with again.connect(ECHO) as connection, again.forward(ECHO) as forward:
            with dial(forward) as local:
                local.sendall(b"a")
                assert local.recv(1) == b"a"
                relay.cut()
                with pytest.raises(ConnectionResetError):
                    local.recv(1)
            for attempt in connection.receive, lambda: connection.send("a"):
                with pytest.raises(glovebox.GloveboxError, match="UNAVAILABLE"):
                    attempt()
