"""A run's events, gathered into one result."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, cast

from ._enums import Outcome, OutcomeName, decode, value_name
from ._suites import TestResult, TestSummary
from .v1 import executor_pb2


@dataclass(frozen=True)
class Display:
    """A plot, or the value of a session snippet's last expression."""

    media_type: str
    data: bytes


class TextOutput:
    """Gives a result's output as text."""

    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """How a case's program, a compiler or a detached process ended, and what it used."""

    outcome: Outcome
    exit_code: int | None
    signal: int | None
    #: Says which limit was hit, and its value.
    message: str
    cpu_seconds: float
    wall_seconds: float
    peak_memory_bytes: int
    #: The `RunResult` message, which has the rest.
    details: executor_pb2.RunResult = field(repr=False)


@dataclass(frozen=True)
class Result(TextOutput):
    """All that a run produced. A limit or a crash is an `outcome`, not an exception."""

    execution_id: str
    stdout_bytes: bytes
    stderr_bytes: bytes
    compile_output: str
    #: What `collect` matched, by path.
    files: dict[str, bytes]
    displays: list[Display]
    #: The `RunResult` message, which also has the resource usage.
    details: executor_pb2.RunResult
    #: With a `test_framework`, the tests in the order in which they ended.
    tests: tuple[TestResult, ...] = ()

    @classmethod
    def gather(cls, events: Iterable[executor_pb2.ExecuteResponse]) -> Self:
        execution_id, details = "", executor_pb2.RunResult()
        stdout, stderr, compiler, shown = bytearray(), bytearray(), bytearray(), bytearray()
        chunks: list[executor_pb2.FileChunk] = []
        displays: list[Display] = []
        tests: list[TestResult] = []
        for event in events:
            stdout += event.stdout
            stderr += event.stderr
            compiler += event.compile_output
            match event.WhichOneof("event"):
                case "started":
                    execution_id = event.started.execution_id
                case "file_chunk":
                    chunks.append(event.file_chunk)
                case "display":
                    shown += event.display.data
                    if event.display.last:
                        displays.append(Display(event.display.media_type, bytes(shown)))
                        shown.clear()
                case "test_result":
                    tests.append(TestResult.from_message(event.test_result))
                case "result":
                    details = event.result
        text, files = compiler.decode(errors="replace"), _gather_files(chunks)
        output = bytes(stdout), bytes(stderr)
        return cls(execution_id, *output, text, files, displays, details, tuple(tests))

    @property
    def succeeded(self) -> bool:
        return self.details.succeeded

    @property
    def exit_code(self) -> int | None:
        return self.details.exit_code if self.details.HasField("exit_code") else None

    @property
    def signal(self) -> int | None:
        return self.details.signal if self.details.HasField("signal") else None

    @property
    def outcome(self) -> OutcomeName:
        """Such as `exited` or `memory_limit`; `unknown` for one that is newer than this package."""
        return outcome_name(self.details)

    @property
    def message(self) -> str:
        """Says which limit was hit, and its value."""
        return self.details.message

    @property
    def wall_seconds(self) -> float:
        return self.details.usage.wall_time.ToNanoseconds() / 1e9

    @property
    def cpu_seconds(self) -> float:
        return self.details.usage.cpu_time.ToNanoseconds() / 1e9

    @property
    def peak_memory(self) -> int:
        """In bytes."""
        return self.details.usage.peak_memory_bytes

    @property
    def state_lost(self) -> bool:
        """Whether the session's interpreter was restarted. Its files are kept."""
        return self.details.state_lost

    @property
    def other_processes_killed(self) -> int:
        """How many of the session's other processes a limit has killed. `message` says more."""
        return self.details.other_processes_killed

    @property
    def isolation(self) -> Literal["container", "cell", "unknown"]:
        """`container` or `cell`; `unknown` for a kind that is newer than this package."""
        names: dict[int, Literal["container", "cell"]] = {
            # An executor from before there were cells does not say.
            executor_pb2.ISOLATION_UNSPECIFIED: "container",
            executor_pb2.ISOLATION_CONTAINER: "container",
            executor_pb2.ISOLATION_CELL: "cell",
        }
        return names.get(self.details.isolation, "unknown")

    @property
    def test_summary(self) -> TestSummary | None:
        """None unless the program ran as a test suite."""
        if not self.details.HasField("test_summary"):
            return None
        return TestSummary.from_message(self.details.test_summary)

    @property
    def value(self) -> str | None:
        """In a session, the last expression as the interpreter shows it."""
        texts = [shown.data for shown in self.displays if shown.media_type.startswith("text/plain")]
        return texts[-1].decode(errors="replace") if texts else None


def outcome_name(message: executor_pb2.RunResult) -> OutcomeName:
    return cast(OutcomeName, value_name("Outcome", message.outcome))


def summarize(message: executor_pb2.RunResult) -> RunSummary:
    # A copy, so that it does not keep the whole response, with its output, alive.
    details = executor_pb2.RunResult()
    details.CopyFrom(message)
    return RunSummary(
        outcome=decode(Outcome, message.outcome),
        exit_code=message.exit_code if message.HasField("exit_code") else None,
        signal=message.signal if message.HasField("signal") else None,
        message=message.message,
        cpu_seconds=message.usage.cpu_time.ToNanoseconds() / 1e9,
        wall_seconds=message.usage.wall_time.ToNanoseconds() / 1e9,
        peak_memory_bytes=message.usage.peak_memory_bytes,
        details=details,
    )


def gather_read(parts: Sequence[executor_pb2.ReadFilesResponse]) -> dict[str, bytes]:
    if omitted := [path for part in parts for path in part.omitted_paths]:
        cause = "not regular files, or past the executor's limits"
        warnings.warn(f"left out, as {cause}: {omitted}", stacklevel=5)
    return _gather_files(part.chunk for part in parts if part.HasField("chunk"))


def _gather_files(chunks: Iterable[executor_pb2.FileChunk]) -> dict[str, bytes]:
    parts: dict[str, list[bytes]] = {}
    for chunk in chunks:
        parts.setdefault(chunk.path, []).append(chunk.data)
    return {path: b"".join(data) for path, data in parts.items()}
