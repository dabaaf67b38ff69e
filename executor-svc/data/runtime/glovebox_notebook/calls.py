"""One use of a magic: its arguments, and the place in the snippet where it stands."""

import ast
import contextlib
import getopt
import linecache
import re
import shlex
import string
import types
from collections import ChainMap
from typing import Any

from . import UsageError
from .evaluation import Evaluator

# The quotes are matched to know whether a variable stands between single ones.
DOLLAR = re.compile(r"""\\.|['"]|\$\$|\$([^\W\d]\w*)((?:\.\w+)*)""")


class Call:
    def __init__(
        self, name: str, line: str, body: str | None, frame: types.FrameType, evaluator: Evaluator
    ) -> None:
        self.name = ("%" if body is None else "%%") + name
        self.line = line
        self.body = body or ""
        self.is_cell = body is not None
        self.evaluator = evaluator
        self.file, self.line_number = frame.f_code.co_filename, frame.f_lineno
        self.locals = frame.f_locals
        self.variables = ChainMap(self.locals, evaluator.namespace)

    def error(self, message: object) -> UsageError:
        return UsageError(f"{self.name}: {message}")

    def options(self, short: str = "", *long: str) -> tuple[dict[str, str], list[str]]:
        """Splits the expanded line into options, as `getopt` describes them, and other words."""
        try:
            options, words = getopt.gnu_getopt(self.words(), short, list(long))
        except getopt.GetoptError as error:
            raise self.error(error) from None
        return dict(options), words

    def words(self) -> list[str]:
        try:
            return shlex.split(self.expanded(), comments=True)
        except ValueError as error:
            raise self.error(error) from None

    def parse(self, statement: str = "") -> ast.Module:
        """Parses `statement`, which ends the magic's line, or else the body, in its place."""
        if not statement:
            return self.evaluator.parse("\n" * self.line_number + self.body, self.file)
        tree = self.evaluator.parse("\n" * (self.line_number - 1) + statement, self.file)
        written = linecache.getline(self.file, self.line_number).encode()
        shift = max(written.rfind(statement.partition("\n")[0].encode()), 0)
        for node in map(vars, ast.walk(tree)):
            for prefix in ("", "end_"):
                if node.get(f"{prefix}lineno") == self.line_number:
                    node[f"{prefix}col_offset"] += shift
        return tree

    def run(self, tree: ast.Module) -> object:
        return self.evaluator.run(tree, self.file, self.locals)

    def value(self, expression: str) -> Any:
        code = compile(expression.strip(), self.file, "eval")
        return eval(code, dict(self.variables))  # glovebox:ignore python.code-injection its job

    def expanded(self) -> str:
        """The line, with Python's values for `{expression}` and `$name`.

        What Python cannot supply is left for the shell, such as `$HOME` or awk's braces.
        """
        pieces = [(self.line, "")]
        with contextlib.suppress(Exception):
            pieces = self.expand_braces()
        quote = ""

        def expand_dollar(match: re.Match[str]) -> str:
            nonlocal quote
            if match[0] in "'\"" and quote in ("", match[0]):
                quote = "" if quote else match[0]
            if quote == "'" or not match[0].startswith("$"):
                return match[0]
            return "$" if match[0] == "$$" else self.variable(match[1], match[2])

        return "".join(DOLLAR.sub(expand_dollar, text) + value for text, value in pieces)

    def expand_braces(self) -> list[tuple[str, str]]:
        """Pairs of text and the value that follows it. It fails unless every field is Python."""
        # glovebox:ignore python.command-injection a snippet's values go into its own commands
        formatter, pieces = string.Formatter(), []
        for text, field, spec, conversion in formatter.parse(self.line):
            if field is None:
                pieces.append((text, ""))
            elif text.endswith("$"):
                pieces.append((text, f"{{{field}{':' if spec else ''}{spec}}}"))
            elif self.is_shell_text(field):
                raise ValueError(field)
            else:
                value = formatter.convert_field(self.value(field), conversion)
                pieces.append((text, format(value, spec or "")))
        return pieces

    def is_shell_text(self, field: str) -> bool:
        """Whether it is valid Python only by chance, as in `{1,2}`, `{"a":1}` or `{print}`."""
        node = ast.parse(field.strip(), mode="eval").body
        if isinstance(node, ast.Name):
            return node.id not in self.variables
        return isinstance(node, ast.Constant | ast.Tuple)

    def variable(self, name: str, attributes: str) -> str:
        """`$path.name` is an attribute, and `$stem.csv` is a variable and some text."""
        if name not in self.variables:
            return f"${name}{attributes}"
        value, rest = self.variables[name], attributes.split(".")[1:]
        while rest and not callable(getattr(value, rest[0], callable)):
            value = getattr(value, rest.pop(0))
        return ".".join([str(value), *rest])
