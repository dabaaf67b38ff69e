"""A running program with live input, for the asyncio client."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Self

import grpc

from ._async_calls import TwoWayCall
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
        self._arrived = asyncio.Event()
        self._receiver = asyncio.create_task(self._receive())

    @classmethod
    async def _start(
        cls, stub: ExecutorServiceAsyncStub, state: InteractionState, progress: Progress
    ) -> Self:
        call = TwoWayCall(stub.Interact, state.start)
        try:
            if first := await call.receive():
                state.add(first)
            return cls(call, state, progress)
        except BaseException:
            call.close()
            raise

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
        self._end()
        await asyncio.wait([self._receiver])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _wait(self, is_ready: Callable[[], bool], timeout: float | None) -> None:
        with self._progress.stage("running"):
            async with asyncio.timeout(timeout):
                while not is_ready():
                    self._arrived.clear()
                    await self._arrived.wait()

    async def _receive(self) -> None:
        try:
            while message := await self._call.receive():
                self._state.add(message)
                self._arrived.set()
        except grpc.RpcError as error:
            self._end(error)
        finally:
            # gRPC reports a call that was cancelled on this side as the cancellation of this task.
            self._end()

    def _end(self, error: grpc.RpcError | None = None) -> None:
        self._state.fail(error)
        self._arrived.set()
        self._call.close()
