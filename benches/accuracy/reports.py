"""What the measurement reads from a review's JSON report."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from selection import language_of

SEVERE = ("high", "critical")
CONFIDENCES = ("low", "medium", "high")
#: The reason of every file that is not code, such as a page around its scripts. It is no shortfall.
ONLY_TEXT = "not in a parsed language; read as text"
SYNTAX_ERROR = "syntax error"


class Region(NamedTuple):
    path: str
    first: int
    last: int

    def overlaps(self, other: "Region") -> bool:
        return self.path == other.path and self.first <= other.last and other.first <= self.last


@dataclass(frozen=True)
class Finding:
    rule: str
    category: str
    severity: str
    confidence: str
    cwes: tuple[int, ...]
    sink: Region
    trace: tuple[Region, ...] = ()
    message: str = ""

    @property
    def is_severe(self) -> bool:
        return self.severity in SEVERE

    def touches(self, place: Region) -> bool:
        return any(step.overlaps(place) for step in (self.sink, *self.trace))

    def __str__(self) -> str:
        return f"{self.sink.path}:{self.sink.first} {self.rule} {self.severity}/{self.confidence}"


@dataclass
class Report:
    #: Without quality findings.
    findings: list[Finding] = field(default_factory=list)
    #: Why there is no report, if there is none.
    error: str | None = None
    #: Files that could not be analysed, or that the clone lacks.
    failed: set[str] = field(default_factory=set)
    #: Code with a syntax error, or in which the analysis reached a bound.
    partial: set[str] = field(default_factory=set)
    #: Whether the default gates hold.
    passed: bool = False
    #: By language: how many source files there are, and how many of them have a syntax error.
    sources: Counter[str] = field(default_factory=Counter)
    unparsed: Counter[str] = field(default_factory=Counter)
    #: By language and kind, the constructs that a lowering does not know, if they were counted.
    unknown: dict[str, dict[str, int]] | None = None

    @property
    def severe(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_severe]

    @property
    def gaps(self) -> str:
        """How the review falls short of a full one, as a table's cell."""
        if self.error:
            return "no review"
        counts = ((len(self.failed), "failed"), (len(self.partial), "partial"))
        return ", ".join(f"{count} {kind}" for count, kind in counts if count) or "0"

    def of_category(self, *categories: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.category in categories]


def parse_report(text: bytes) -> Report:
    document = json.loads(text)
    findings = map(_finding, document["findings"])
    report = Report([finding for finding in findings if finding.category != "quality"])
    report.passed = document["summary"]["passed"]
    for file in document["files"]:
        # The scripts in a page are code too, but the page is no source file.
        if file["language"] and language_of(file["path"]):
            report.sources[file["language"]] += 1
            report.unparsed[file["language"]] += file["reason"].startswith(SYNTAX_ERROR)
        if file["coverage"] == "COVERAGE_FAILED":
            report.failed.add(file["path"])
        elif file["coverage"] == "COVERAGE_PARTIAL" and file["reason"] != ONLY_TEXT:
            report.partial.add(file["path"])
    return report


def _finding(item: dict[str, Any]) -> Finding:
    return Finding(
        rule=item["ruleId"],
        category=item["category"].removeprefix("CATEGORY_").lower(),
        severity=item["severity"].removeprefix("SEVERITY_").lower(),
        confidence=item["confidence"].removeprefix("CONFIDENCE_").lower(),
        cwes=tuple(item["cwes"]),
        sink=_place(item["location"]),
        trace=tuple(_place(step["location"]) for step in item["trace"]),
        message=item["message"],
    )


def _place(location: dict[str, Any]) -> Region:
    return Region(location["path"], location["startLine"], location["endLine"])
