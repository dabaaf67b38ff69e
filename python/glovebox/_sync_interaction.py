"""A running program with live input, for the blocking client."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from ._interaction import InteractionState
from ._requests import to_bytes
from ._results import Result
from ._retries import Progress
from ._sync_calls import TwoWayCall
from ._sync_receiver import Receiver
from .v1.executor_pb2 import ExecuteResponse, InteractRequest, InteractResponse
from .v1.executor_pb2_grpc import ExecutorServiceStub


class Interaction:
    """A running program. Leaving its `with` block kills it, unless it has ended.

    Its output is received in the background, so a long write cannot deadlock with it. A `timeout`
    is in seconds. When it passes, the method raises `TimeoutError`, no output is lost, and the
    program goes on. Whatever is sent after the program has ended is dropped.
    """

    def __init__(
        self,
        call: TwoWayCall[InteractRequest, InteractResponse],
        state: InteractionState,
        progress: Progress,
    ) -> None:
        self._call, self._state, self._progress = call, state, progress
        self._receiver = Receiver(call, state)

    @classmethod
    def _start(cls, stub: ExecutorServiceStub, state: InteractionState, progress: Progress) -> Self:
        # Nothing else is sent before the first response, so a retry has no input to repeat.
        call = TwoWayCall(stub.Interact, state.start)
        if first := call.receive_first():
            state.add(first)
        return cls(call, state, progress)

    def write(self, data: str | bytes) -> None:
        """Writes to stdin. Like a pipe, it waits if the program is far behind in reading."""
        self._call.wait_for_room()
        self._call.send(self._state.write(data))

    def close_stdin(self) -> None:
        self._call.send(self._state.close_stdin())

    def signal(self, number: int) -> None:
        """Sends the signal that has this number on Linux to the program's process group."""
        self._call.send(self._state.signal(number))

    def resize(self, rows: int, columns: int) -> None:
        self._call.send(self._state.resize(rows, columns))

    def read_line(self, *, timeout: float | None = None) -> str:
        """The next line of stdout, with its line end. It is empty once there are no more."""
        return self.read_until("\n", timeout=timeout)

    def read_until(self, marker: str | bytes, *, timeout: float | None = None) -> str:
        """Stdout up to and including `marker`, or all the rest if the program ends without it."""
        wanted = to_bytes(marker)
        with self._when(lambda: self._state.has_text(wanted), timeout):
            return self._state.take_text(wanted)

    def read_event(self, *, timeout: float | None = None) -> ExecuteResponse | None:
        """The next event, or None after the last. Reading text does not use up any event."""
        with self._when(self._state.has_event, timeout):
            return self._state.take_event()

    def __iter__(self) -> Iterator[ExecuteResponse]:
        return iter(self.read_event, None)

    def result(self, *, timeout: float | None = None) -> Result:
        """Waits for the program to end, with stdin as it is. It has all output, read or not."""
        with self._when(self._state.has_ended, timeout):
            return self._state.result()

    def close(self) -> None:
        """Kills the program, unless it has ended."""
        self._receiver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _when(self, is_ready: Callable[[], bool], timeout: float | None) -> Iterator[None]:
        # Only a program that its caller waits for is progress. The caller of an idle one may
        # itself be waiting for the slot that it holds.
        with self._progress.stage("running"), self._receiver.when(is_ready, timeout):
            yield
