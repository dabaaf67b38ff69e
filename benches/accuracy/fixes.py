"""Reviews projects before and after published security fixes.

A fix counts when its sink is flagged before and quiet after. A third of the repositories are held
out: their rows name no place, and only sums of their outcomes are printed or saved.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypedDict

from bench import Bench
from catalogue import Row, parse_span, read_list
from clones import Clones, Revision, SetupError
from diffs import Hunk, map_span, parse_hunks
from markdown import Cell, changed_rows, gained_and_lost, table
from reports import CONFIDENCES, Finding, Region, Report
from selection import Selection, is_code

#: CWEs that advisories and rules use for the same kind of flaw.
FAMILIES = [
    {22, 23, 73, 98},
    {77, 78, 88},
    {79, 80},
    {89, 564, 943},
    {90},
    {94, 95, 917, 1336},
    {502},
    {601},
    {611, 776},
    {918},
]
#: A held-out fix's place is every line this near to one that it changes.
NEARBY_LINES = 10

FLAGGED = "Flagged before"
ABOVE_LOW = "Above low confidence"
GATED = "By the default gate"
COUNTED = "Quiet after"
LOWERED = "Only less confident after"
INCOMPLETE = "Not in full"
FAILED = "Failed"
OUTCOMES = [FLAGGED, ABOVE_LOW, GATED, COUNTED, LOWERED, INCOMPLETE, FAILED]
HEADER = ["Language", "Fixes", *OUTCOMES]
GROUPS = (("Held out:", True), ("Used in development:", False))

#: Gives a place in the parent commit its place in the fix, or None if it was deleted.
Mover = Callable[[Region], Region | None]


class Result(TypedDict):
    """One development fix, or all held-out fixes of a language."""

    language: str
    held_out: bool
    fixes: int
    outcomes: dict[str, int]


def is_held_out(repository: str) -> bool:
    return int(hashlib.sha256(repository.lower().encode()).hexdigest(), 16) % 3 == 0


def listed(match: str) -> list[Row]:
    """With `match`, none that is held out: a sum over one repository would give it away."""
    rows = read_list("fixes", match)
    return [row for row in rows if not (match and is_held_out(row["repository"]))]


def needs(match: str) -> list[Revision]:
    revisions = [Revision(row["repository"], row["commit"]) for row in listed(match)]
    return revisions + [revision.parent for revision in revisions]


def measure(bench: Bench, match: str) -> dict[str, Result]:
    results: dict[str, Result] = {}
    for row in listed(match):
        language, held_out = row["language"], is_held_out(row["repository"])
        key = f"{row['repository']} {row['commit'][:8]} CWE-{row['cwe']}"
        result = results.setdefault(
            f"held out, {language}" if held_out else key,
            Result(
                language=language, held_out=held_out, fixes=0, outcomes=dict.fromkeys(OUTCOMES, 0)
            ),
        )
        result["fixes"] += 1
        for outcome in _try_fix(bench, row, held_out):
            result["outcomes"][outcome] += 1
    return results


def _try_fix(bench: Bench, row: Row, held_out: bool) -> set[str]:
    fix = Revision(row["repository"], row["commit"])
    chosen = Selection((row["folder"],), row["language"])
    change = Change(bench.clones, fix)
    if held_out:
        paths = [p for p in change.paths if chosen.includes(p) and is_code(p, row["language"])]
        places = [place for path in paths for place in near_hunks(path, change.hunks(path))]
    else:
        places = [Region(row["path"], *parse_span(row["lines"]))]
    if not places or not all(chosen.includes(place.path) for place in places):
        raise SetupError(f"the place of {fix.repository} {fix.commit} is in no reviewed file")

    def review(revision: Revision, side: str) -> Report:
        name = None if held_out else f"fixes/{fix.folder_name}-{fix.commit[:8]}-{side}"
        return bench.review_revision(revision, chosen, name)

    before = review(fix.parent, "before")
    return judge(int(row["cwe"]), places, change.move, before, lambda: review(fix, "after"))


class Change:
    """What a commit does to its parent's files."""

    def __init__(self, clones: Clones, fix: Revision) -> None:
        self.paths = clones.changed_files(fix)
        self.hunks = cache(
            lambda path: parse_hunks(clones.diff(fix, path, self.paths[path] or path))
        )

    def move(self, place: Region) -> Region | None:
        if place.path not in self.paths:
            return place
        path = self.paths[place.path]
        span = map_span(self.hunks(place.path), (place.first, place.last))
        return Region(path, *span) if path and span else None


def near_hunks(path: str, hunks: list[Hunk]) -> list[Region]:
    return [
        Region(path, max(1, hunk.old.start - NEARBY_LINES), hunk.old.stop - 1 + NEARBY_LINES)
        for hunk in hunks
    ]


def judge(
    cwe: int, places: list[Region], move: Mover, before: Report, review_after: Callable[[], Report]
) -> set[str]:
    """The outcomes of one fix.

    It is flagged by a finding of the CWE's family whose sink or trace is in one of the places. It
    is quiet when no such finding is left, nor any at those findings' sinks: a sink that is still
    reported, with the trace of another caller, is not quiet.
    """
    family = next(family for family in FAMILIES if cwe in family)

    def relevant(report: Report, through: list[Region], sinks: list[Region]) -> list[Finding]:
        return [
            item
            for item in report.of_category("vulnerability")
            if family.intersection(item.cwes)
            and (any(map(item.touches, through)) or any(map(item.sink.overlaps, sinks)))
        ]

    def moved(items: Iterable[Region]) -> list[Region]:
        return [place for place in map(move, items) if place]

    outcomes = _shortfalls(before)
    flagged = relevant(before, places, [])
    if not flagged:
        return outcomes
    outcomes.add(FLAGGED)
    if _confidence(flagged) > 0:
        outcomes.add(ABOVE_LOW)
    if any(item.is_severe for item in flagged):
        outcomes.add(GATED)

    after = review_after()
    outcomes |= _shortfalls(after)
    # Silence proves nothing if the analysis of a file on the data's way fell short only afterwards.
    steps = {step for item in flagged for step in (item.sink, *item.trace)}
    on_the_way = {step.path for step in moved(steps)}
    if after.error or on_the_way & (after.failed | (after.partial - before.partial)):
        return outcomes | {FAILED}

    left = relevant(after, moved(places), moved(item.sink for item in flagged))
    if not left:
        outcomes.add(COUNTED)
    elif _confidence(left) < _confidence(flagged):
        outcomes.add(LOWERED)
    return outcomes


def _shortfalls(report: Report) -> set[str]:
    if report.error:
        return {FAILED}
    return {INCOMPLETE} if report.failed or report.partial else set()


def _confidence(findings: list[Finding]) -> int:
    return max(CONFIDENCES.index(finding.confidence) for finding in findings)


def tables(results: dict[str, Result]) -> list[str]:
    blocks = [
        "## Before and after a security fix",
        (
            f"A fix counts if it is under “{COUNTED}”. “{INCOMPLETE}” had some file that was "
            f"analysed in part or not at all. “{FAILED}” had no review that could decide."
        ),
    ]
    for title, held_out in GROUPS:
        if rows := _rows(results, held_out):
            blocks += [title, table(HEADER, rows)]
    return blocks


def changes(old: dict[str, Result], new: dict[str, Result]) -> list[str]:
    blocks = []
    for title, held_out in GROUPS:
        if changed := changed_rows(HEADER, _rows(old, held_out), _rows(new, held_out)):
            blocks += [title, *changed]
    for outcome in (COUNTED, FLAGGED, GATED, FAILED):
        keys = (
            [key for key, item in run.items() if item["outcomes"][outcome] and not item["held_out"]]
            for run in (old, new)
        )
        blocks += gained_and_lost(f"{outcome}, gained", f"{outcome}, lost", *keys)
    return blocks


def _rows(results: dict[str, Result], held_out: bool) -> list[list[Cell]]:
    sums: dict[str, Counter[str]] = {}
    for result in results.values():
        if result["held_out"] == held_out:
            counts = sums.setdefault(result["language"], Counter())
            counts.update(result["outcomes"], Fixes=result["fixes"])
    if sums:
        sums["All"] = sum(sums.values(), Counter())
    return [[name, *(counts[column] for column in HEADER[1:])] for name, counts in sums.items()]
