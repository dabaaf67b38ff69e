"""Receives a two-way call's responses in a thread, so that sending cannot deadlock with them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic

import grpc

from ._inbox import Inbox
from ._sync_calls import Request, Response, TwoWayCall


class Receiver(Generic[Request, Response]):
    def __init__(self, call: TwoWayCall[Request, Response], inbox: Inbox[Response]) -> None:
        self._call, self._inbox = call, inbox
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._receive, name="glovebox", daemon=True)
        self._thread.start()

    @contextmanager
    def when(self, is_ready: Callable[[], bool], timeout: float | None) -> Iterator[None]:
        """Waits until `is_ready`, and then lets the block use the inbox alone."""
        with self._changed:
            if not self._changed.wait_for(is_ready, timeout):
                raise TimeoutError(f"still waiting for the program after {timeout} s")
            yield
            self._changed.notify_all()

    def close(self) -> None:
        self._end()
        self._thread.join()

    def _receive(self) -> None:
        try:
            while message := self._call.receive():
                with self.when(self._inbox.has_room, None):
                    self._inbox.add(message)
            with self._changed:
                self._inbox.finish()
        except grpc.RpcError as error:
            self._end(error)
        finally:
            self._end()

    def _end(self, error: grpc.RpcError | None = None) -> None:
        with self._changed:
            self._inbox.fail(error)
            self._changed.notify_all()
        self._call.close()
