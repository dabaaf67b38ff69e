"""Maps lines of a file through a diff."""

import re
from typing import NamedTuple

from catalogue import Span

HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Hunk(NamedTuple):
    """The lines `old` became the lines `new`. An empty range starts at the line after the gap."""

    old: range
    new: range


def parse_hunks(diff: str) -> list[Hunk]:
    """Reads one file's unified diff, made without lines of context."""
    return [
        Hunk(_lines(old, old_count), _lines(new, new_count))
        for old, old_count, new, new_count in HUNK_HEADER.findall(diff)
    ]


def _lines(start: str, count: str) -> range:
    length = int(count or 1)
    # A diff gives an empty range the number of the line before it.
    first = int(start) + (length == 0)
    return range(first, first + length)


def map_span(hunks: list[Hunk], span: Span) -> Span | None:
    """Where the lines are afterwards, with all that replaced them; None if they were deleted."""
    first, last = _map_line(hunks, span[0]).start, _map_line(hunks, span[1]).stop - 1
    return (first, last) if first <= last else None


def _map_line(hunks: list[Hunk], line: int) -> range:
    shift = 0
    for hunk in hunks:
        if line in hunk.old:
            return hunk.new
        if line >= hunk.old.stop:
            shift = hunk.new.stop - hunk.old.stop
    return range(line + shift, line + shift + 1)
