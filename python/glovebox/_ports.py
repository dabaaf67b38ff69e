"""What the two forms of a connection to a session's port share, and of a listener for them."""

import logging
import socket
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import grpc

from ._errors import GloveboxError
from ._requests import chunks, to_bytes
from .v1.executor_pb2 import ForwardPortRequest, ForwardPortResponse, ForwardPortStart

#: A listener takes no other address, because it lets anyone in with the caller's identity.
LOOPBACK = "127.0.0.1"
#: Each is a call, and more would leave the client's other calls too little of its connection.
MOST_CONNECTIONS = 64
READ_BYTES = 256 << 10
#: What can end a carried connection. gRPC raises the last two once the client is closed.
FAILURES = GloveboxError, OSError, ValueError, grpc.aio.UsageError
#: Past this much unread data, no more is received, which slows the server down.
_UNREAD_BYTES = 4 << 20
_LAST_PORT = 65535

_log = logging.getLogger("glovebox")


class PortState:
    """One connection's messages in both directions. It does no I/O and never waits."""

    def __init__(self) -> None:
        self._unread: deque[bytes] = deque()
        self._unread_bytes = 0
        self._is_writable, self._ended = True, False
        self._failure: Exception | None = None

    def send(self, data: str | bytes) -> Iterator[ForwardPortRequest]:
        if self._failure:
            raise self._failure
        if self._ended or not self._is_writable:
            raise BrokenPipeError("the connection is closed for writing")
        return (ForwardPortRequest(data=part) for part in chunks(to_bytes(data)))

    def close_write(self) -> bool:
        """Whether it was still open."""
        was_writable, self._is_writable = self._is_writable, False
        return was_writable

    def add(self, message: ForwardPortResponse) -> None:
        if message.data:
            self._unread.append(message.data)
            self._unread_bytes += len(message.data)

    def finish(self) -> None:
        self._ended = True

    def fail(self, error: grpc.RpcError | None = None) -> None:
        if not self._ended:
            closed = ConnectionAbortedError("the connection was closed on this side")
            self._ended, self._failure = True, closed if error is None else GloveboxError(error)

    def has_room(self) -> bool:
        return self._ended or self._unread_bytes < _UNREAD_BYTES

    def has_data(self) -> bool:
        return self._ended or bool(self._unread)

    def take(self) -> bytes:
        if not self._unread and self._failure:
            raise self._failure
        data = self._unread.popleft() if self._unread else b""
        self._unread_bytes -= len(data)
        return data


def start(session_id: str, port: int) -> ForwardPortRequest:
    start = ForwardPortStart(session_id=session_id, port=checked_port(port))
    return ForwardPortRequest(start=start)


def checked_port(port: int) -> int:
    if port not in range(1, _LAST_PORT + 1):
        raise ValueError(f"a port is from 1 to {_LAST_PORT}, not {port!r}")
    return port


def listen(local_port: int) -> socket.socket:
    if not 0 <= local_port <= _LAST_PORT:
        raise ValueError(f"local_port is from 0 to {_LAST_PORT}, not {local_port}")
    return socket.create_server((LOOPBACK, local_port))


def check_room(open_connections: int) -> None:
    if open_connections > MOST_CONNECTIONS:
        raise ConnectionRefusedError(f"{MOST_CONNECTIONS} connections are open already")


def reset(local: socket.socket, port: int, cause: Exception) -> None:
    """Makes closing `local` reset it, so that its peer cannot take a failure for a clean end."""
    # A local peer that goes away is ordinary.
    if not isinstance(cause, BrokenPipeError | ConnectionResetError | ConnectionAbortedError):
        _log.warning("a connection to the session's port %d failed: %r", port, str(cause))
    with suppress(OSError):
        local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
