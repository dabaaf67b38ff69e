"""Builds the requests of `ExecuteBatch` and `Judge`. Doing so reads files, and so it blocks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import cast

from . import _requests
from ._batch import BatchOptions, Case, ComparisonOptions, Group, Program
from ._enums import CheckerConvention, Comparison, ScoreAggregation, VerdictAggregation, encode
from ._requests import ProgramOptions, string_list
from ._test_data import Content, Hasher, TestData, read
from .v1 import executor_pb2, source_pb2


class NamedData:
    """The test data that one `Judge` call names, and that the executor may therefore ask for."""

    def __init__(self) -> None:
        self._hasher = Hasher()
        self._by_digest: dict[str, TestData] = {}

    def name(self, content: Content) -> executor_pb2.TestData:
        data = self._hasher.hash(content)
        self._by_digest[data.sha256] = data
        return executor_pb2.TestData(sha256=data.sha256, size_bytes=data.size_bytes)

    def messages(self, wanted: executor_pb2.TestData) -> Iterator[executor_pb2.JudgeRequest]:
        if wanted.sha256 not in self._by_digest:
            raise FileNotFoundError(f"the executor wants {wanted.sha256}, which no case names")
        for chunk in self._by_digest[wanted.sha256].chunks():
            yield executor_pb2.JudgeRequest(data=chunk)


def execute_batch(
    code: str, cases: Iterable[Case], options: BatchOptions
) -> executor_pb2.ExecuteBatchRequest:
    """A request that holds the content of its cases."""
    request = _without_cases(code, options)
    for case in cases:
        message = _add_case(request, case, options)
        message.stdin = read(case.stdin)
        if case.expected_stdout is not None:
            message.expected_stdout = read(case.expected_stdout)
        message.files.extend(_requests.source_files(_read_all(case.files)))
    return request


def judge(
    code: str, cases: Iterable[Case], options: BatchOptions, data: NamedData
) -> executor_pb2.ExecuteBatchRequest:
    """A request that only names the content of its cases, which is added to `data`."""
    request = _without_cases(code, options)
    for case in cases:
        message = _add_case(request, case, options)
        message.stdin_data.CopyFrom(data.name(case.stdin))
        if case.expected_stdout is not None:
            message.expected_stdout_data.CopyFrom(data.name(case.expected_stdout))
        for path, content in case.files.items():
            message.data_files.add(path=path, data=data.name(content))
    return request


def _without_cases(code: str, options: BatchOptions) -> executor_pb2.ExecuteBatchRequest:
    _requests.check_names(options, BatchOptions)
    convention = options.get("checker_convention", CheckerConvention.GLOVEBOX)
    return executor_pb2.ExecuteBatchRequest(
        program=_requests.program(code, _read_all(options.get("files", {})), options),
        limits=_requests.encode_limits(options.get("limits")),
        time_limit=_requests.duration(options.get("time_limit_seconds")),
        comparison=encode(Comparison, options.get("comparison", Comparison.LINES)),
        comparison_options=_comparison_options(options.get("comparison_options")),
        float_tolerance=options.get("float_tolerance", 0),
        checker=_program(options.get("checker")),
        interactor=_program(options.get("interactor")),
        checker_convention=encode(CheckerConvention, convention),
        checker_limits=_requests.encode_limits(options.get("checker_limits")),
        max_passes=options.get("max_passes", 0),
        groups=map(_group, options.get("groups", ())),
        grader=_program(options.get("grader")),
        stop_on_failure=options.get("stop_on_failure", False),
        deduplicate=options.get("deduplicate", False),
        isolation=_requests.encode_isolation(options.get("isolation")),
        reuse_key=options.get("reuse_key", ""),
        labels=options.get("labels"),
    )


def _add_case(
    request: executor_pb2.ExecuteBatchRequest, case: Case, options: BatchOptions
) -> executor_pb2.Case:
    """Adds all of `case` but its content."""
    if not isinstance(case, Case):
        raise TypeError(f"cases takes a list of glovebox.Case, not of {type(case).__name__}")
    for_every_case = string_list("checker_args", options.get("checker_args", ()))
    return request.cases.add(
        name=case.name,
        group=case.group,
        args=string_list("args", case.args),
        checker_args=for_every_case + string_list("checker_args", case.checker_args),
        comparison_options=_comparison_options(case.comparison_options),
    )


def _program(program: Program | None) -> source_pb2.Program | None:
    if program is None:
        return None
    if not isinstance(program, Program):
        kind = type(program).__name__
        raise TypeError(f"a checker, interactor or grader is a glovebox.Program, not {kind}")
    options = cast(ProgramOptions, vars(program))
    return _requests.program(program.code, _read_all(program.files), options)


def _comparison_options(options: ComparisonOptions | None) -> executor_pb2.ComparisonOptions | None:
    return None if options is None else executor_pb2.ComparisonOptions(**asdict(options))


def _group(group: Group) -> executor_pb2.Group:
    converted = {
        "required_groups": string_list("required_groups", group.required_groups),
        "grader_args": string_list("grader_args", group.grader_args),
        "verdict_aggregation": encode(VerdictAggregation, group.verdict_aggregation),
        "score_aggregation": encode(ScoreAggregation, group.score_aggregation),
    }
    return executor_pb2.Group(**(asdict(group) | converted))


def _read_all(files: Mapping[str, Content]) -> dict[str, bytes]:
    return {path: read(content) for path, content in files.items()}
