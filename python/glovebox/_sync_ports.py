"""Connections to a live session's ports, for the blocking client."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Self

from . import _ports
from ._errors import GloveboxError
from ._ports import PortState
from ._sync_calls import TwoWayCall
from ._sync_receiver import Receiver
from .v1.executor_pb2 import ForwardPortRequest, ForwardPortResponse
from .v1.executor_pb2_grpc import ExecutorServiceStub


class PortConnection:
    """One TCP connection to a port in a session. Leaving its `with` block closes it.

    One thread may send while another receives.
    """

    def __init__(self, call: TwoWayCall[ForwardPortRequest, ForwardPortResponse]) -> None:
        self._call, self._state = call, PortState()
        self._receiver = Receiver(call, self._state)

    @classmethod
    def _open(cls, stub: ExecutorServiceStub, start: ForwardPortRequest) -> Self:
        call = TwoWayCall(stub.ForwardPort, start)
        call.receive_first()
        return cls(call)

    def send(self, data: str | bytes) -> None:
        """Queues all of `data`. It waits if the server is far behind in reading."""
        self._call.wait_for_room()
        self._call.send(self._state.send(data))

    def close_write(self) -> None:
        """Tells the server that nothing more is coming. Its answer can still be received."""
        if self._state.close_write():
            self._call.send(None)

    def receive(self, *, timeout: float | None = None) -> bytes:
        """The next bytes from the server. They are empty once it has closed the connection."""
        with self._receiver.when(self._state.has_data, timeout):
            return self._state.take()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.receive, b"")

    def close(self) -> None:
        """Ends the connection at once. What has not reached the server is dropped."""
        self._receiver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class PortForward:
    """Listens on 127.0.0.1, and carries each connection to a port in a session.

    Anyone on this machine can connect. A connection that fails is reset, and the logger `glovebox`
    gets a warning. Leaving the `with` block closes the listener and its connections.
    """

    def __init__(self, connect: Callable[[], PortConnection], port: int, local_port: int) -> None:
        self._connect, self._port, self._listener = connect, port, _ports.listen(local_port)
        self.local_port: int = self._listener.getsockname()[1]
        self.url: str = f"http://{_ports.LOOPBACK}:{self.local_port}"
        self._lock, self._is_closed = threading.Lock(), False
        self._open: dict[socket.socket, PortConnection | None] = {}
        # Closing a listener does not wake a thread that waits on it, but closing one of these does.
        self._stop, stopped = socket.socketpair()
        self._acceptor = _spawn(lambda: self._accept(stopped))

    def close(self) -> None:
        self._stop.close()
        self._acceptor.join()
        with self._lock:
            self._is_closed, carried = True, dict(self._open)
        for local, remote in carried.items():
            with suppress(OSError):
                local.shutdown(socket.SHUT_RDWR)
            if remote:
                remote.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accept(self, stopped: socket.socket) -> None:
        with self._listener, stopped, selectors.DefaultSelector() as selector:
            self._listener.setblocking(False)
            for source in self._listener, stopped:
                selector.register(source, selectors.EVENT_READ)
            while all(key.fileobj is not stopped for key, _ in selector.select()):
                with suppress(BlockingIOError, ConnectionError):
                    self._admit(self._listener.accept()[0])

    def _admit(self, local: socket.socket) -> None:
        with self._lock:
            self._open[local] = None
            count = len(self._open)
        _spawn(lambda: self._serve(local, count))

    def _serve(self, local: socket.socket, count: int) -> None:
        with local:
            try:
                _ports.check_room(count)
                local.setblocking(True)
                local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with closing(self._connect()) as remote:
                    with self._lock:
                        if self._is_closed:
                            return
                        self._open[local] = remote
                    _carry(local, remote)
            except _ports.FAILURES as cause:
                _ports.reset(local, self._port, cause)
            finally:
                with self._lock:
                    del self._open[local]


def _carry(local: socket.socket, remote: PortConnection) -> None:
    def upload() -> None:
        try:
            while data := local.recv(_ports.READ_BYTES):
                # The server may have answered and closed. `receive` reports any other failure.
                with suppress(GloveboxError, ConnectionError):
                    remote.send(data)
            remote.close_write()
        except OSError:
            remote.close()

    uploader = _spawn(upload)
    try:
        for data in remote:
            local.sendall(data)
    finally:
        remote.close()
        with suppress(OSError):
            local.shutdown(socket.SHUT_RD)
        uploader.join()


def _spawn(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="glovebox", daemon=True)
    thread.start()
    return thread
