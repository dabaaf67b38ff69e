"""The model-labelled verdicts on high and critical findings.

A real finding may be an unrepaired flaw. So the list holds a hash of each finding's repository,
commit, path, line and rule, and none of those. The hash keeps the list from pointing at flaws; it
is no secret from someone who repeats the reviews.
"""

import csv
import hashlib
from collections.abc import Iterable
from pathlib import Path

from catalogue import LISTS, Row, read_list, read_table
from clones import Revision, SetupError
from reports import Finding

LIST = "model-labelled-findings"
#: An intended flow is there as reported, and is a feature: an administrator's webhook, for one.
REAL, INTENDED, FALSE = VERDICTS = ("real", "intended", "false")
COLUMNS = ["verdict", "repository", "commit", "path", "line", "rule", "message", "trace"]


def key_of(revision: Revision, path: str, line: int | str, rule: str) -> str:
    parts = (revision.repository, revision.commit, path, str(line), rule)
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:16]


def key_of_finding(revision: Revision, finding: Finding) -> str:
    return key_of(revision, finding.sink.path, finding.sink.first, finding.rule)


def verdicts() -> dict[str, str]:
    """Each verdict by its key. The false alarms that are listed by their place are included."""
    commits = {row["repository"]: row["commit"] for row in read_list("applications")}
    known = {}
    for row in read_list("model-labelled-false-alarms"):
        revision = Revision(row["repository"], commits[row["repository"]])
        known[key_of(revision, row["path"], row["line"], row["rule"])] = FALSE
    return known | {row["finding"]: row["verdict"] for row in read_list(LIST)}


def write_unlabelled(path: Path, revision: Revision, findings: Iterable[Finding]) -> None:
    """Writes the findings that have no verdict, as a table whose first column is to be filled."""
    known = verdicts()
    rows = [
        [
            *("", revision.repository, revision.commit, item.sink.path, item.sink.first, item.rule),
            " ".join(item.message.split()),
            " > ".join(f"{step.path}:{step.first}" for step in item.trace),
        ]
        for item in findings
        if key_of_finding(revision, item) not in known
    ]
    if rows:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write_table(path, [COLUMNS, *rows])


def add(rows: Iterable[Row], destination: Path = LISTS / f"{LIST}.tsv") -> int:
    """Adds the filled rows of such tables to the list, and counts them. A later verdict wins."""
    known = {row["finding"]: row["verdict"] for row in read_table(destination)}
    filled = [row for row in rows if row["verdict"]]
    for row in filled:
        if row["verdict"] not in VERDICTS:
            raise SetupError(f"{row['verdict']!r} is none of {', '.join(VERDICTS)}")
        revision = Revision(row["repository"], row["commit"])
        known[key_of(revision, row["path"], row["line"], row["rule"])] = row["verdict"]
    # In the order of the hashes, which says nothing about the repositories.
    _write_table(destination, [("finding", "verdict"), *sorted(known.items())])
    return len(filled)


def _write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None, lineterminator="\n"
        )
        writer.writerows(rows)
