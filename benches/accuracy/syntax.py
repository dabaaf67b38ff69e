"""Counts the files that fail to parse, and the constructs that a lowering does not know."""

from collections import Counter
from collections.abc import Iterable
from typing import TypedDict

from markdown import Cell, table
from reports import Report

HEADER = [
    "Language",
    "Source files",
    "Fail to parse",
    "In 1,000",
    "Unknown constructs",
    "The commonest",
]
KINDS_SHOWN = 3


class Counts(TypedDict):
    """One language in one application."""

    files: int
    unparsed: int
    #: By the grammar's name for the kind. None if they were not counted.
    unknown: dict[str, int] | None


def count(report: Report) -> dict[str, Counts]:
    return {
        language: Counts(
            files=files,
            unparsed=report.unparsed[language],
            unknown=None if report.unknown is None else report.unknown.get(language, {}),
        )
        for language, files in report.sources.items()
    }


def tables(applications: Iterable[dict[str, Counts]]) -> list[str]:
    groups: dict[str, list[Counts]] = {}
    for application in applications:
        for language, counts in application.items():
            groups.setdefault(language, []).append(counts)
    if not groups:
        return []
    rows = [_row(language, group) for language, group in sorted(groups.items())]
    rows.append(_row("All", [counts for group in groups.values() for counts in group]))
    note = "A construct that a lowering does not know is still searched for calls."
    return [note, table(HEADER, rows)]


def _row(name: str, group: list[Counts]) -> list[Cell]:
    files = sum(counts["files"] for counts in group)
    unparsed = sum(counts["unparsed"] for counts in group)
    row: list[Cell] = [name, files, unparsed, unparsed * 1000 / files]
    if any(counts["unknown"] is None for counts in group):
        return [*row, "-", "-"]
    kinds = sum((Counter(counts["unknown"]) for counts in group), Counter[str]())
    commonest = ", ".join(f"`{kind}`" for kind, _ in kinds.most_common(KINDS_SHOWN))
    return [*row, kinds.total(), commonest]
