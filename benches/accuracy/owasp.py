"""Scores the OWASP Benchmark suites."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from statistics import fmean
from typing import NamedTuple, TypedDict

from bench import Bench
from catalogue import read_list
from clones import Revision
from markdown import Cell, changed_rows, gained_and_lost, table
from reports import Finding
from selection import Selection

HEADER = ["", "Cases", "True positive rate", "False positive rate", "Score", "Files not in full"]


class Case(NamedTuple):
    name: str
    category: str
    is_vulnerable: bool
    cwe: int


class Result(TypedDict):
    cases: int
    true_positive_rate: float
    false_positive_rate: float
    wrong: list[str]
    gaps: str


def needs(match: str) -> list[Revision]:
    return [Revision(row["repository"], row["commit"]) for row in read_list("owasp", match)]


def measure(bench: Bench, match: str) -> dict[str, Result]:
    results = {}
    for row in read_list("owasp", match):
        revision = Revision(row["repository"], row["commit"])
        answers = bench.clones.git(
            revision, "cat-file", "blob", f"{row['commit']}:{row['answers']}"
        )
        chosen = Selection(tuple(row["paths"].split(",")))
        report = bench.review_revision(revision, chosen, f"owasp/{revision.folder_name}")
        results[row["name"]] = score(parse_cases(answers.decode()), report.findings, report.gaps)
    return results


def parse_cases(answers: str) -> list[Case]:
    rows = csv.reader(line for line in answers.splitlines() if line and not line.startswith("#"))
    return [Case(name, kind, real == "true", int(cwe)) for name, kind, real, cwe, *_ in rows]


def score(cases: list[Case], findings: Iterable[Finding], gaps: str) -> Result:
    """A case is flagged by a finding in its file whose first CWE is exactly the case's.

    Each rate is a mean over the categories, so a large category counts no more than a small one.
    """
    flagged = {(PurePosixPath(item.sink.path).stem, *item.cwes[:1]) for item in findings}
    outcomes: defaultdict[tuple[str, bool], list[bool]] = defaultdict(list)
    wrong = []
    for case in cases:
        is_flagged = (case.name, case.cwe) in flagged
        outcomes[case.category, case.is_vulnerable].append(is_flagged)
        if is_flagged != case.is_vulnerable:
            wrong.append(f"{case.name} {case.category} {'flagged' if is_flagged else 'missed'}")

    def rate(is_vulnerable: bool) -> float:
        categories = sorted({case.category for case in cases})
        return fmean(fmean(outcomes[name, is_vulnerable] or [False]) for name in categories)

    return Result(
        cases=len(cases),
        true_positive_rate=rate(True),
        false_positive_rate=rate(False),
        wrong=wrong,
        gaps=gaps,
    )


def tables(results: dict[str, Result]) -> list[str]:
    return ["## OWASP Benchmark", table(HEADER, _rows(results))]


def changes(old: dict[str, Result], new: dict[str, Result]) -> list[str]:
    blocks = changed_rows(HEADER, _rows(old), _rows(new))
    for name, result in new.items():
        titles = f"{name}, now wrong", f"{name}, no longer wrong"
        blocks += gained_and_lost(*titles, old[name]["wrong"], result["wrong"])
    return blocks


def _rows(results: dict[str, Result]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for name, result in results.items():
        true, false = result["true_positive_rate"], result["false_positive_rate"]
        rows.append([name, result["cases"], true, false, true - false, result["gaps"]])
    return rows
