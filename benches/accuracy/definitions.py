"""Finds functions and methods in source text: in Python by its syntax tree, elsewhere by layout.

A definition whose layout is unusual is not found, and so is never changed.
"""

import ast
import re
import warnings
from typing import NamedTuple

from rewrite import ENCODING

Function = ast.FunctionDef | ast.AsyncFunctionDef

HEADERS = {
    "Go": r"func (?:\([^)]*\) )?(?!init\b)(\w+)[(\[]",
    "Java": r"(?:public|protected|private) (?!.*\b(?:class|enum|interface|record)\b)[^=(]*?(\w+)\(",
    "JavaScript": r"(?:(?:export|static|async|function|public|protected|private) )*"
    r"(?!(?:if|for|while|switch|catch|with|function)\b)(\w+) ?\(",
    "PHP": r"(?:(?:public|protected|private|static|final) )*function &?(\w+) ?\(",
    "Ruby": r"def ((?:self\.)?\w+[?!=]?)",
}
#: Lines that belong to the definition under them: comments, annotations and attributes.
PREAMBLE = ("//", "#", "@", "/*", " *")


class Definition(NamedTuple):
    """`start`, `header` and `stop` are indexes of lines, and `start` includes the preamble."""

    name: str
    start: int
    header: int
    stop: int


def parse_python(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text.encode(ENCODING))
        except (SyntaxError, ValueError):
            return None


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def find_by_layout(lines: list[str], language: str) -> list[Definition]:
    """The outermost definitions that end with `}` or `end` at their header's indentation."""
    header = re.compile(HEADERS[language])
    closer = "end" if language == "Ruby" else "}"
    found = []
    index = 0
    while index < len(lines):
        match = header.match(lines[index].lstrip())
        if match and (stop := _find_stop(lines, index, closer)):
            preamble = tuple(indentation(lines[index]) + prefix for prefix in PREAMBLE)
            start = index
            while start and lines[start - 1].startswith(preamble):
                start -= 1
            found.append(Definition(match[1], start, index, stop))
            index = stop
        else:
            index += 1
    return found


def _find_stop(lines: list[str], header: int, closer: str) -> int | None:
    indent = indentation(lines[header])
    for index in range(header + 1, len(lines)):
        line = lines[index].rstrip()
        if line == indent + closer:
            return index + 1
        is_inside = not line or len(indentation(line)) > len(indent)
        if not is_inside and not line.startswith((indent + "{", indent + ")", indent + "rescue")):
            break
    return None
