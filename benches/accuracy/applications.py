"""Reviews whole applications, and checks the model-labelled flaws and false alarms in them."""

from typing import TypedDict

from bench import Bench
from catalogue import Row, parse_span, read_list
from clones import Revision
from markdown import Cell, came_and_went, changed_rows, gained_and_lost, table
from reports import Finding, Place
from selection import Selection

HEADER = [
    "Application",
    "Kind",
    "Findings",
    "High or critical",
    "Flaws",
    "Found",
    "False alarms",
    "Still raised",
    "Still high",
    "Files not in full",
]


class Result(TypedDict):
    kind: str
    findings: list[str]
    severe: int
    flaws: int
    found: list[str]
    false_alarms: int
    raised: list[str]
    raised_severe: list[str]
    gaps: str


def needs(match: str) -> list[Revision]:
    return [Revision(row["repository"], row["commit"]) for row in read_list("applications", match)]


def measure(bench: Bench, match: str) -> dict[str, Result]:
    all_flaws = read_list("model-labelled-flaws")
    all_alarms = read_list("model-labelled-false-alarms")
    results = {}
    for row in read_list("applications", match):
        name = row["repository"]
        revision = Revision(name, row["commit"])
        report = bench.review_revision(
            revision, Selection(), f"applications/{revision.folder_name}"
        )
        severe = [finding for finding in report.findings if finding.is_severe]
        flaws = [flaw for flaw in all_flaws if flaw["repository"] == name]
        alarms = [alarm for alarm in all_alarms if alarm["repository"] == name]
        results[name] = Result(
            kind=row["kind"],
            findings=list(map(str, report.findings)),
            severe=len(severe),
            flaws=len(flaws),
            found=found_flaws(flaws, report.findings),
            false_alarms=len(alarms),
            raised=raised_alarms(alarms, report.findings),
            raised_severe=raised_alarms(alarms, severe),
            gaps=report.gaps,
        )
    return results


def found_flaws(flaws: list[Row], findings: list[Finding]) -> list[str]:
    """A flaw is found by a finding of one of its CWEs whose sink or trace is on its lines."""
    found = []
    for flaw in flaws:
        place = Place(flaw["path"], *parse_span(flaw["lines"]))
        cwes = set(map(int, flaw["cwes"].split(",")))
        if any(cwes.intersection(item.cwes) and item.touches(place) for item in findings):
            found.append(f"{flaw['repository']} {flaw['path']}:{flaw['lines']} {flaw['kind']}")
    return found


def raised_alarms(alarms: list[Row], findings: list[Finding]) -> list[str]:
    """A false alarm is raised by a finding of its rule on its line."""
    raised = []
    for alarm in alarms:
        place = Place(alarm["path"], *parse_span(alarm["line"]))
        if any(item.rule == alarm["rule"] and item.sink.overlaps(place) for item in findings):
            raised.append(f"{alarm['repository']} {alarm['path']}:{alarm['line']} {alarm['rule']}")
    return raised


def tables(results: dict[str, Result]) -> list[str]:
    note = "Security findings in the whole repository. Flaws and false alarms are model-labelled."
    return ["## Applications", note, table(HEADER, _rows(results))]


def changes(old: dict[str, Result], new: dict[str, Result]) -> list[str]:
    blocks = changed_rows(HEADER, _rows(old), _rows(new))
    runs = (old, new)
    found = ([label for item in run.values() for label in item["found"]] for run in runs)
    blocks += gained_and_lost("Flaws now found", "Flaws no longer found", *found)
    raised = ([label for item in run.values() for label in item["raised"]] for run in runs)
    blocks += gained_and_lost("False alarms now raised", "False alarms gone", *raised)
    severe = ([label for item in run.values() for label in item["raised_severe"]] for run in runs)
    blocks += gained_and_lost("False alarms now high", "False alarms no longer high", *severe)
    findings = ({name: item["findings"] for name, item in run.items()} for run in runs)
    return blocks + came_and_went(*findings)


def _rows(results: dict[str, Result]) -> list[list[Cell]]:
    rows: list[list[Cell]] = [
        [name, result["kind"], *_counts(result), result["gaps"]] for name, result in results.items()
    ]
    for kind in sorted({result["kind"] for result in results.values()}):
        group = [result for result in results.values() if result["kind"] == kind]
        sums = map(sum, zip(*map(_counts, group), strict=True))
        short = sum(result["gaps"] != "0" for result in group)
        rows.append(["All", kind, *sums, f"in {short} of {len(group)}"])
    return rows


def _counts(result: Result) -> list[int]:
    return [
        len(result["findings"]),
        result["severe"],
        result["flaws"],
        len(result["found"]),
        result["false_alarms"],
        len(result["raised"]),
        len(result["raised_severe"]),
    ]
