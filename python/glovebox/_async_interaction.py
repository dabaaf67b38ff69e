"""A running program with live input, for the asyncio client."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Self

from ._async_calls import TwoWayCall
from ._async_receiver import AsyncReceiver
from ._interaction import InteractionState
from ._requests import to_bytes
from ._results import Result
from ._retries import Progress
from .v1.executor_pb2 import ExecuteResponse, InteractRequest, InteractResponse

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub


class AsyncInteraction:
    """Each method does what `Interaction`'s does. Cancelling one leaves the program running."""

    def __init__(
        self,
        call: TwoWayCall[InteractRequest, InteractResponse],
        state: InteractionState,
        progress: Progress,
    ) -> None:
        self._call, self._state, self._progress = call, state, progress
        self._receiver = AsyncReceiver(call, state)

    @classmethod
    async def _start(
        cls, stub: ExecutorServiceAsyncStub, state: InteractionState, progress: Progress
    ) -> Self:
        call = TwoWayCall(stub.Interact, state.start)
        if first := await call.receive_first():
            state.add(first)
        return cls(call, state, progress)

    async def write(self, data: str | bytes) -> None:
        await self._call.wait_for_room()
        self._call.send(self._state.write(data))

    async def close_stdin(self) -> None:
        self._call.send(self._state.close_stdin())

    async def signal(self, number: int) -> None:
        self._call.send(self._state.signal(number))

    async def resize(self, rows: int, columns: int) -> None:
        self._call.send(self._state.resize(rows, columns))

    async def read_line(self, *, timeout: float | None = None) -> str:
        return await self.read_until("\n", timeout=timeout)

    async def read_until(self, marker: str | bytes, *, timeout: float | None = None) -> str:
        wanted = to_bytes(marker)
        await self._wait(lambda: self._state.has_text(wanted), timeout)
        return self._state.take_text(wanted)

    async def read_event(self, *, timeout: float | None = None) -> ExecuteResponse | None:
        await self._wait(self._state.has_event, timeout)
        return self._state.take_event()

    async def __aiter__(self) -> AsyncIterator[ExecuteResponse]:
        while event := await self.read_event():
            yield event

    async def result(self, *, timeout: float | None = None) -> Result:
        await self._wait(self._state.has_ended, timeout)
        return self._state.result()

    async def close(self) -> None:
        await self._receiver.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _wait(self, is_ready: Callable[[], bool], timeout: float | None) -> None:
        with self._progress.stage("running"):
            await self._receiver.wait(is_ready, timeout)
