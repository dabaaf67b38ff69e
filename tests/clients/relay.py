"""A TCP relay to the executor, whose connections a test can cut."""

import os
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self):
        self._listener, self._sockets = socket.create_server(("127.0.0.1", 0)), []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with self._sockets.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()

    def _accept(self):
        host, _, port = os.environ["GLOVEBOX_EXECUTOR"].rpartition(":")
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection((host, int(port)))
                self._sockets += ends
                for pair in ends, ends[::-1]:
                    threading.Thread(target=_copy, args=pair, daemon=True).start()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
