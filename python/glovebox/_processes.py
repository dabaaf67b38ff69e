"""The calls on a live session's detached processes, and what they return."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias

import grpc

from ._calls import Call, nothing
from ._enums import OutcomeName
from ._errors import GloveboxError, refusal
from ._interaction import TerminalSize, checked_signal, encode_size
from ._requests import chunks, to_bytes
from ._results import RunSummary, TextOutput, outcome_name, summarize
from .v1 import executor_pb2
from .v1.executor_pb2 import AttachProcessRequest, AttachProcessResponse

#: Its number on Linux, whatever the client runs on.
SIGKILL = 9
_RECONNECT_PAUSE = 0.2


@dataclass(frozen=True, kw_only=True)
class ProcessInfo:
    """A detached process as it was when the executor answered.

    An offset counts the bytes of stdout and stderr together, in the order in which they came.
    """

    #: Unique in its session. It is not a Linux process id.
    id: str
    #: The start of its command or its code, for people.
    description: str
    start_time: datetime
    running: bool
    #: Set once it has ended, unless there is a `failure`.
    result: RunSummary | None
    #: Why Glovebox could not see it to its end, or empty.
    failure: str
    #: The offset of the first byte that is still kept.
    first_offset: int
    #: How many bytes it has written.
    end_offset: int
    #: The id of its run in the audit log.
    execution_id: str

    @property
    def outcome(self) -> OutcomeName | None:
        return outcome_name(self.result.details) if self.result else None

    @property
    def exit_code(self) -> int | None:
        return self.result.exit_code if self.result else None


@dataclass(frozen=True, kw_only=True)
class OutputChunk:
    """Part of a process's output. It may begin or end in the middle of a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    #: Where to read again, to go on after this.
    next_offset: int


@dataclass(frozen=True, kw_only=True)
class DroppedOutput:
    """Output that came next, but is no longer kept."""

    size_bytes: int
    next_offset: int


#: What following a process yields. The last event is the `ProcessInfo` of its end.
ProcessEvent: TypeAlias = OutputChunk | DroppedOutput | ProcessInfo


@dataclass(frozen=True, kw_only=True)
class ProcessOutput(TextOutput):
    """What a process has written since an offset."""

    stdout_bytes: bytes
    stderr_bytes: bytes
    #: Both streams, in the order in which they came.
    output_bytes: bytes
    #: How much is missing, because it is no longer kept.
    dropped_bytes: int
    #: Where to read again, to get only what is new.
    next_offset: int
    process: ProcessInfo

    @property
    def output(self) -> str:
        return self.output_bytes.decode(errors="replace")


def start(
    run: executor_pb2.ExecuteRequest,
    keep_stdin_open: bool,
    terminal: TerminalSize | None,
    kept_output_bytes: int | None,
) -> Call[ProcessInfo]:
    request = executor_pb2.StartProcessRequest(
        request=run,
        keep_stdin_open=keep_stdin_open,
        terminal=encode_size(terminal),
        kept_output_bytes=kept_output_bytes,
    )
    return Call("StartProcess", [request], lambda answers: _info(answers[0].process))


def list_processes(session_id: str) -> Call[list[ProcessInfo]]:
    request = executor_pb2.ListProcessesRequest(session_id=session_id)
    return Call("ListProcesses", [request], lambda answers: list(map(_info, answers[0].processes)))


def get(session_id: str, process_id: str) -> Call[ProcessInfo]:
    listing = list_processes(session_id)

    def find(answers: list[executor_pb2.ListProcessesResponse]) -> ProcessInfo:
        for process in listing.read(answers):
            if process.id == process_id:
                return process
        message = f"the session has no process {process_id!r}"
        raise refusal(grpc.StatusCode.NOT_FOUND, "PROCESS_NOT_FOUND", message)

    return Call(listing.rpc, listing.requests, find)


def signal(session_id: str, process_id: str, number: int) -> Call[ProcessInfo]:
    request = executor_pb2.SignalProcessRequest(
        session_id=session_id, process_id=process_id, signal=checked_signal(number)
    )
    return Call("SignalProcess", [request], lambda answers: _info(answers[0].process))


def send_input(session_id: str, process_id: str, data: str | bytes, close: bool) -> Call[None]:
    requests = [
        executor_pb2.SendInputRequest(session_id=session_id, process_id=process_id, stdin=part)
        for part in list(chunks(to_bytes(data))) or [b""]
    ]
    requests[-1].close_stdin = close
    return Call("SendInput", requests, nothing)


def read(session_id: str, process_id: str, offset: int) -> Call[ProcessOutput]:
    return Call("AttachProcess", [_attach(session_id, process_id, offset)], _gather)


class Following:
    """Where a reader has got to in a process's output, over any number of connections.

    A quiet process sends nothing, so a call that follows it cannot show that it got through. After
    a failure, the next call therefore asks only for what is there, which always has an answer.
    """

    def __init__(
        self, session_id: str, process_id: str, offset: int, timeout: float | None, patience: float
    ) -> None:
        self._request = _attach(session_id, process_id, offset)
        self._timeout, self._patience = timeout, patience
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._failing_since: float | None = None
        self.has_ended = False

    def request(self) -> AttachProcessRequest:
        request = AttachProcessRequest(follow=self._failing_since is None)
        request.MergeFrom(self._request)
        return request

    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def add(self, message: AttachProcessResponse) -> ProcessEvent | None:
        self._request.offset, self._failing_since = message.next_offset, None
        event = _event(message)
        if isinstance(event, ProcessInfo):
            self.has_ended = not event.running
            return event if self.has_ended else None
        return event

    def pause_after(self, failure: grpc.RpcError) -> float:
        """The seconds to sleep before the next call. Raises if there must be none."""
        error, left, now = GloveboxError(failure), self.seconds_left(), time.monotonic()
        is_late = error.code == grpc.StatusCode.DEADLINE_EXCEEDED and not _is_stalled(error)
        if left is not None and (is_late or not left):
            raise TimeoutError(f"the process is still running after {self._timeout} s") from None
        if self._failing_since is None:
            self._failing_since = now
        pause = error.retry_after or _RECONNECT_PAUSE
        if not _may_pass(error) or now + pause >= self._failing_since + self._patience:
            raise error from failure
        return pause if left is None else min(pause, left)


def _may_pass(error: GloveboxError) -> bool:
    # A proxy that resets the stream shows as INTERNAL, without a reason.
    is_reset = error.code == grpc.StatusCode.INTERNAL and not error.reason
    is_temporary = error.code == grpc.StatusCode.UNAVAILABLE or error.retry_after is not None
    return is_reset or is_temporary or _is_stalled(error)


def _is_stalled(error: GloveboxError) -> bool:
    return error.reason == "CLIENT_STALLED"


def _attach(session_id: str, process_id: str, offset: int) -> AttachProcessRequest:
    if offset < 0:
        raise ValueError(f"an offset is at least 0, not {offset}")
    return AttachProcessRequest(session_id=session_id, process_id=process_id, offset=offset)


def _event(message: AttachProcessResponse) -> ProcessEvent | None:
    offset = message.next_offset
    match message.WhichOneof("event"):
        case "stdout":
            return OutputChunk(stream="stdout", data=message.stdout, next_offset=offset)
        case "stderr":
            return OutputChunk(stream="stderr", data=message.stderr, next_offset=offset)
        case "dropped_bytes":
            return DroppedOutput(size_bytes=message.dropped_bytes, next_offset=offset)
        case "process":
            return _info(message.process)
    return None


def _gather(answers: Sequence[AttachProcessResponse]) -> ProcessOutput:
    return ProcessOutput(
        stdout_bytes=b"".join(it.stdout for it in answers),
        stderr_bytes=b"".join(it.stderr for it in answers),
        output_bytes=b"".join(it.stdout or it.stderr for it in answers),
        dropped_bytes=sum(it.dropped_bytes for it in answers),
        next_offset=answers[-1].next_offset,
        process=_info(answers[-1].process),
    )


def _info(message: executor_pb2.ProcessInfo) -> ProcessInfo:
    return ProcessInfo(
        id=message.process_id,
        description=message.description,
        start_time=message.start_time.ToDatetime(UTC),
        running=message.running,
        result=summarize(message.result) if message.HasField("result") else None,
        failure=message.failure,
        first_offset=message.first_offset,
        end_offset=message.end_offset,
        execution_id=message.execution_id,
    )
