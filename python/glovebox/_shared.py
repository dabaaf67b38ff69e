"""The client behind `glovebox.run` and the package's other functions.

Calls that overlap share one, so that a thousand threads use one connection and wait for each
other. It is closed when the last of them ends, and none is left open for a `fork` to inherit.
"""

import os
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from ._settings import Service, endpoint
from ._sync import Client


class _Clients:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[Hashable, Client] = {}
        self._users: Counter[Hashable] = Counter()

    @contextmanager
    def borrow(self, service: Service) -> Iterator[Client]:
        # A changed variable or a renewed certificate gives a new client.
        key = endpoint({}, service)
        with self._lock:
            client = self._open.setdefault(key, Client())
            self._users[key] += 1
        try:
            yield client
        finally:
            with self._lock:
                self._users[key] -= 1
                if not self._users[key]:
                    del self._users[key]
                    self._open.pop(key).close()


clients = _Clients()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=clients.forget)
