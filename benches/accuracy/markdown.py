"""Formats tables and lists of changes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

Cell = str | int | float
#: The most entries listed under one heading.
LONGEST_LIST = 25


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    head, *body = (f"| {' | '.join(map(cell, row))} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def cell(value: Cell) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"


def change(old: Cell, new: Cell) -> str:
    return cell(new) if old == new else f"{cell(old)} → {cell(new)}"


def changed_rows(
    header: Sequence[str], old: Iterable[Sequence[Cell]], new: Iterable[Sequence[Cell]]
) -> list[str]:
    """A table of the rows that differ between two versions of a table, if any do."""
    pairs = zip(old, new, strict=True)
    rows = [list(map(change, before, after)) for before, after in pairs if before != after]
    return [table(header, rows)] if rows else []


def listing(title: str, entries: Iterable[str]) -> list[str]:
    ordered = sorted(entries)
    lines = [f"- `{entry}`" for entry in ordered[:LONGEST_LIST]]
    if len(ordered) > LONGEST_LIST:
        lines.append(f"- and {len(ordered) - LONGEST_LIST:,} more")
    return [f"{title}: {len(ordered):,}", "\n".join(lines)] if ordered else []


def gained_and_lost(gained: str, lost: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
    before, after = Counter(old), Counter(new)
    came, went = (after - before).elements(), (before - after).elements()
    return listing(gained, came) + listing(lost, went)


def came_and_went(old: Mapping[str, list[str]], new: Mapping[str, list[str]]) -> list[str]:
    """Each project's findings that only one run has. One whose rating changed is in both lists."""
    return [
        block
        for name in new
        for block in gained_and_lost(f"{name}, came", f"{name}, went", old[name], new[name])
    ]
