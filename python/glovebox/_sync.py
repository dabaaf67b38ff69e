"""The blocking client."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Unpack

from . import _batch_requests, _requests, _sessions, _sync_calls
from ._batch import BatchOptions, Case
from ._batch_results import BatchEvent, BatchReport, BatchResult, whole_result
from ._errors import GloveboxError
from ._interaction import TerminalSize
from ._requests import Files, Limits, RunOptions
from ._results import Result
from ._sessions import SessionInfo, Snapshot
from ._sync_interaction import Interaction
from ._sync_session import Session
from ._sync_transport import Events, Transport
from .v1 import executor_pb2, review_pb2

BatchEvents = Generator[BatchEvent, None, None]


class Client(Transport):
    """Connections to both services, which threads may share.

    `patience` is the retry timeout in seconds. The client retries only temporary refusals that
    come before any code starts, such as a full queue, so nothing runs twice. If the service is
    full, the timeout restarts whenever it serves another of this client's calls.
    """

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
        language: str | None = None,
        *,
        live: bool = False,
        snapshot: Snapshot | str | None = None,
        limits: Limits | None = None,
        idle_seconds: float | None = None,
        network: str = "",
        labels: Mapping[str, str] | None = None,
        delete_on_close: bool = True,
    ) -> Session:
        """Opens a sandbox whose files and variables last between runs.

        A `live` one serves several calls at once, and its processes run on between calls. With a
        `snapshot`, it starts from that one's files. `language` is the snapshot's, or else python.
        """
        call = _sessions.create(language, live, snapshot, limits, idle_seconds, network, labels)
        if snapshot is None:
            created = self._call(self.executor(), call)
        else:
            created = self._find(call, _sessions.holder(snapshot))
        session = Session(self, created, delete_on_close)
        if error := _sessions.ignored(created, live, snapshot):
            with suppress(GloveboxError):
                session.delete()
            raise error
        return session

    def attach_session(
        self, session_id: str, *, executor_address: str = "", delete_on_close: bool = False
    ) -> Session:
        """Takes up a session by its id. Closing it leaves the session as it is, by default."""
        found = self._find(_sessions.attach(session_id), executor_address)
        return Session(self, found, delete_on_close)

    def get_session(self, session_id: str, *, executor_address: str = "") -> SessionInfo:
        """Describes a session. This does not keep it alive."""
        return self._find(_sessions.get(session_id), executor_address)

    def list_sessions(self, *, executor_address: str = "") -> list[SessionInfo]:
        """This caller's sessions, oldest first."""
        return _sessions.merge(self._ask_each(_sessions.list_sessions(), executor_address))

    def list_snapshots(self, *, executor_address: str = "") -> list[Snapshot]:
        """This caller's snapshots, oldest first."""
        return _sessions.merge(self._ask_each(_sessions.list_snapshots(), executor_address))

    def delete_snapshot(self, snapshot: Snapshot | str) -> None:
        self._find(_sessions.delete_snapshot(snapshot), _sessions.holder(snapshot))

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
