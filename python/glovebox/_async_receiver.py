"""Receives a two-way call's responses in a task, so that sending cannot deadlock with them."""

import asyncio
from collections.abc import Callable
from typing import Generic

import grpc

from ._async_calls import Request, Response, TwoWayCall
from ._inbox import Inbox


class AsyncReceiver(Generic[Request, Response]):
    def __init__(self, call: TwoWayCall[Request, Response], inbox: Inbox[Response]) -> None:
        self._call, self._inbox = call, inbox
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._receive())

    async def wait(self, is_ready: Callable[[], bool], timeout: float | None) -> None:
        """Waits until `is_ready`. The caller has the inbox alone until it next awaits."""
        async with asyncio.timeout(timeout):
            while not is_ready():
                self._changed.clear()
                await self._changed.wait()
        self._changed.set()

    async def close(self) -> None:
        self._end()
        await asyncio.wait([self._task])

    async def _receive(self) -> None:
        try:
            while message := await self._call.receive():
                await self.wait(self._inbox.has_room, None)
                self._inbox.add(message)
            self._inbox.finish()
        except grpc.RpcError as error:
            self._end(error)
        finally:
            # gRPC reports a call that was cancelled on this side as the cancellation of this task.
            self._end()

    def _end(self, error: grpc.RpcError | None = None) -> None:
        self._inbox.fail(error)
        self._changed.set()
        self._call.close()
