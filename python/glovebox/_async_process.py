"""A detached process, for the asyncio client."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

import grpc

from . import _async_calls, _processes
from ._async_transport import AsyncTransport
from ._calls import Call
from ._processes import Following, ProcessEvent, ProcessInfo, ProcessOutput

T = TypeVar("T")


class AsyncProcess:
    """Each method does what `Process`'s does. Cancelling one leaves the process running."""

    def __init__(
        self, client: AsyncTransport, address: str, session_id: str, process_id: str
    ) -> None:
        self.id, self.session_id = process_id, session_id
        self._client, self._address = client, address

    async def info(self) -> ProcessInfo:
        return await self._call(_processes.get(self.session_id, self.id))

    async def read(self, offset: int = 0) -> ProcessOutput:
        return await self._call(_processes.read(self.session_id, self.id, offset))

    async def follow(
        self, offset: int = 0, *, timeout: float | None = None
    ) -> AsyncGenerator[ProcessEvent, None]:
        patience, stub = self._client._retry_timeout, self._client.executor(self._address)
        state = Following(self.session_id, self.id, offset, timeout, patience)
        while not state.has_ended:
            call = stub.AttachProcess(state.request(), timeout=state.seconds_left())
            try:
                async with aclosing(_async_calls.responses(call)) as messages:
                    async for message in messages:
                        if event := state.add(message):
                            yield event
            except grpc.RpcError as failure:
                if not state.has_ended:
                    await asyncio.sleep(state.pause_after(failure))

    async def wait(self, *, timeout: float | None = None) -> ProcessInfo:
        if (last := await self.info()).running:
            async for event in self.follow(last.end_offset, timeout=timeout):
                if isinstance(event, ProcessInfo):
                    last = event
        return last

    async def write(self, data: str | bytes) -> None:
        await self._call(_processes.send_input(self.session_id, self.id, data, close=False))

    async def close_stdin(self) -> None:
        await self._call(_processes.send_input(self.session_id, self.id, b"", close=True))

    async def signal(self, number: int) -> ProcessInfo:
        return await self._call(_processes.signal(self.session_id, self.id, number))

    async def kill(self) -> ProcessInfo:
        await self.signal(_processes.SIGKILL)
        return await self.wait()

    async def _call(self, call: Call[T]) -> T:
        return await self._client._call(self._client.executor(self._address), call)
