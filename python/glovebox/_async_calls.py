"""One attempt at a streaming call, for the asyncio client. Closing it cancels the call."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, closing
from typing import TYPE_CHECKING, Generic, TypeVar

import grpc

from ._async_status import ServiceStatus
from ._batch_requests import NamedData
from ._stdin import RunAttempt, is_event
from .v1 import executor_pb2

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub

Request = TypeVar("Request")
Response = TypeVar("Response")


async def responses(
    call: grpc.aio.UnaryStreamCall[Request, Response],
) -> AsyncGenerator[Response, None]:
    try:
        async for response in call:
            yield response
    finally:
        call.cancel()


async def judge(
    stub: ExecutorServiceAsyncStub, data: NamedData, batch: executor_pb2.ExecuteBatchRequest
) -> AsyncGenerator[executor_pb2.ExecuteBatchResponse, None]:
    """Yields what `ExecuteBatch` would, and sends the test data that the executor asks for."""
    with closing(TwoWayCall(stub.Judge, executor_pb2.JudgeRequest(batch=batch))) as call:
        while message := await call.receive():
            if message.HasField("wanted"):
                call.send(_in_a_thread(data.messages(message.wanted)))
            else:
                yield message.response


async def run(
    stub: ExecutorServiceAsyncStub, attempt: RunAttempt
) -> AsyncGenerator[executor_pb2.ExecuteResponse, None]:
    """Yields what `Execute` would, however the attempt sends stdin."""
    if not attempt.is_streamed:
        async with aclosing(responses(stub.Execute(attempt.request))) as events:
            async for event in events:
                yield event
        return
    with closing(TwoWayCall(stub.Interact, attempt.start())) as call:
        call.send(attempt.stdin())
        while message := await call.receive():
            if is_event(message):
                yield message.response


async def upload(call: grpc.aio.StreamUnaryCall[Request, Response]) -> Response:
    status = ServiceStatus(call)
    try:
        return await call
    except grpc.RpcError as reported:
        raise await status.instead_of(reported) from None


class TwoWayCall(Generic[Request, Response]):
    """A call whose requests are streamed too. Each method does what the blocking one does."""

    def __init__(
        self,
        rpc: Callable[[AsyncIterator[Request]], grpc.aio.StreamStreamCall[Request, Response]],
        first: Request,
    ) -> None:
        self._waiting: asyncio.Queue[Iterable[Request] | AsyncIterator[Request] | None]
        self._waiting = asyncio.Queue()
        self._closed = False
        self._failure: OSError | None = None
        self.send([first])
        self._call = rpc(self._requests())
        self._responses, self._status = aiter(self._call), ServiceStatus(self._call)

    def send(self, messages: Iterable[Request] | AsyncIterator[Request] | None) -> None:
        if not self._closed:
            self._waiting.put_nowait(messages)

    async def wait_for_room(self) -> None:
        if not self._closed:
            await self._waiting.join()

    async def receive(self) -> Response | None:
        try:
            return await anext(self._responses, None)
        except grpc.RpcError as reported:
            if self._failure:
                raise self._failure from None
            error = await self._status.instead_of(reported)
        if error.code() != grpc.StatusCode.OK:
            raise error
        return None

    async def receive_first(self) -> Response | None:
        try:
            return await self.receive()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._call.cancel()
        while not self._waiting.empty():
            self._waiting.get_nowait()
            self._waiting.task_done()
        # Wakes `_requests`, which gRPC leaves waiting if the call has already ended.
        self._waiting.put_nowait([])
        self._closed = True

    async def _requests(self) -> AsyncIterator[Request]:
        while not self._closed:
            messages = await self._waiting.get()
            self._waiting.task_done()
            if messages is None:
                return
            try:
                if isinstance(messages, Iterable):
                    for message in messages:
                        yield message
                else:
                    async for message in messages:
                        yield message
            except OSError as failure:
                self._failure = failure
                return


async def _in_a_thread(messages: Iterator[Request]) -> AsyncIterator[Request]:
    while (message := await asyncio.to_thread(next, messages, None)) is not None:
        yield message
