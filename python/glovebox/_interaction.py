"""What the two forms of an interaction share: the messages to send, and what has arrived."""

from dataclasses import dataclass

import grpc

from ._errors import GloveboxError
from ._requests import chunks, to_bytes
from ._results import Result
from .v1 import executor_pb2
from .v1.executor_pb2 import ExecuteResponse, InteractRequest

_LAST_SIGNAL = 64
_LONGEST_SIDE = 65535


@dataclass(frozen=True)
class TerminalSize:
    """The size of a terminal, in characters."""

    rows: int = 24
    columns: int = 80

    def __post_init__(self) -> None:
        if not (1 <= self.rows <= _LONGEST_SIDE and 1 <= self.columns <= _LONGEST_SIDE):
            raise ValueError(f"rows and columns must be from 1 to {_LONGEST_SIDE}")


class InteractionState:
    """One attempt's messages in both directions. It does no I/O and never waits.

    The executor kills a program whose client sends a bad message, so those are refused here.
    """

    def __init__(self, request: executor_pb2.ExecuteRequest, terminal: TerminalSize | None) -> None:
        start = executor_pb2.InteractStart(request=request, terminal=encode_size(terminal))
        self.start = InteractRequest(start=start)
        self._has_terminal, self._stdin_closed = terminal is not None, False
        self._events: list[ExecuteResponse] = []
        self._events_read = 0
        self._unread_stdout = bytearray()
        # A marker, and the offset before which it does not begin in the unread output.
        self._searched = b"", 0
        self._ended = False
        self._failure: Exception | None = None

    def write(self, data: str | bytes) -> list[InteractRequest]:
        if self._stdin_closed:
            raise ValueError("stdin is closed")
        return [InteractRequest(stdin=part) for part in chunks(to_bytes(data))]

    def close_stdin(self) -> list[InteractRequest]:
        self._stdin_closed = True
        return [InteractRequest(close_stdin=True)]

    def signal(self, number: int) -> list[InteractRequest]:
        return [InteractRequest(signal=checked_signal(number))]

    def resize(self, rows: int, columns: int) -> list[InteractRequest]:
        if not self._has_terminal:
            raise ValueError("the run has no terminal; pass `terminal` to `interact`")
        return [InteractRequest(resize=encode_size(TerminalSize(rows, columns)))]

    def add(self, message: executor_pb2.InteractResponse) -> None:
        if not self._ended:
            self._events.append(message.response)
            self._unread_stdout += message.response.stdout
            self._ended = message.response.HasField("result")

    def finish(self) -> None:
        # Only a result ends a run.
        self.fail()

    def fail(self, error: grpc.RpcError | None = None) -> None:
        if self._ended:
            return
        self._ended = True
        if error is None:
            self._failure = ValueError("the interaction was closed before the run ended")
        else:
            self._failure = GloveboxError(error)

    def has_room(self) -> bool:
        # The run's output limit bounds what is held.
        return True

    def has_ended(self) -> bool:
        return self._ended

    def has_event(self) -> bool:
        return self._ended or self._events_read < len(self._events)

    def has_text(self, marker: bytes) -> bool:
        return self._ended or self._find(marker) >= 0

    def take_event(self) -> ExecuteResponse | None:
        if self._events_read == len(self._events):
            self._raise_failure()
            return None
        self._events_read += 1
        return self._events[self._events_read - 1]

    def take_text(self, marker: bytes) -> str:
        if (found := self._find(marker)) < 0:
            self._raise_failure()
        end = len(self._unread_stdout) if found < 0 else found + len(marker)
        text = self._unread_stdout[:end].decode(errors="replace")
        del self._unread_stdout[:end]
        self._searched = b"", 0
        return text

    def result(self) -> Result:
        self._raise_failure()
        return Result.gather(self._events)

    def _find(self, marker: bytes) -> int:
        last_marker, offset = self._searched
        found = self._unread_stdout.find(marker, offset if marker == last_marker else 0)
        if found < 0:
            self._searched = marker, max(len(self._unread_stdout) - len(marker), 0)
        return found

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def checked_signal(number: int) -> int:
    if number not in range(1, _LAST_SIGNAL + 1):
        raise ValueError(f"a signal is from 1 to {_LAST_SIGNAL}, not {number!r}")
    return number


def encode_size(size: TerminalSize | None) -> executor_pb2.TerminalSize | None:
    if not isinstance(size, TerminalSize | None):
        raise TypeError(f"terminal takes a glovebox.TerminalSize, not {size!r}")
    return None if size is None else executor_pb2.TerminalSize(rows=size.rows, columns=size.columns)
