"""What a caller says about a batch: its cases, its groups and the programs that judge it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from ._enums import CheckerConvention, Comparison, ScoreAggregation, VerdictAggregation
from ._requests import Limits, ProgramOptions
from ._test_data import Content, Hasher


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    """All but `ignore_case` need `Comparison.TOKENS`."""

    ignore_case: bool = False
    #: If either is set, numbers are compared by value, and one within either is accepted.
    absolute_tolerance: float | None = None
    relative_tolerance: float | None = None
    space_sensitive: bool = False


@dataclass(frozen=True)
class Case:
    """One run of a batch's program."""

    stdin: Content = b""
    #: Without it, and without a checker, any output is accepted.
    expected_stdout: Content | None = None
    _: KW_ONLY
    name: str = ""
    #: The name of one of the batch's groups.
    group: str = ""
    #: Added after the program's own.
    args: Sequence[str] = ()
    #: Files that exist only while this case runs.
    files: Mapping[str, Content] = field(default_factory=dict)
    #: Added after the batch's.
    checker_args: Sequence[str] = ()
    #: Replaces the batch's.
    comparison_options: ComparisonOptions | None = None


@dataclass(frozen=True)
class Group:
    """Consecutive cases with one verdict and one score. The fields are those of the contract."""

    #: "secret/small" is inside "secret". The empty name sets the rules for the whole batch.
    name: str = ""
    _: KW_ONLY
    stop_on_failure: bool = False
    required_groups: Sequence[str] = ()
    ignored: bool = False
    verdict_aggregation: VerdictAggregation = VerdictAggregation.FIRST_ERROR
    accept_if_any_accepted: bool = False
    score_aggregation: ScoreAggregation = ScoreAggregation.SUM
    max_score: float | None = None
    #: Unset, it is 1.
    accepted_case_score: float | None = None
    rejected_case_score: float = 0
    max_case_score: float | None = None
    requires_checker_score: bool = False
    use_grader: bool = False
    grader_args: Sequence[str] = ()


@dataclass(frozen=True)
class Program:
    """A checker, an interactor or a grader. Each field means what it does in `run`."""

    code: str = ""
    _: KW_ONLY
    language: str = "python"
    #: Its sources, and other files that it needs, such as testlib.h.
    files: Mapping[str, Content] = field(default_factory=dict)
    entrypoint: str = ""
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    command: Sequence[str] = ()
    compile_args: Sequence[str] = ()
    compile_entrypoint_only: bool = False
    strict_compile: bool = False
    clearance: bytes = b""


class BatchOptions(ProgramOptions, total=False):
    """The fields of `ExecuteBatchRequest` and its `Program`; `language` defaults to python."""

    files: Mapping[str, Content]
    #: For each case.
    limits: Limits
    #: A case that uses more CPU time is too slow, although it runs on until `limits.cpu_seconds`.
    time_limit_seconds: float | None
    comparison: Comparison
    comparison_options: ComparisonOptions | None
    #: Sets both tolerances of `comparison_options`.
    float_tolerance: float
    checker: Program | None
    interactor: Program | None
    checker_convention: CheckerConvention
    #: For every case, after the arguments that the convention gives.
    checker_args: Sequence[str]
    #: For the checker, the interactor and the grader.
    checker_limits: Limits | None
    max_passes: int
    groups: Sequence[Group]
    grader: Program | None
    stop_on_failure: bool
    deduplicate: bool
    isolation: Literal["container", "cell"]
    reuse_key: str
    labels: Mapping[str, str]


def hash_cases(cases: Iterable[Case]) -> list[Case]:
    """The cases with all their content as `TestData`, so that `judge` does not hash it again."""
    hashed = Hasher().hash
    return [
        replace(
            case,
            stdin=hashed(case.stdin),
            expected_stdout=None if case.expected_stdout is None else hashed(case.expected_stdout),
            files={path: hashed(content) for path, content in case.files.items()},
        )
        for case in cases
    ]
