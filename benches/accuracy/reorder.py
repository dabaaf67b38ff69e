"""Shuffles functions and methods that stand next to each other."""

import ast
from collections.abc import Iterator
from itertools import groupby, pairwise
from random import Random

from clones import Files
from definitions import Definition, Function, find_by_layout, parse_python
from rewrite import Rewrite

#: Other decorators may register their function somewhere, and then order can matter.
INERT_DECORATORS = ("staticmethod", "classmethod", "property")


def reorder_definitions(files: Files, language: str, random: Random) -> Rewrite:
    rewrite = Rewrite(dict(files))
    for path, text in rewrite.texts(language):
        lines = text.split("\n")
        runs = _python_runs(text) if language == "Python" else _layout_runs(lines, language)
        order = list(range(len(lines)))
        occupants: dict[Definition, Definition] = {}
        for run in runs:
            # Except in Java and Go, the later of two definitions with one name replaces the other.
            if language in ("Java", "Go") or len({item.name for item in run}) == len(run):
                occupants.update(zip(run, random.sample(run, len(run)), strict=True))
        for slot in sorted(occupants, key=lambda item: -item.start):
            order[slot.start : slot.stop] = range(occupants[slot].start, occupants[slot].stop)
            rewrite.edits += occupants[slot] != slot
        rewrite.write(path, "\n".join(lines[index] for index in order))
        rewrite.old_lines[path] = [index + 1 for index in order]
    return rewrite


def _python_runs(text: str) -> Iterator[list[Definition]]:
    if not (module := parse_python(text)):
        return
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    for body in (module.body, *(node.body for node in classes)):
        for _, group in groupby(body, key=lambda node: isinstance(node, Function)):
            functions = [node for node in group if isinstance(node, Function)]
            # Decorators, defaults and annotations are evaluated at the `def`.
            used_early = {name for node in functions for name in names_in_signature(node)}
            if used_early.isdisjoint(node.name for node in functions):
                yield [_definition(node) for node in functions if _is_movable(node)]


def names_in_signature(function: Function) -> set[str]:
    parts = [*function.decorator_list, function.args, *filter(None, [function.returns])]
    return {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}


def _is_movable(function: Function) -> bool:
    return all(ast.unparse(item) in INERT_DECORATORS for item in function.decorator_list)


def _definition(function: Function) -> Definition:
    first = min(node.lineno for node in (function, *function.decorator_list))
    return Definition(function.name, first - 1, function.lineno - 1, function.end_lineno or first)


def _layout_runs(lines: list[str], language: str) -> list[list[Definition]]:
    definitions = find_by_layout(lines, language)
    runs: list[list[Definition]] = [[]]
    for previous, item in pairwise([Definition("", 0, 0, 0), *definitions]):
        between = [line.strip() for line in lines[previous.stop : item.start] if line.strip()]
        if between:
            runs.append([])
        # Otherwise an annotation or a comment of this definition may have been left above it.
        if not between or language in ("Go", "Ruby") or between[-1].endswith(("{", "}", ";")):
            runs[-1].append(item)
    return runs
