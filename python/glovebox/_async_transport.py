"""The asyncio client's connections. Each method does what `Transport`'s does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar, Unpack

import grpc
from google.protobuf.message import Message

from . import _async_calls, _stdin
from ._async_interaction import AsyncInteraction
from ._calls import Call, Search, located
from ._errors import GloveboxError
from ._interaction import InteractionState, TerminalSize
from ._results import Result
from ._retries import Progress, Retries
from ._settings import Service, Settings, endpoint, executors
from .v1 import executor_pb2
from .v1.executor_pb2_grpc import ExecutorServiceStub
from .v1.review_pb2_grpc import ReviewServiceStub

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub
    from .v1.review_pb2_grpc import ReviewServiceAsyncStub

T = TypeVar("T")
Events = AsyncGenerator[executor_pb2.ExecuteResponse, None]


class AsyncTransport:
    """The part of `AsyncClient` that its sessions use too."""

    def __init__(self, *, patience: float = 10, **settings: Unpack[Settings]) -> None:
        self._retry_timeout, self._settings = patience, settings
        self._runs, self._reviews = Progress(), Progress()
        self._channels: dict[tuple[Service, str], grpc.aio.Channel] = {}

    def executor(self, address: str = "") -> ExecutorServiceAsyncStub:
        return ExecutorServiceStub(self._channel("executor", address))

    def reviewer(self) -> ReviewServiceAsyncStub:
        return ReviewServiceStub(self._channel("reviewer", ""))

    async def close(self) -> None:
        while self._channels:
            await self._channels.popitem()[1].close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __reduce__(self) -> tuple[object, ...]:
        # A copy has the same settings, and connections of its own.
        return partial(type(self), patience=self._retry_timeout, **self._settings), ()

    def _channel(self, service: Service, address: str) -> grpc.aio.Channel:
        if (service, address) not in self._channels:
            arguments = endpoint(self._settings, service, address).channel_arguments()
            self._channels[service, address] = grpc.aio.secure_channel(*arguments)
        return self._channels[service, address]

    async def _call(self, stub: ExecutorServiceAsyncStub, call: Call[T], address: str = "") -> T:
        async def send(request: object) -> list[Message]:
            answer = getattr(stub, call.rpc)(call.argument(request))
            if call.is_answered_by_stream:
                return [it async for it in _async_calls.responses(answer)]
            return [await (_async_calls.upload(answer) if call.is_upload else answer)]

        answers: list[Message] = []
        for request in call.requests:
            answers += await self._retry(partial(send, request))
        return call.read(located(answers, address))

    async def _find(self, call: Call[T], address: str) -> T:
        search = Search()
        for candidate in await self._executors(address):
            with search.attempt():
                return await self._call(self.executor(candidate), call, candidate)
        raise search.failure()

    async def _ask_each(self, call: Call[T], address: str) -> list[T]:
        addresses = await self._executors(address)
        return [await self._call(self.executor(it), call, it) for it in addresses]

    async def _executors(self, address: str) -> list[str]:
        # Resolving a name blocks.
        return [address] if address else await asyncio.to_thread(executors, self._settings)

    async def _execute(
        self, stub: ExecutorServiceAsyncStub, request: executor_pb2.ExecuteRequest
    ) -> Events:
        for attempt in _stdin.attempts(request):
            events = self._stream(partial(_async_calls.run, stub, attempt))
            try:
                async with aclosing(events):
                    async for event in events:
                        yield event
                return
            except GloveboxError as error:
                attempt.give_way(error)

    async def _interact(
        self,
        stub: ExecutorServiceAsyncStub,
        request: executor_pb2.ExecuteRequest,
        terminal: TerminalSize | None,
    ) -> AsyncInteraction:
        return await self._retry(
            lambda: AsyncInteraction._start(stub, InteractionState(request, terminal), self._runs),
            self._runs,
        )

    async def _stream(
        self, attempt: Callable[[], AsyncGenerator[T, None]]
    ) -> AsyncGenerator[T, None]:
        retries = Retries(self._retry_timeout, self._runs)
        while True:
            events, began = attempt(), False
            try:
                while True:
                    with self._runs.stage("running" if began else "sent"):
                        event = await anext(events, None)
                    if event is None:
                        return
                    began = True
                    yield event
            except grpc.RpcError as error:
                if began:
                    raise GloveboxError(error) from error
                with retries.pause_after(error) as seconds:
                    await asyncio.sleep(seconds)
            finally:
                await events.aclose()

    async def _retry(self, call: Callable[[], Awaitable[T]], progress: Progress | None = None) -> T:
        # Only runs and reviews queue. An answer to any other call says nothing about the queue.
        progress = progress or Progress()
        retries = Retries(self._retry_timeout, progress)
        while True:
            try:
                with progress.stage("sent"):
                    return await call()
            except grpc.RpcError as error:
                with retries.pause_after(error) as seconds:
                    await asyncio.sleep(seconds)


async def gather(events: Events) -> Result:
    async with aclosing(events):
        return Result.gather([event async for event in events])
