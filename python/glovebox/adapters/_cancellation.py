"""Lets one thread stop the command that another is waiting for."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_cancelled = False
        self._stop: Callable[[], object] | None = None

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled, stop = True, self._stop
        if stop:
            stop()

    def check(self) -> None:
        if self._is_cancelled:
            raise CancelledError

    @contextmanager
    def stopping_with(self, stop: Callable[[], object]) -> Iterator[None]:
        """Calls `stop` on cancellation, and if the block raises anything, as for Ctrl-C."""
        try:
            with self._lock:
                self.check()
                self._stop = stop
            yield
        except BaseException:
            stop()
            raise
        finally:
            self._stop = None
