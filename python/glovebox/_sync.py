"""The blocking client."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import Self, TypeVar, Unpack

import grpc

from . import _batch_requests, _requests, _sync_calls
from ._batch import BatchOptions, Case
from ._batch_results import BatchEvent, BatchReport, BatchResult, whole_result
from ._errors import GloveboxError
from ._interaction import InteractionState, TerminalSize
from ._requests import Files, Limits, RunOptions
from ._results import Result, gather_read
from ._retries import Progress, Retries
from ._settings import Service, Settings, endpoint
from ._sync_interaction import Interaction
from .v1 import executor_pb2, review_pb2
from .v1.executor_pb2_grpc import ExecutorServiceStub
from .v1.review_pb2_grpc import ReviewServiceStub

T = TypeVar("T")
Events = Generator[executor_pb2.ExecuteResponse, None, None]
BatchEvents = Generator[BatchEvent, None, None]


class Client:
    """Connections to both services, which threads may share.

    `patience` is the retry timeout in seconds. The client retries only temporary refusals that
    come before any code starts, such as a full queue, so nothing runs twice. If the service is
    full, the timeout restarts whenever it serves another of this client's calls.
    """

    def __init__(self, *, patience: float = 10, **settings: Unpack[Settings]) -> None:
        self._retry_timeout, self._settings = patience, settings
        self._runs, self._reviews = Progress(), Progress()
        self._channels: dict[tuple[Service, str], grpc.Channel] = {}
        self._lock = threading.Lock()

    def run(self, code: str = "", **options: Unpack[RunOptions]) -> Result:
        """Runs a program to its end."""
        with closing(self.stream(code, **options)) as events:
            return Result.gather(events)

    def stream(self, code: str = "", **options: Unpack[RunOptions]) -> Events:
        """Yields a program's events as they happen. Closing the generator kills the program."""
        return self._execute(self.executor(), _requests.execute(code, options))

    def interact(
        self, code: str = "", *, terminal: TerminalSize | None = None, **options: Unpack[RunOptions]
    ) -> Interaction:
        """Starts a program whose stdin stays open. Use the result in a `with` block."""
        return self._interact(self.executor(), _requests.execute(code, options), terminal)

    def batch(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchResult:
        """Compiles a program once and judges it on each case. All content is in one request."""
        return whole_result(list(self.stream_batch(code, cases=cases, **options)))

    def stream_batch(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchEvents:
        """Yields each case's and group's result, and then the batch's. Closing it stops them."""
        request = _batch_requests.execute_batch(code, cases, options)
        stub = self.executor()
        return self._report(request, lambda: _sync_calls.responses(stub.ExecuteBatch(request)))

    def judge(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchResult:
        """Like `batch`, but it sends a case's content only if the executor does not have it."""
        return whole_result(list(self.stream_judge(code, cases=cases, **options)))

    def stream_judge(
        self, code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]
    ) -> BatchEvents:
        """Like `stream_batch`, but it sends content as `judge` does."""
        data = _batch_requests.NamedData()
        request = _batch_requests.judge(code, cases, options, data)
        return self._report(request, partial(_sync_calls.judge, self.executor(), data, request))

    def session(
        self,
        language: str = "python",
        *,
        limits: Limits | None = None,
        idle_seconds: float | None = None,
        network: str = "",
    ) -> Session:
        """Opens a sandbox whose files and variables last between runs."""
        request = _requests.create_session(language, limits, idle_seconds, network)
        return Session(self, self._retry(lambda: self.executor().CreateSession(request)))

    def review(self, files: Files, *, config: str = "") -> review_pb2.ReviewResponse:
        """Analyses files without running them. `config` is a `[review]` table's TOML."""
        request = _requests.review(files, config)
        return self._retry(lambda: self.reviewer().Review(request), self._reviews)

    def review_program(
        self, code: str = "", **options: Unpack[RunOptions]
    ) -> review_pb2.ReviewResponse:
        """Reviews what `run` would run. If it passes, give `run` the response's `clearance`."""
        request = _requests.review_program(code, options)
        return self._retry(lambda: self.reviewer().Review(request), self._reviews)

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

    def _execute(self, stub: ExecutorServiceStub, request: executor_pb2.ExecuteRequest) -> Events:
        return self._stream(lambda: _sync_calls.responses(stub.Execute(request)))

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

    def _report(
        self,
        request: executor_pb2.ExecuteBatchRequest,
        attempt: Callable[[], Generator[executor_pb2.ExecuteBatchResponse, None, None]],
    ) -> BatchEvents:
        report = BatchReport(request)
        with closing(self._stream(attempt)) as responses:
            for response in responses:
                if event := report.add(response):
                    yield event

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


class Session:
    """A sandbox that keeps its state between runs. Leaving its `with` block deletes it."""

    def __init__(self, client: Client, created: executor_pb2.CreateSessionResponse) -> None:
        self.id = created.session_id
        self._client, self._owner = client, client.executor(created.executor_address)
        self._created = created

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._client, self._created)

    def run(self, code: str = "", **options: Unpack[RunOptions]) -> Result:
        with closing(self.stream(code, **options)) as events:
            return Result.gather(events)

    def stream(self, code: str = "", **options: Unpack[RunOptions]) -> Events:
        return self._client._execute(self._owner, _requests.execute(code, options, self.id))

    def interact(
        self, code: str = "", *, terminal: TerminalSize | None = None, **options: Unpack[RunOptions]
    ) -> Interaction:
        request = _requests.execute(code, options, self.id)
        return self._client._interact(self._owner, request, terminal)

    def write_files(self, files: Files) -> None:
        if files:
            self._client._retry(
                lambda: self._owner.WriteFiles(_requests.write_files(self.id, files))
            )

    def read_files(self, *globs: str) -> dict[str, bytes]:
        """The regular files that match, by path. Warns of a match that is left out."""
        request = executor_pb2.ReadFilesRequest(session_id=self.id, globs=globs)
        return gather_read(self._client._retry(lambda: list(self._owner.ReadFiles(request))))

    def close(self) -> None:
        """Deletes the session, unless it is gone already."""
        request = executor_pb2.DeleteSessionRequest(session_id=self.id)
        try:
            self._client._retry(lambda: self._owner.DeleteSession(request))
        except GloveboxError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
