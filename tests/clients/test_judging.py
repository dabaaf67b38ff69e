"""The installed package's batches. The executor has one slot, no queue, and small requests."""

import hashlib
import os
import pickle
import threading
import tracemalloc
from contextlib import closing
from dataclasses import fields

import glovebox
import pytest
from both_forms import BASH, FOREVER, FORMS, LONG, connect
from glovebox import (
    Case,
    CheckerConvention,
    Comparison,
    ComparisonOptions,
    Group,
    Outcome,
    Program,
    ScoreAggregation,
    TestData,
    Verdict,
    _enums,
)
from glovebox.v1 import executor_pb2

ADD = "read a b; echo $((a + b))"
AC, WA = Verdict.ACCEPTED, Verdict.WRONG_ANSWER
METHODS = ["batch", "judge"]


@pytest.fixture(params=FORMS)
def either(request):
    with connect(request.param) as client:
        yield client


@pytest.fixture
def client():
    with connect("blocking") as client:
        yield client


class WatchedPath(os.PathLike):
    """Records the threads on which it is used."""

    def __init__(self, path):
        self.path, self.threads = path, []

    def __fspath__(self):
        self.threads.append(threading.current_thread().name)
        return str(self.path)


def verdicts(result):
    return [case.verdict for case in result.cases]


def saved(path, content):
    path.write_bytes(content)
    return path


def bash(code, **fields):
    return Program(code, language="bash", **fields)


@pytest.mark.parametrize("method", METHODS)
def test_content_is_text_bytes_a_path_or_test_data(either, method, tmp_path):
    question = WatchedPath(saved(tmp_path / "1.in", b"3 4\n"))
    cases = [
        Case("1 2\n", "3\n", name="text"),
        Case(b"2 2\n", b"5\n"),
        Case(question, TestData(saved(tmp_path / "1.ans", b"7\n"))),
        Case("0 0\n", "0\né", args=["data"], files={"data": TestData("é")}),
        Case("1 1\n"),
        Case("1 1\n", ""),
    ]
    result = getattr(either, method)(f'{ADD}; cat "$@"', cases=iter(cases), **BASH)
    assert verdicts(result) == [AC, WA, AC, AC, AC, WA]
    assert (result.verdict, result.accepted, result.score) == (WA, False, 4)
    assert (result.passed, result.failed, result.skipped, result.judge_errors) == (4, 2, 0, 0)
    first, second = result.cases[:2]
    assert (first.name, first.accepted, first.duplicate_of) == ("text", True, None)
    assert (second.index, second.stdout, second.run.exit_code) == (1, "4\n", 0)
    assert "5" in second.feedback and result.execution_id
    assert question.threads and "loop" not in question.threads
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize("method", METHODS)
def test_results_come_as_they_happen_and_leaving_cancels_the_rest(either, method):
    cases = [Case("true", group="quick"), Case(FOREVER)]
    stream = getattr(either, f"stream_{method}")
    with closing(stream('eval "$(cat)"', cases=cases, groups=[Group("quick")], **BASH)) as events:
        case, group = next(events), next(events)
    assert isinstance(case, glovebox.CaseResult) and (case.group, case.verdict) == ("quick", AC)
    assert group == glovebox.GroupResult(name="quick", verdict=AC, score=1, feedback="")
    # This needs the only slot.
    case, whole = stream("true", cases=[Case()], **BASH)
    assert isinstance(whole, glovebox.BatchResult) and whole.cases == [case]


def test_a_large_file_is_sent_in_parts_and_only_once(either, tmp_path, monkeypatch):
    size = 12 << 20
    path = saved(tmp_path / "large.in", os.urandom(size))
    answer = hashlib.sha256(path.read_bytes()).hexdigest() + "  -"
    readers, chunks = set(), TestData.chunks

    def watched_chunks(data):
        for chunk in chunks(data):
            readers.add(threading.current_thread().name)
            yield chunk

    monkeypatch.setattr(TestData, "chunks", watched_chunks)
    tracemalloc.start()
    try:
        cases = glovebox.hash_cases([Case(path, answer)])
        assert either.judge("sha256sum", cases=cases, **BASH).accepted
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 3
    assert readers and "loop" not in readers
    with pytest.raises(glovebox.GloveboxError, match="above the limit"):
        either.batch("sha256sum", cases=[Case(bytes(2 << 20))], **BASH)
    path.unlink()
    assert either.judge("cat | sha256sum", cases=pickle.loads(pickle.dumps(cases)), **BASH).accepted


def test_a_file_that_changed_after_hashing_is_an_error(either, tmp_path):
    path = saved(tmp_path / "1.in", os.urandom(100))
    cases = [Case(TestData(path))]
    path.write_bytes(bytes(100))
    with pytest.raises(glovebox.GloveboxError, match=cases[0].stdin.sha256[:8]):
        either.judge("cat", cases=cases, **BASH)
    path.write_bytes(b"short")
    with pytest.raises(OSError, match=r"1\.in has changed"):
        either.judge("cat", cases=cases, **BASH)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        either.judge("cat", cases=cases, **BASH)


def test_comparison_options_and_duplicates():
    loose = ComparisonOptions(ignore_case=True, absolute_tolerance=0.1)
    cases = [
        Case("Yes 1.05", "YES\n1"),
        Case("Yes 1.05", "YES\n1"),
        Case("1.05", "1", comparison_options=ComparisonOptions(relative_tolerance=0.01)),
        Case(),
    ]
    options = {"comparison": Comparison.TOKENS, "deduplicate": True, "stop_on_failure": True}
    result = glovebox.judge("cat", cases=cases, comparison_options=loose, **options, **BASH)
    assert (verdicts(result), result.skipped) == ([AC, AC, WA], 1)
    assert [case.duplicate_of for case in result.cases] == [None, 0, None]
    assert glovebox.batch("cat", cases=cases[2:3], float_tolerance=1, **options, **BASH).failed
    close = [Case("1.05", "1")]
    assert glovebox.batch("cat", cases=close, float_tolerance=0.1, **options, **BASH).accepted


def test_each_way_to_fail_has_its_verdict(client):
    # It spins until it has used a tenth of a second of CPU time, however long that takes.
    spin = "while read -a s </proc/$$/stat; ((s[13] + s[14] < 10)); do :; done"
    slow = client.batch(spin, cases=[Case()], time_limit_seconds=0.01, **BASH).cases[0]
    assert (slow.verdict, slow.run.outcome) == (Verdict.TIME_LIMIT, Outcome.EXITED)
    assert slow.run.cpu_seconds > 0.01 and slow.run.peak_memory_bytes > 0
    killed = client.batch("echo no >&2; kill $$", cases=[Case()], **BASH).cases[0]
    assert (killed.verdict, killed.stderr) == (Verdict.RUNTIME_ERROR, "no\n")
    run = killed.run
    assert (run.outcome, run.signal, run.exit_code) == (Outcome.SIGNALED, 15, None)
    broken = client.judge("if then", cases=[Case()], strict_compile=True, **BASH)
    assert (broken.verdict, broken.cases, broken.skipped) == (Verdict.COMPILE_ERROR, [], 1)
    assert broken.compile.outcome is Outcome.COMPILE_FAILED and "then" in broken.compile_output


def test_a_checker_has_its_files_arguments_and_limits(client, tmp_path):
    header = saved(tmp_path / "testlib.h", b"#define POINTS 7\n")
    code = """#include <stdio.h>
        #include <sys/resource.h>
        #include "testlib.h"
        int main(int argc, char **argv) {
            struct rlimit stack;
            getrlimit(RLIMIT_STACK, &stack);
            if (argc < 6) return 3;
            fprintf(stderr, "points %s%s with %lu", argv[4], argv[5], stack.rlim_cur >> 20);
            return POINTS;
        }"""
    result = client.judge(
        "true",
        cases=[Case(checker_args=[".5"]), Case()],
        checker=Program(code, language="c", files={"testlib.h": header}),
        checker_convention=CheckerConvention.TESTLIB,
        checker_args=["2"],
        checker_limits=glovebox.Limits(wall_seconds=80, stack_bytes=3 << 20),
        **BASH,
    )
    assert (verdicts(result), result.judge_errors) == ([AC, Verdict.JUDGE_ERROR], 1)
    assert result.cases[0].score == 2.5 and "with 3" in result.cases[0].feedback
    assert result.verdict is Verdict.JUDGE_ERROR and result.feedback


def test_an_interactor_can_ask_for_another_pass(client):
    interactor = """read n <"$1"; echo "$n 1"; read sum
        ((sum == n + 1)) || exit 43
        if ((sum < 3)); then echo $sum >"$3nextpass.in"; else echo bravo >"$3teammessage.txt"; fi
        exit 42"""
    (case,) = client.judge(
        ADD,
        cases=[Case("1\n")],
        interactor=bash(interactor),
        checker_convention=CheckerConvention.KATTIS,
        checker_limits=LONG,
        max_passes=2,
        **BASH,
    ).cases
    assert (case.verdict, case.passes, case.team_feedback.strip()) == (AC, 2, "bravo")


def test_groups_are_scored_skipped_and_graded(client):
    groups = [
        Group("small", score_aggregation=ScoreAggregation.PASS_FAIL, max_score=30),
        Group("large", stop_on_failure=True, accepted_case_score=5),
        Group("huge", required_groups=["large"]),
        Group("graded", use_grader=True, grader_args=["12"]),
    ]
    right, wrong = ("1 1", "2"), ("1 1", "3")
    cases = [Case(*right, group="small")]
    cases += [Case(*it, group="large") for it in (right, wrong, right)]
    cases += [Case(*right, group="huge"), Case(*wrong, group="graded")]
    grader = bash('echo "AC $1"')
    result = client.judge(
        ADD, cases=cases, groups=groups, grader=grader, checker_limits=LONG, **BASH
    )
    assert {name: (it.verdict, it.score) for name, it in result.groups.items()} == {
        "small": (AC, 30),
        "large": (WA, 5),
        "huge": (Verdict.SKIPPED, 0),
        "graded": (AC, 12),
    }
    assert (result.score, [case.index for case in result.cases]) == (47, [0, 1, 2, 5])


def test_mistakes_are_named(either):
    for error, text, options in [
        (TypeError, "unknown option: stdin", {"stdin": "1"}),
        (TypeError, "glovebox.Case, not of tuple", {"cases": [("1", "2")]}),
        (TypeError, "not int", {"cases": [Case(1)]}),
        (TypeError, "glovebox.Program, not str", {"checker": "exit 0"}),
        (TypeError, "checker_args takes a list", {"checker_args": "one"}),
        (ValueError, "'words'", {"comparison": "words"}),
        (glovebox.GloveboxError, "no group is called", {"cases": [Case(group="none")]}),
    ]:
        with pytest.raises(error, match=text):
            either.judge("true", **({"cases": [Case()]} | options))


def test_the_package_has_every_value_and_field_of_the_contract():
    contract = executor_pb2.DESCRIPTOR
    # These three are literal types, and not enums.
    for name in set(contract.enum_types_by_name) - {"Isolation", "FileKind", "FileError"}:
        kind = getattr(glovebox, name)
        sent = {_enums.encode(kind, member) for member in kind if member.name != "UNKNOWN"}
        values = contract.enum_types_by_name[name].values
        assert sent - {values[0].name} == {value.name for value in values[1:]}
    assert _enums.decode(Verdict, 0) is _enums.decode(Verdict, 999) is Verdict.UNKNOWN
    for kind in (Group, ComparisonOptions):
        names = contract.message_types_by_name[kind.__name__].fields_by_name
        assert {field.name for field in fields(kind)} == set(names)
