"""The calls that open, describe and end sessions and snapshots, and the runs in a session."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

import grpc

from . import _requests
from ._calls import Call, nothing
from ._errors import GloveboxError, refusal, too_old
from ._requests import Limits, SessionRunOptions, duration
from .v1 import executor_pb2
from .v1.executor_pb2 import CreateSessionResponse


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """A session as it was when the executor answered."""

    id: str
    language: str
    live: bool
    #: The time and output limits are the defaults for each run.
    limits: Limits
    network: str
    idle_seconds: float
    create_time: datetime
    #: When it ends if no call uses it before then.
    expire_time: datetime
    #: The executor that holds it, where there are several.
    executor_address: str
    home_directory: str
    #: Detached processes that have not ended.
    running_processes: int
    #: Set while its background processes are held to less than `limits.cpu_millicores`.
    background_millicores: int | None
    #: The snapshot that it started from, or empty.
    snapshot_id: str
    labels: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A session's saved files, from which `Client.session` can start new sessions."""

    id: str
    language: str
    live: bool
    size_bytes: int
    create_time: datetime
    expire_time: datetime
    #: The executor that holds it, where there are several.
    executor_address: str
    labels: dict[str, str]


Listed = TypeVar("Listed", SessionInfo, Snapshot)
Client = TypeVar("Client")


class BaseSession(Generic[Client]):
    """What a session of either form knows without making a call."""

    def __init__(
        self, client: Client, created: CreateSessionResponse, delete_on_close: bool = True
    ) -> None:
        self.id: str = created.session_id
        self.live: bool = created.session.live
        #: The executor that holds it, where there are several.
        self.executor_address: str = created.executor_address
        self.delete_on_close = delete_on_close
        self._client, self._created = client, created

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._client, self._created, self.delete_on_close)


def create(
    language: str | None,
    live: bool,
    snapshot: Snapshot | str | None,
    limits: Limits | None,
    idle_seconds: float | None,
    network: str,
    labels: Mapping[str, str] | None,
) -> Call[CreateSessionResponse]:
    request = executor_pb2.CreateSessionRequest(
        language="python" if language is None and snapshot is None else language or "",
        live=live,
        snapshot_id="" if snapshot is None else _snapshot_id(snapshot),
        limits=_requests.encode_limits(limits),
        idle_timeout=duration(idle_seconds),
        network=network,
        labels=labels,
    )
    return Call("CreateSession", [request], lambda answers: answers[0])


def ignored(
    created: CreateSessionResponse, live: bool, snapshot: Snapshot | str | None
) -> GloveboxError | None:
    """The error to raise if the executor made a session without knowing what was asked."""
    if created.HasField("session") or not (live or snapshot):
        return None
    return too_old("live sessions and snapshots")


def attach(session_id: str) -> Call[CreateSessionResponse]:
    def read(answers: list[executor_pb2.GetSessionResponse]) -> CreateSessionResponse:
        found = answers[0].session
        return CreateSessionResponse(
            session_id=found.session_id, executor_address=found.executor_address, session=found
        )

    return Call("GetSession", get(session_id).requests, read)


def get(session_id: str) -> Call[SessionInfo]:
    request = executor_pb2.GetSessionRequest(session_id=session_id)
    return Call("GetSession", [request], lambda answers: _session(answers[0].session))


def extend(session_id: str, idle_seconds: float | None) -> Call[SessionInfo]:
    idle = duration(idle_seconds)
    request = executor_pb2.ExtendSessionRequest(session_id=session_id, idle_timeout=idle)
    return Call("ExtendSession", [request], lambda answers: _session(answers[0].session))


def list_sessions() -> Call[list[SessionInfo]]:
    request = executor_pb2.ListSessionsRequest()
    return Call("ListSessions", [request], lambda answers: [_session(it.session) for it in answers])


def delete(session_id: str) -> Call[None]:
    request = executor_pb2.DeleteSessionRequest(session_id=session_id)
    return Call("DeleteSession", [request], nothing)


def create_snapshot(
    session_id: str, lifetime_seconds: float | None, labels: Mapping[str, str] | None
) -> Call[Snapshot]:
    request = executor_pb2.CreateSnapshotRequest(
        session_id=session_id, lifetime=duration(lifetime_seconds), labels=labels
    )
    return Call("CreateSnapshot", [request], lambda answers: _snapshot(answers[0].snapshot))


def list_snapshots() -> Call[list[Snapshot]]:
    request = executor_pb2.ListSnapshotsRequest()
    return Call(
        "ListSnapshots", [request], lambda answers: [_snapshot(it.snapshot) for it in answers]
    )


def delete_snapshot(snapshot: Snapshot | str) -> Call[None]:
    request = executor_pb2.DeleteSnapshotRequest(snapshot_id=_snapshot_id(snapshot))
    return Call("DeleteSnapshot", [request], nothing)


def holder(snapshot: Snapshot | str) -> str:
    """The address of the snapshot's executor, or empty if that is not known."""
    return snapshot.executor_address if isinstance(snapshot, Snapshot) else ""


def merge(lists: Iterable[list[Listed]]) -> list[Listed]:
    """Several executors' lists as one. Two addresses may have led to the same executor."""
    by_id = {it.id: it for listed in lists for it in listed}
    return sorted(by_id.values(), key=lambda it: it.create_time)


def execute(
    created: CreateSessionResponse, code: str, options: SessionRunOptions
) -> executor_pb2.ExecuteRequest:
    request = _requests.execute(code, options, created.session_id)
    if cwd := options.get("cwd"):
        # An older executor would ignore it, and run the code somewhere else.
        require_live(created, "cwd")
        request.working_directory = _requests.checked_path(cwd)
    return request


def require_live(created: CreateSessionResponse, feature: str) -> None:
    if not created.HasField("session"):
        raise too_old(feature)
    if not created.session.live:
        message = f"{feature} needs a session that was opened with live=True"
        raise refusal(grpc.StatusCode.FAILED_PRECONDITION, "SESSION_NOT_LIVE", message)


def _snapshot_id(snapshot: Snapshot | str) -> str:
    # An empty id would open a session with no files, and nothing would say so.
    if not (found := snapshot.id if isinstance(snapshot, Snapshot) else snapshot):
        raise ValueError("the snapshot's id is empty")
    return found


def _session(message: executor_pb2.Session) -> SessionInfo:
    is_held = message.HasField("background_millicores")
    return SessionInfo(
        id=message.session_id,
        language=message.language,
        live=message.live,
        limits=_limits(message.limits),
        network=message.network,
        idle_seconds=message.idle_timeout.ToNanoseconds() / 1e9,
        create_time=message.create_time.ToDatetime(UTC),
        expire_time=message.expire_time.ToDatetime(UTC),
        executor_address=message.executor_address,
        home_directory=message.home_directory,
        running_processes=message.running_processes,
        background_millicores=message.background_millicores if is_held else None,
        snapshot_id=message.snapshot_id,
        labels=dict(message.labels),
    )


def _limits(message: executor_pb2.Limits) -> Limits:
    # No limit is zero, so zero is a limit that the message leaves out.
    return Limits(
        wall_seconds=message.wall_time.ToNanoseconds() / 1e9 or None,
        cpu_seconds=message.cpu_time.ToNanoseconds() / 1e9 or None,
        memory_bytes=message.memory_bytes or None,
        processes=message.processes or None,
        disk_bytes=message.disk_bytes or None,
        output_bytes=message.output_bytes or None,
        cpu_millicores=message.cpu_millicores or None,
        stack_bytes=message.stack_bytes or None,
    )


def _snapshot(message: executor_pb2.Snapshot) -> Snapshot:
    return Snapshot(
        id=message.snapshot_id,
        language=message.language,
        live=message.live,
        size_bytes=message.size_bytes,
        create_time=message.create_time.ToDatetime(UTC),
        expire_time=message.expire_time.ToDatetime(UTC),
        executor_address=message.executor_address,
        labels=dict(message.labels),
    )
