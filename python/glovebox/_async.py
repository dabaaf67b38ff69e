"""The asyncio client. Each method does what `Client`'s of the same name does."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Unpack

from . import _async_calls, _batch_requests, _requests, _sessions
from ._async_interaction import AsyncInteraction
from ._async_session import AsyncSession
from ._async_transport import AsyncTransport, Events, gather
from ._batch import BatchOptions, Case
from ._batch_results import BatchEvent, BatchReport, BatchResult, whole_result
from ._errors import GloveboxError
from ._interaction import TerminalSize
from ._requests import Files, Limits, RunOptions
from ._results import Result
from ._sessions import SessionInfo, Snapshot
from .v1 import executor_pb2, review_pb2

BatchEvents = AsyncGenerator[BatchEvent, None]


class AsyncClient(AsyncTransport):
    """Connections to both services, for one event loop. Cancelling a task kills its program."""

    async def run(self, code: str = "", **options: Unpack[RunOptions]) -> Result:
        return await gather(self.stream(code, **options))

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
        language: str | None = None,
        *,
        live: bool = False,
        snapshot: Snapshot | str | None = None,
        limits: Limits | None = None,
        idle_seconds: float | None = None,
        network: str = "",
        labels: Mapping[str, str] | None = None,
        delete_on_close: bool = True,
    ) -> AsyncSession:
        call = _sessions.create(language, live, snapshot, limits, idle_seconds, network, labels)
        if snapshot is None:
            created = await self._call(self.executor(), call)
        else:
            created = await self._find(call, _sessions.holder(snapshot))
        session = AsyncSession(self, created, delete_on_close)
        if error := _sessions.ignored(created, live, snapshot):
            with suppress(GloveboxError):
                await session.delete()
            raise error
        return session

    async def attach_session(
        self, session_id: str, *, executor_address: str = "", delete_on_close: bool = False
    ) -> AsyncSession:
        found = await self._find(_sessions.attach(session_id), executor_address)
        return AsyncSession(self, found, delete_on_close)

    async def get_session(self, session_id: str, *, executor_address: str = "") -> SessionInfo:
        return await self._find(_sessions.get(session_id), executor_address)

    async def list_sessions(self, *, executor_address: str = "") -> list[SessionInfo]:
        return _sessions.merge(await self._ask_each(_sessions.list_sessions(), executor_address))

    async def list_snapshots(self, *, executor_address: str = "") -> list[Snapshot]:
        return _sessions.merge(await self._ask_each(_sessions.list_snapshots(), executor_address))

    async def delete_snapshot(self, snapshot: Snapshot | str) -> None:
        await self._find(_sessions.delete_snapshot(snapshot), _sessions.holder(snapshot))

    async def review(self, files: Files, *, config: str = "") -> review_pb2.ReviewResponse:
        request = _requests.review(files, config)
        return await self._retry(lambda: self.reviewer().Review(request), self._reviews)

    async def review_program(
        self, code: str = "", **options: Unpack[RunOptions]
    ) -> review_pb2.ReviewResponse:
        request = _requests.review_program(code, options)
        return await self._retry(lambda: self.reviewer().Review(request), self._reviews)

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
