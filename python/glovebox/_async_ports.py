"""Connections to a live session's ports, for the asyncio client."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from . import _ports
from ._async_calls import TwoWayCall
from ._async_receiver import AsyncReceiver
from ._errors import GloveboxError
from ._ports import PortState
from .v1.executor_pb2 import ForwardPortRequest, ForwardPortResponse

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub


class AsyncPortConnection:
    """Each method does what `PortConnection`'s does."""

    def __init__(self, call: TwoWayCall[ForwardPortRequest, ForwardPortResponse]) -> None:
        self._call, self._state = call, PortState()
        self._receiver = AsyncReceiver(call, self._state)

    @classmethod
    async def _open(cls, stub: ExecutorServiceAsyncStub, start: ForwardPortRequest) -> Self:
        call = TwoWayCall(stub.ForwardPort, start)
        await call.receive_first()
        return cls(call)

    async def send(self, data: str | bytes) -> None:
        await self._call.wait_for_room()
        self._call.send(self._state.send(data))

    async def close_write(self) -> None:
        if self._state.close_write():
            self._call.send(None)

    async def receive(self, *, timeout: float | None = None) -> bytes:
        await self._receiver.wait(self._state.has_data, timeout)
        return self._state.take()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.receive():
            yield data

    async def close(self) -> None:
        await self._receiver.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncPortForward:
    """What `PortForward` is, served by the event loop."""

    _server: asyncio.Server

    def __init__(
        self, connect: Callable[[], Awaitable[AsyncPortConnection]], port: int, local_port: int
    ) -> None:
        self._connect, self._port, self._listener = connect, port, _ports.listen(local_port)
        self.local_port: int = self._listener.getsockname()[1]
        self.url: str = f"http://{_ports.LOOPBACK}:{self.local_port}"
        self._open: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def close(self) -> None:
        self._is_closed = True
        self._server.close()
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _start(self) -> Self:
        self._server = await asyncio.start_server(self._admit, sock=self._listener)
        return self

    def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._is_closed:
            writer.transport.abort()
            return
        task = asyncio.create_task(self._serve(reader, writer, len(self._open) + 1))
        self._open.add(task)
        task.add_done_callback(self._open.remove)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, count: int
    ) -> None:
        try:
            _ports.check_room(count)
            async with await self._connect() as remote:
                await _carry(reader, writer, remote)
        except _ports.FAILURES as cause:
            _ports.reset(writer.get_extra_info("socket"), self._port, cause)


async def _carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, remote: AsyncPortConnection
) -> None:
    async def upload() -> None:
        try:
            while data := await reader.read(_ports.READ_BYTES):
                # The server may have answered and closed. `receive` reports any other failure.
                with suppress(GloveboxError, ConnectionError):
                    await remote.send(data)
            await remote.close_write()
        except OSError:
            await remote.close()

    # With no buffer, all that was written is with the kernel when the connection is closed.
    writer.transport.set_write_buffer_limits(0)
    uploader = asyncio.create_task(upload())
    try:
        async for data in remote:
            writer.write(data)
            await writer.drain()
    finally:
        uploader.cancel()
        await asyncio.wait([uploader])
