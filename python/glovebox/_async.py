"""The asyncio client. Each method does what `Client`'s of the same name does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar, Unpack

import grpc

from . import _async_calls, _batch_requests, _requests
from ._async_interaction import AsyncInteraction
from ._batch import BatchOptions, Case
from ._batch_results import BatchEvent, BatchReport, BatchResult, whole_result
from ._errors import GloveboxError
from ._interaction import InteractionState, TerminalSize
from ._requests import Files, Limits, RunOptions
from ._results import Result, gather_read
from ._retries import Progress, Retries
from ._settings import Service, Settings, endpoint
from .v1 import executor_pb2, review_pb2
from .v1.executor_pb2_grpc import ExecutorServiceStub
from .v1.review_pb2_grpc import ReviewServiceStub

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub
    from .v1.review_pb2_grpc import ReviewServiceAsyncStub

T = TypeVar("T")
Events = AsyncGenerator[executor_pb2.ExecuteResponse, None]
BatchEvents = AsyncGenerator[BatchEvent, None]


class AsyncClient:
    """Connections to both services, for one event loop. Cancelling a task kills its program."""

    def __init__(self, *, patience: float = 10, **settings: Unpack[Settings]) -> None:
        self._retry_timeout, self._settings = patience, settings
        self._runs, self._reviews = Progress(), Progress()
        self._channels: dict[tuple[Service, str], grpc.aio.Channel] = {}

    async def run(self, code: str = "", **options: Unpack[RunOptions]) -> Result:
        return await _gather(self.stream(code, **options))

    def stream(self, code: str = "", **options: Unpack[RunOptions]) -> Events:
        return self._execute(self.executor(), _requests.execute(code, options))

    async def interact(
        self, code: str = "", *, terminal: TerminalSize | None = None, **options: Unpack[RunOptions]
    ) -> AsyncInteraction:
        return await self._interact(self.executor(), _requests.execute(code, options), terminal)

    async def batch(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchResult:
        return whole_result([it async for it in self.stream_batch(code, cases=cases, **options)])

    def stream_batch(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchEvents:
        stub = self.executor()
        return self._report(
            partial(_batch_requests.execute_batch, code, list(cases), options),
            lambda request: _async_calls.responses(stub.ExecuteBatch(request)),
        )

    async def judge(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchResult:
        return whole_result([it async for it in self.stream_judge(code, cases=cases, **options)])

    def stream_judge(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchEvents:
        data = _batch_requests.NamedData()
        return self._report(
            partial(_batch_requests.judge, code, list(cases), options, data),
            partial(_async_calls.judge, self.executor(), data),
        )

    async def session(
        self,
        language: str = "python",
        *,
        limits: Limits | None = None,
        idle_seconds: float | None = None,
        network: str = "",
    ) -> AsyncSession:
        request = _requests.create_session(language, limits, idle_seconds, network)
        return AsyncSession(self, await self._retry(lambda: self.executor().CreateSession(request)))

    async def review(self, files: Files, *, config: str = "") -> review_pb2.ReviewResponse:
        request = _requests.review(files, config)
        return await self._retry(lambda: self.reviewer().Review(request), self._reviews)

    async def review_program(
        self, code: str = "", **options: Unpack[RunOptions]
    ) -> review_pb2.ReviewResponse:
        request = _requests.review_program(code, options)
        return await self._retry(lambda: self.reviewer().Review(request), self._reviews)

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

    def _execute(
        self, stub: ExecutorServiceAsyncStub, request: executor_pb2.ExecuteRequest
    ) -> Events:
        return self._stream(lambda: _async_calls.responses(stub.Execute(request)))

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

    async def _report(
        self,
        build: Callable[[], executor_pb2.ExecuteBatchRequest],
        attempt: Callable[
            [executor_pb2.ExecuteBatchRequest],
            AsyncGenerator[executor_pb2.ExecuteBatchResponse, None],
        ],
    ) -> BatchEvents:
        # Building the request reads or hashes files.
        request = await asyncio.to_thread(build)
        report = BatchReport(request)
        async with aclosing(self._stream(partial(attempt, request))) as responses:
            async for response in responses:
                if event := report.add(response):
                    yield event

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


class AsyncSession:
    """A sandbox that keeps its state between runs. Leaving `async with` deletes it."""

    def __init__(self, client: AsyncClient, created: executor_pb2.CreateSessionResponse) -> None:
        self.id = created.session_id
        self._client, self._owner = client, client.executor(created.executor_address)
        self._created = created

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._client, self._created)

    async def run(self, code: str = "", **options: Unpack[RunOptions]) -> Result:
        return await _gather(self.stream(code, **options))

    def stream(self, code: str = "", **options: Unpack[RunOptions]) -> Events:
        return self._client._execute(self._owner, _requests.execute(code, options, self.id))

    async def interact(
        self, code: str = "", *, terminal: TerminalSize | None = None, **options: Unpack[RunOptions]
    ) -> AsyncInteraction:
        request = _requests.execute(code, options, self.id)
        return await self._client._interact(self._owner, request, terminal)

    async def write_files(self, files: Files) -> None:
        if files:
            chunks = list(_requests.write_files(self.id, files))
            await self._client._retry(lambda: _async_calls.upload(self._owner, chunks))

    async def read_files(self, *globs: str) -> dict[str, bytes]:
        request = executor_pb2.ReadFilesRequest(session_id=self.id, globs=globs)

        async def read() -> list[executor_pb2.ReadFilesResponse]:
            return [part async for part in self._owner.ReadFiles(request)]

        return gather_read(await self._client._retry(read))

    async def close(self) -> None:
        request = executor_pb2.DeleteSessionRequest(session_id=self.id)
        try:
            await self._client._retry(lambda: self._owner.DeleteSession(request))
        except GloveboxError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _gather(events: Events) -> Result:
    async with aclosing(events):
        return Result.gather([event async for event in events])
