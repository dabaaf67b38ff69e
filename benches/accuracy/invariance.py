"""Checks that findings stay the same under changes that keep a program's meaning."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import TypedDict

from bench import Bench
from catalogue import read_list
from clones import Files, Revision
from markdown import Cell, changed_rows, listing, table
from rename_files import add_unrelated_files, rename_files
from rename_names import rename_private_functions, rename_variables
from reorder import reorder_definitions
from reports import Report
from rewrite import Rewrite
from selection import Selection, is_source

REWRITES = {
    "Unrelated files": add_unrelated_files,
    "Files renamed": rename_files,
    "Reordered": reorder_definitions,
    "Variables renamed": rename_variables,
    "Functions renamed": rename_private_functions,
}
ONE_CORE = "One core"
WARM = "Warm"
CHECKS = [*REWRITES, ONE_CORE, WARM]
HEADER = ["Project", "Language", "Findings", *CHECKS, "Files not in full"]


class Check(TypedDict):
    #: How many things were rewritten; None if the files are the original's.
    edits: int | None
    differences: list[str]
    #: Set if the review failed, or covered other files in full than the original's did.
    problem: str | None


class Result(TypedDict):
    language: str
    findings: int
    #: Without the rewrites that found nothing to change.
    checks: dict[str, Check]
    gaps: str


def needs(match: str) -> list[Revision]:
    return [Revision(row["repository"], row["commit"]) for row in read_list("invariance", match)]


def measure(bench: Bench, match: str) -> dict[str, Result]:
    results = {}
    for row in read_list("invariance", match):
        revision, language = Revision(row["repository"], row["commit"]), row["language"]
        files, absent = bench.clones.read(revision, Selection((row["folder"],), language).includes)
        name = f"invariance/{revision.folder_name}"
        original = bench.review_files(files, f"{name}/original")
        reviews = _reviews(bench, files, language, name, original)
        results[row["repository"]] = Result(
            language=language,
            findings=_comparable(original, Rewrite(files)).total(),
            checks={check: compare(original, report, copy) for check, report, copy in reviews},
            gaps=replace(original, failed=original.failed | set(absent)).gaps,
        )
    return results


def _reviews(
    bench: Bench, files: Files, language: str, name: str, original: Report
) -> Iterator[tuple[str, Report, Rewrite]]:
    for check, make in REWRITES.items():
        copy = make(files, language, Random(f"{name} {check}"))
        if copy.edits:
            slug = check.lower().replace(" ", "-")
            yield check, bench.review_files(copy.files, f"{name}/{slug}"), copy
    yield ONE_CORE, bench.review_files(files, f"{name}/one-core", one_core=True), Rewrite(files)

    # The cache is filled without the code of the file that most findings pass through, so an entry
    # that wrongly outlives the change would show.
    steps = Counter(step.path for finding in original.findings for step in finding.trace)
    busiest = max((path for path in files if is_source(path, language)), key=steps.__getitem__)
    with bench.temporary_folder() as folder:
        primer = bench.review_files(files | {busiest: b"\n"}, f"{name}/primer", folder=folder)
        warm = primer if primer.error else bench.review_files(files, f"{name}/warm", folder=folder)
    yield WARM, warm, Rewrite(files)


def compare(original: Report, report: Report, copy: Rewrite) -> Check:
    edits = copy.edits or None
    if original.error or report.error:
        return Check(edits=edits, differences=[], problem="no review")
    before, after = _comparable(original, Rewrite({})), _comparable(report, copy)
    differences = [f"{finding} went" for finding in (before - after).elements()]
    differences += [f"{finding} came" for finding in (after - before).elements()]
    gaps = {copy.old_paths.get(path, path) for path in report.failed | report.partial}
    problem = None if gaps == original.failed | original.partial else "coverage differs"
    return Check(edits=edits, differences=differences, problem=problem)


def _comparable(report: Report, copy: Rewrite) -> Counter[str]:
    findings = report.of_category("vulnerability", "malicious")
    return Counter(str(replace(item, sink=copy.original_place(item.sink))) for item in findings)


def has_differences(results: dict[str, Result]) -> bool:
    checks = (check for result in results.values() for check in result["checks"].values())
    return any(check["differences"] or check["problem"] for check in checks)


def tables(results: dict[str, Result]) -> list[str]:
    return [
        "## Invariance",
        (
            "Findings that only the original or only the changed copy has, by rule, place, "
            "severity and confidence. In brackets is the number of files, definitions or names "
            "changed; a dash means that none could be changed safely."
        ),
        table(HEADER, _rows(results)),
    ]


def changes(old: dict[str, Result], new: dict[str, Result]) -> list[str]:
    blocks = changed_rows(HEADER, _rows(old), _rows(new))
    for name, result in new.items():
        added = set(_differences(result)) - set(_differences(old[name]))
        blocks += listing(f"{name}, new differences", added)
    return blocks


def _differences(result: Result) -> list[str]:
    checks = result["checks"].items()
    return [f"{name}: {line}" for name, check in checks for line in check["differences"]]


def _rows(results: dict[str, Result]) -> list[list[Cell]]:
    return [
        [
            name,
            result["language"],
            result["findings"],
            *(_cell(result["checks"].get(check)) for check in CHECKS),
            result["gaps"],
        ]
        for name, result in results.items()
    ]


def _cell(check: Check | None) -> str:
    if check is None:
        return "-"
    edits = f" ({check['edits']:,})" if check["edits"] else ""
    problem = f", {check['problem']}" if check["problem"] else ""
    return f"{len(check['differences']):,}{edits}{problem}"
