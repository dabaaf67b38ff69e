"""The blocking client's connections, and how it makes and retries a call."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Self, TypeVar, Unpack

import grpc
from google.protobuf.message import Message

from . import _stdin, _sync_calls
from ._calls import Call, Search, located
from ._errors import GloveboxError
from ._interaction import InteractionState, TerminalSize
from ._retries import Progress, Retries
from ._settings import Service, Settings, endpoint, executors
from ._sync_interaction import Interaction
from .v1 import executor_pb2
from .v1.executor_pb2_grpc import ExecutorServiceStub
from .v1.review_pb2_grpc import ReviewServiceStub

T = TypeVar("T")
Events = Generator[executor_pb2.ExecuteResponse, None, None]


class Transport:
    """The part of `Client` that its sessions use too."""

    def __init__(self, *, patience: float = 10, **settings: Unpack[Settings]) -> None:
        self._retry_timeout, self._settings = patience, settings
        self._runs, self._reviews = Progress(), Progress()
        self._channels: dict[tuple[Service, str], grpc.Channel] = {}
        self._lock = threading.Lock()

    def executor(self, address: str = "") -> ExecutorServiceStub:
        """The generated stub, for the RPCs that have no method here. It does not retry."""
        return ExecutorServiceStub(self._channel("executor", address))

    def reviewer(self) -> ReviewServiceStub:
        return ReviewServiceStub(self._channel("reviewer", ""))

    def close(self) -> None:
        with self._lock:
            while self._channels:
                self._channels.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        # A copy has the same settings, and connections of its own.
        return partial(type(self), patience=self._retry_timeout, **self._settings), ()

    def _channel(self, service: Service, address: str) -> grpc.Channel:
        with self._lock:
            if (service, address) not in self._channels:
                arguments = endpoint(self._settings, service, address).channel_arguments()
                self._channels[service, address] = grpc.secure_channel(*arguments)
            return self._channels[service, address]

    def _call(self, stub: ExecutorServiceStub, call: Call[T], address: str = "") -> T:
        """`address` is that of `stub`, for an answer that does not name its executor."""

        def send(request: object) -> list[Message]:
            answer = getattr(stub, call.rpc)(call.argument(request))
            return list(_sync_calls.responses(answer)) if call.is_answered_by_stream else [answer]

        answers = [it for request in call.requests for it in self._retry(partial(send, request))]
        return call.read(located(answers, address))

    def _find(self, call: Call[T], address: str) -> T:
        """Makes the call at `address`, or else at each executor until one has what it names."""
        search = Search()
        for candidate in [address] if address else executors(self._settings):
            with search.attempt():
                return self._call(self.executor(candidate), call, candidate)
        raise search.failure()

    def _ask_each(self, call: Call[T], address: str) -> list[T]:
        addresses = [address] if address else executors(self._settings)
        return [self._call(self.executor(it), call, it) for it in addresses]

    def _execute(self, stub: ExecutorServiceStub, request: executor_pb2.ExecuteRequest) -> Events:
        for attempt in _stdin.attempts(request):
            try:
                with closing(self._stream(partial(_sync_calls.run, stub, attempt))) as events:
                    yield from events
                return
            except GloveboxError as error:
                attempt.give_way(error)

    def _interact(
        self,
        stub: ExecutorServiceStub,
        request: executor_pb2.ExecuteRequest,
        terminal: TerminalSize | None,
    ) -> Interaction:
        return self._retry(
            lambda: Interaction._start(stub, InteractionState(request, terminal), self._runs),
            self._runs,
        )

    def _stream(self, attempt: Callable[[], Generator[T, None, None]]) -> Generator[T, None, None]:
        retries = Retries(self._retry_timeout, self._runs)
        while True:
            events, began = attempt(), False
            try:
                while True:
                    with self._runs.stage("running" if began else "sent"):
                        event = next(events, None)
                    if event is None:
                        return
                    began = True
                    yield event
            except grpc.RpcError as error:
                if began:
                    raise GloveboxError(error) from error
                with retries.pause_after(error) as seconds:
                    time.sleep(seconds)
            finally:
                events.close()

    def _retry(self, call: Callable[[], T], progress: Progress | None = None) -> T:
        # Only runs and reviews queue. An answer to any other call says nothing about the queue.
        progress = progress or Progress()
        retries = Retries(self._retry_timeout, progress)
        while True:
            try:
                with progress.stage("sent"):
                    return call()
            except grpc.RpcError as error:
                with retries.pause_after(error) as seconds:
                    time.sleep(seconds)
