"""A run's events, gathered into one result."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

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
    def outcome(self) -> str:
        """Such as `exited` or `memory_limit`; `unknown` for one that is newer than this package."""
        if self.details.outcome not in executor_pb2.Outcome.values():
            return "unknown"
        return executor_pb2.Outcome.Name(self.details.outcome).removeprefix("OUTCOME_").lower()

    @property
    def isolation(self) -> str:
        """`container` or `cell`; `unknown` for a kind that is newer than this package."""
        names = {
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


def gather_read(parts: Sequence[executor_pb2.ReadFilesResponse]) -> dict[str, bytes]:
    if omitted := [path for part in parts for path in part.omitted_paths]:
        cause = "not regular files, or past the executor's limits"
        warnings.warn(f"left out, as {cause}: {omitted}", stacklevel=3)
    return _gather_files(part.chunk for part in parts if part.HasField("chunk"))


def _gather_files(chunks: Iterable[executor_pb2.FileChunk]) -> dict[str, bytes]:
    parts: dict[str, list[bytes]] = {}
    for chunk in chunks:
        parts.setdefault(chunk.path, []).append(chunk.data)
    return {path: b"".join(data) for path, data in parts.items()}
