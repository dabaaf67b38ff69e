"""Reviews whole applications, and checks the model-labelled findings and flaws in them.

At least a third of the maintained applications are set aside. Only counts are printed or saved for
those, and their findings are written out only to be labelled.
"""

from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

import labels
import syntax
from bench import Bench
from catalogue import Row, parse_span, read_list
from clones import Revision
from markdown import Cell, came_and_went, changed_rows, gained_and_lost, table
from reports import Finding, Region, Report
from selection import Selection

SET_ASIDE, MAINTAINED, TEACHING = "set aside", "maintained", "teaching"
GATES_HEADER = [
    "Application",
    "Findings",
    "High or critical",
    "Real",
    "Intended",
    "False",
    "Unlabelled",
    "Real or intended",
    "Gate fails",
    "On a false finding",
    "Files not in full",
]
FLAWS_HEADER = [
    "Application",
    "Findings",
    "High or critical",
    "Flaws",
    "Found",
    "Files not in full",
]


class Result(TypedDict):
    count: int
    #: Empty if the application is set aside.
    findings: list[str]
    #: The key that each high or critical finding has among the labels.
    severe: list[str]
    passed: bool
    flaws: int
    found: list[str]
    false_alarms: int
    raised: list[str]
    gaps: str
    syntax: dict[str, syntax.Counts]


@dataclass(frozen=True)
class Applications:
    """The part of the measurement that reviews the applications of one kind."""

    kind: str
    title: str

    def needs(self, match: str) -> list[Revision]:
        rows = [row for row in read_list("applications", match) if row["kind"] == self.kind]
        return [Revision(row["repository"], row["commit"]) for row in rows]

    def measure(self, bench: Bench, match: str) -> dict[str, Result]:
        results = {}
        for revision in self.needs(match):
            name = None if self.kind == SET_ASIDE else f"applications/{revision.folder_name}"
            report = bench.review_revision(revision, Selection(), name, count_unknown=True)
            results[revision.repository] = self.result(revision, report)
            if bench.unlabelled and self.kind != TEACHING:
                folder = bench.unlabelled / self.kind.replace(" ", "-")
                path = folder / f"{revision.folder_name}.tsv"
                labels.write_unlabelled(path, revision, report.severe)
        return results

    def result(self, revision: Revision, report: Report) -> Result:
        flaws, alarms = (
            [row for row in read_list(name) if row["repository"] == revision.repository]
            for name in ("model-labelled-flaws", "model-labelled-false-alarms")
        )
        return Result(
            count=len(report.findings),
            findings=[] if self.kind == SET_ASIDE else list(map(str, report.findings)),
            severe=[labels.key_of_finding(revision, item) for item in report.severe],
            passed=report.passed,
            flaws=len(flaws),
            found=found_flaws(flaws, report.findings),
            false_alarms=len(alarms),
            raised=raised_alarms(alarms, report.findings),
            gaps=report.gaps,
            syntax=syntax.count(report),
        )

    def tables(self, results: dict[str, Result]) -> list[str]:
        note = "Findings of all security categories, in whole repositories. Labels are a model's."
        blocks = [f"## {self.title}", note, table(*self._table(results))]
        if listed := sum(result["false_alarms"] for result in results.values()):
            raised = sum(len(result["raised"]) for result in results.values())
            blocks.append(f"Of {listed} listed false alarms of any severity, {raised} are raised.")
        if self.kind != TEACHING:
            blocks += syntax.tables(result["syntax"] for result in results.values())
        return blocks

    def changes(self, old: dict[str, Result], new: dict[str, Result]) -> list[str]:
        blocks = changed_rows(*self._table(old), self._table(new)[1])
        runs = (old, new)
        found = ([label for item in run.values() for label in item["found"]] for run in runs)
        blocks += gained_and_lost("Flaws now found", "Flaws no longer found", *found)
        raised = ([label for item in run.values() for label in item["raised"]] for run in runs)
        blocks += gained_and_lost("False alarms now raised", "False alarms gone", *raised)
        findings = ({name: item["findings"] for name, item in run.items()} for run in runs)
        return blocks + came_and_went(*findings)

    def _table(self, results: dict[str, Result]) -> tuple[list[str], list[list[Cell]]]:
        groups = {name: [result] for name, result in results.items()}
        groups[f"All {len(results)}"] = list(results.values())
        if self.kind == TEACHING:
            return FLAWS_HEADER, [[name, *flaw_cells(group)] for name, group in groups.items()]
        known = labels.verdicts()
        return GATES_HEADER, [[name, *gate_cells(group, known)] for name, group in groups.items()]


def found_flaws(flaws: list[Row], findings: list[Finding]) -> list[str]:
    """A flaw is found by a finding of one of its CWEs whose sink or trace is on its lines."""
    found = []
    for flaw in flaws:
        place = Region(flaw["path"], *parse_span(flaw["lines"]))
        cwes = set(map(int, flaw["cwes"].split(",")))
        if any(cwes.intersection(item.cwes) and item.touches(place) for item in findings):
            found.append(f"{flaw['repository']} {flaw['path']}:{flaw['lines']} {flaw['kind']}")
    return found


def raised_alarms(alarms: list[Row], findings: list[Finding]) -> list[str]:
    """A false alarm is raised by a finding of its rule on its line."""
    raised = []
    for alarm in alarms:
        place = Region(alarm["path"], *parse_span(alarm["line"]))
        if any(item.rule == alarm["rule"] and item.sink.overlaps(place) for item in findings):
            raised.append(f"{alarm['repository']} {alarm['path']}:{alarm['line']} {alarm['rule']}")
    return raised


def gate_cells(group: list[Result], known: dict[str, str]) -> list[Cell]:
    """The share of real or intended findings is of those that are labelled."""
    each = [Counter(known.get(key) for key in result["severe"]) for result in group]
    total = sum(each, Counter[str | None]())
    labelled = total.total() - total[None]
    right = total[labels.REAL] + total[labels.INTENDED]
    return [
        sum(result["count"] for result in group),
        total.total(),
        *(total[verdict] for verdict in (*labels.VERDICTS, None)),
        f"{right / labelled:.0%}" if labelled else "-",
        sum(not result["passed"] for result in group),
        sum(labels.FALSE in verdicts for verdicts in each),
        _gaps(group),
    ]


def flaw_cells(group: list[Result]) -> list[Cell]:
    return [
        sum(result["count"] for result in group),
        sum(len(result["severe"]) for result in group),
        sum(result["flaws"] for result in group),
        sum(len(result["found"]) for result in group),
        _gaps(group),
    ]


def _gaps(group: list[Result]) -> str:
    if len(group) == 1:
        return group[0]["gaps"]
    return f"in {sum(result['gaps'] != '0' for result in group)} of {len(group)}"
