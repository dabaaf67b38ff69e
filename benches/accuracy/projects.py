"""Counts the findings in popular projects, where few are expected."""

from collections import Counter
from typing import TypedDict

from bench import Bench
from catalogue import read_list
from clones import Revision
from markdown import Cell, came_and_went, changed_rows, table
from reports import Finding, Report
from selection import Selection, is_source

HEADER = [
    "Project",
    "Version",
    "Language",
    "Lines",
    "Findings",
    "High or critical",
    "Low confidence",
    "Files not in full",
]


class Result(TypedDict):
    #: None for a wheel, which gets a section of its own.
    version: str | None
    language: str
    lines: int
    findings: list[str]
    severe: int
    low_confidence: int
    #: The count, rule and confidence of each group of findings.
    by_rule: list[tuple[int, str, str]]
    gaps: str


def needs(match: str) -> list[Revision]:
    wheels = [Revision(row["repository"], row["sha256"]) for row in read_list("wheels", match)]
    rows = read_list("projects", match)
    return wheels + [Revision(row["repository"], row["commit"]) for row in rows]


def measure(bench: Bench, match: str) -> dict[str, Result]:
    results = {}
    for row in read_list("wheels", match):
        revision = Revision(row["repository"], row["sha256"])
        report = bench.review_revision(revision, Selection(), f"projects/{revision.folder_name}")
        lines = _count_lines(bench, revision, Selection(), "Python")
        results[row["name"]] = _result(None, "Python", lines, report, report.findings)
    for row in read_list("projects", match):
        revision = Revision(row["repository"], row["commit"])
        chosen = Selection((row["folder"],), row["language"])
        report = bench.review_revision(revision, chosen, f"projects/{revision.folder_name}")
        lines = _count_lines(bench, revision, chosen, row["language"])
        findings = report.of_category("vulnerability")
        results[row["name"]] = _result(row["version"], row["language"], lines, report, findings)
    return results


def _count_lines(bench: Bench, revision: Revision, chosen: Selection, language: str) -> int:
    files, _ = bench.clones.read(revision, lambda p: chosen.includes(p) and is_source(p, language))
    return sum(content.count(b"\n") for content in files.values())


def _result(
    version: str | None, language: str, lines: int, report: Report, findings: list[Finding]
) -> Result:
    groups = Counter((finding.rule, finding.confidence) for finding in findings)
    return Result(
        version=version,
        language=language,
        lines=lines,
        findings=list(map(str, findings)),
        severe=sum(finding.is_severe for finding in findings),
        low_confidence=sum(finding.confidence == "low" for finding in findings),
        by_rule=[(count, rule, confidence) for (rule, confidence), count in groups.most_common()],
        gaps=report.gaps,
    )


def tables(results: dict[str, Result]) -> list[str]:
    blocks = []
    for name, result in results.items():
        if result["version"] is None:
            count, lines = len(result["findings"]), result["lines"]
            blocks += [
                f"## {name}",
                (
                    f"The wheel has {lines:,} lines of Python, and gets {count:,} security "
                    f"findings: {count * 10_000 / lines:.1f} for each 10,000 lines, "
                    f"{result['severe']} high or critical. Files not in full: {result['gaps']}."
                ),
                table(["Findings", "Rule", "Confidence"], result["by_rule"]),
            ]
    if cloned := {name: result for name, result in results.items() if result["version"]}:
        note = "Vulnerability findings, without tests, bundled libraries and built files."
        blocks += ["## Popular projects", note, table(HEADER, _rows(cloned))]
    return blocks


def changes(old: dict[str, Result], new: dict[str, Result]) -> list[str]:
    findings = ({name: item["findings"] for name, item in run.items()} for run in (old, new))
    return changed_rows(HEADER, _rows(old), _rows(new)) + came_and_went(*findings)


def _rows(results: dict[str, Result]) -> list[list[Cell]]:
    return [
        [
            name,
            result["version"] or "wheel",
            result["language"],
            result["lines"],
            len(result["findings"]),
            result["severe"],
            result["low_confidence"],
            result["gaps"],
        ]
        for name, result in results.items()
    ]
