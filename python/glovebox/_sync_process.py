"""A detached process, for the blocking client."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import TypeVar

import grpc

from . import _processes, _sync_calls
from ._calls import Call
from ._processes import Following, ProcessEvent, ProcessInfo, ProcessOutput
from ._sync_transport import Transport

T = TypeVar("T")


class Process:
    """A detached process in a live session. It runs on whatever becomes of this object.

    A `timeout` is in seconds. When it passes, the method raises `TimeoutError`.
    """

    def __init__(self, client: Transport, address: str, session_id: str, process_id: str) -> None:
        self.id, self.session_id = process_id, session_id
        self._client, self._address = client, address

    def info(self) -> ProcessInfo:
        return self._call(_processes.get(self.session_id, self.id))

    def read(self, offset: int = 0) -> ProcessOutput:
        """The output that there is from `offset` on. It does not wait for more."""
        return self._call(_processes.read(self.session_id, self.id, offset))

    def follow(
        self, offset: int = 0, *, timeout: float | None = None
    ) -> Generator[ProcessEvent, None, None]:
        """Yields the output from `offset` on, and last the `ProcessInfo` of the process's end.

        If the connection drops, it reconnects for the client's `patience`, and goes on where it
        was. Closing the generator leaves the process running.
        """
        patience, stub = self._client._retry_timeout, self._client.executor(self._address)
        state = Following(self.session_id, self.id, offset, timeout, patience)
        while not state.has_ended:
            call = stub.AttachProcess(state.request(), timeout=state.seconds_left())
            try:
                with closing(_sync_calls.responses(call)) as messages:
                    yield from filter(None, map(state.add, messages))
            except grpc.RpcError as failure:
                if not state.has_ended:
                    time.sleep(state.pause_after(failure))

    def wait(self, *, timeout: float | None = None) -> ProcessInfo:
        """Waits for the process to end. Its output can be read afterwards."""
        if (last := self.info()).running:
            for event in self.follow(last.end_offset, timeout=timeout):
                if isinstance(event, ProcessInfo):
                    last = event
        return last

    def write(self, data: str | bytes) -> None:
        """Writes to the stdin of a process that was started with `keep_stdin_open`."""
        self._call(_processes.send_input(self.session_id, self.id, data, close=False))

    def close_stdin(self) -> None:
        self._call(_processes.send_input(self.session_id, self.id, b"", close=True))

    def signal(self, number: int) -> ProcessInfo:
        """Sends the signal that has this number on Linux to its process group. It does not wait."""
        return self._call(_processes.signal(self.session_id, self.id, number))

    def kill(self) -> ProcessInfo:
        """Kills it with every process that it has started, and waits for its end."""
        self.signal(_processes.SIGKILL)
        return self.wait()

    def _call(self, call: Call[T]) -> T:
        return self._client._call(self._client.executor(self._address), call)
