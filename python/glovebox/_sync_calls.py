"""One attempt at a streaming call, for the blocking client. Closing it cancels the call."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Generic, Protocol, TypeVar

import grpc

from ._batch_requests import NamedData
from ._stdin import RunAttempt, is_event
from .v1 import executor_pb2
from .v1.executor_pb2_grpc import ExecutorServiceStub

Request = TypeVar("Request")
Response = TypeVar("Response")
T_co = TypeVar("T_co", covariant=True)


class Call(Protocol[T_co]):
    def __iter__(self) -> Iterator[T_co]: ...
    def cancel(self) -> bool: ...


def responses(call: Call[Response]) -> Generator[Response, None, None]:
    try:
        yield from call
    finally:
        call.cancel()


def judge(
    stub: ExecutorServiceStub, data: NamedData, batch: executor_pb2.ExecuteBatchRequest
) -> Generator[executor_pb2.ExecuteBatchResponse, None, None]:
    """Yields what `ExecuteBatch` would, and sends the test data that the executor asks for."""
    with closing(TwoWayCall(stub.Judge, executor_pb2.JudgeRequest(batch=batch))) as call:
        while message := call.receive():
            if message.HasField("wanted"):
                call.send(data.messages(message.wanted))
            else:
                yield message.response


def run(
    stub: ExecutorServiceStub, attempt: RunAttempt
) -> Generator[executor_pb2.ExecuteResponse, None, None]:
    """Yields what `Execute` would, however the attempt sends stdin."""
    if not attempt.is_streamed:
        yield from responses(stub.Execute(attempt.request))
        return
    with closing(TwoWayCall(stub.Interact, attempt.start())) as call:
        call.send(attempt.stdin())
        while message := call.receive():
            if is_event(message):
                yield message.response


class TwoWayCall(Generic[Request, Response]):
    """A call whose requests are streamed too. gRPC sends them from a thread of its own."""

    def __init__(self, rpc: Callable[[Iterator[Request]], Call[Response]], first: Request) -> None:
        self._waiting: deque[Iterable[Request] | None] = deque([[first]])
        self._changed, self._closed = threading.Condition(), False
        self._failure: OSError | None = None
        self._call = rpc(self._requests())
        self._responses = iter(self._call)

    def send(self, messages: Iterable[Request] | None) -> None:
        """Queues `messages`, or with None the end of the requests.

        Each is taken from the iterable only when gRPC has room for it.
        """
        with self._changed:
            if not self._closed:
                self._waiting.append(messages)
                self._changed.notify_all()

    def wait_for_room(self) -> None:
        """Waits until gRPC has begun on all that is queued, or until this is closed."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting)

    def receive(self) -> Response | None:
        """The next response, or None at the end."""
        try:
            return next(self._responses, None)
        except grpc.RpcError:
            if self._failure:
                raise self._failure from None
            raise

    def receive_first(self) -> Response | None:
        """Like `receive`, but if that fails or is interrupted, it closes the call."""
        try:
            return self.receive()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._call.cancel()
        with self._changed:
            self._closed = True
            self._waiting.clear()
            self._changed.notify_all()

    def _requests(self) -> Iterator[Request]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                messages = self._waiting.popleft()
                self._changed.notify_all()
            if messages is None:
                return
            try:
                yield from messages
            except OSError as failure:
                # gRPC would only log it. The executor fails a call whose requests end too soon.
                self._failure = failure
                return
