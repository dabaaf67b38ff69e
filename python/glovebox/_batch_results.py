"""A batch's responses, as results of its cases, of its groups and of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ._enums import Verdict, decode
from ._results import RunSummary, TextOutput, summarize
from .v1 import executor_pb2


@dataclass(frozen=True, kw_only=True)
class _Grade:
    verdict: Verdict
    score: float
    #: A case's first difference or its checker's message, or else how a judging program failed.
    #: It may reveal the expected output.
    feedback: str

    @property
    def accepted(self) -> bool:
        return self.verdict is Verdict.ACCEPTED


@dataclass(frozen=True, kw_only=True)
class CaseResult(_Grade, TextOutput):
    """A case that was judged. A skipped case has no result."""

    #: The case's position in `cases`.
    index: int
    name: str
    group: str
    #: What a checker in Kattis's convention wrote for the contestant.
    team_feedback: str
    stdout_bytes: bytes
    stderr_bytes: bytes
    #: Whether the output here was cut. The whole of it was judged.
    output_truncated: bool
    run: RunSummary
    #: How many times the program ran.
    passes: int
    #: The index of the case whose result `deduplicate` gave it. The output is not repeated.
    duplicate_of: int | None


@dataclass(frozen=True, kw_only=True)
class GroupResult(_Grade):
    """A group whose last member has been judged, or that was skipped."""

    name: str


@dataclass(frozen=True, kw_only=True)
class BatchResult(_Grade):
    """All that a batch produced. A program that does not compile is a verdict, not an exception."""

    execution_id: str
    #: The cases that were judged, in order.
    cases: list[CaseResult]
    #: By name, in the order in which they ended.
    groups: dict[str, GroupResult]
    #: These four count cases, and add up to the number of them.
    passed: int
    failed: int
    judge_errors: int
    skipped: int
    compile_output: str
    #: None if no compiler ran.
    compile: RunSummary | None


#: What a streamed batch yields. The last event is the `BatchResult`.
BatchEvent: TypeAlias = CaseResult | GroupResult | BatchResult


class BatchReport:
    """Turns the responses to one request into events."""

    def __init__(self, request: executor_pb2.ExecuteBatchRequest) -> None:
        self._request = request
        self._execution_id, self._compile_output = "", bytearray()
        self._cases: list[CaseResult] = []
        self._groups: dict[str, GroupResult] = {}

    def add(self, response: executor_pb2.ExecuteBatchResponse) -> BatchEvent | None:
        match response.WhichOneof("event"):
            case "started":
                self._execution_id = response.started.execution_id
            case "compile_output":
                self._compile_output += response.compile_output
            case "case_result":
                self._cases.append(self._case(response.case_result))
                return self._cases[-1]
            case "group_result":
                group = _group(response.group_result)
                self._groups[group.name] = group
                return group
            case "result":
                return self._batch(response.result)
        return None

    def _case(self, message: executor_pb2.CaseResult) -> CaseResult:
        case = self._request.cases[message.index]
        return CaseResult(
            verdict=decode(Verdict, message.verdict),
            score=message.score,
            feedback=message.feedback,
            index=message.index,
            name=case.name,
            group=case.group,
            team_feedback=message.team_feedback,
            stdout_bytes=message.stdout,
            stderr_bytes=message.stderr,
            output_truncated=message.output_truncated,
            run=summarize(message.result),
            passes=message.passes,
            duplicate_of=message.duplicate_of if message.HasField("duplicate_of") else None,
        )

    def _batch(self, message: executor_pb2.BatchResult) -> BatchResult:
        return BatchResult(
            verdict=decode(Verdict, message.verdict),
            score=message.score,
            feedback=message.feedback,
            execution_id=self._execution_id,
            cases=self._cases,
            groups=self._groups,
            passed=message.passed,
            failed=message.failed,
            judge_errors=message.judge_errors,
            skipped=message.skipped,
            compile_output=self._compile_output.decode(errors="replace"),
            compile=summarize(message.compile) if message.HasField("compile") else None,
        )


def whole_result(events: Sequence[BatchEvent]) -> BatchResult:
    if not events or not isinstance(result := events[-1], BatchResult):
        raise RuntimeError("the executor ended the batch without a result")
    return result


def _group(message: executor_pb2.GroupResult) -> GroupResult:
    verdict = decode(Verdict, message.verdict)
    return GroupResult(
        verdict=verdict, score=message.score, feedback=message.feedback, name=message.name
    )
