"""Reads the lists of repositories, commits, places and labels."""

import csv
from pathlib import Path

LISTS = Path(__file__).resolve().parent / "lists"

Row = dict[str, str]
#: The first and last line, counted from 1.
Span = tuple[int, int]


def read_list(name: str, match: str = "") -> list[Row]:
    """The rows of `lists/NAME.tsv` whose repository contains `match`, in any letter case."""
    rows = read_table(LISTS / f"{name}.tsv")
    return [row for row in rows if not match or match.lower() in row["repository"].lower()]


def read_table(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def parse_span(text: str) -> Span:
    """Reads `7` or `7-12`."""
    first, _, last = text.partition("-")
    return int(first), int(last or first)
