"""Translates magics and shell commands to Python, line for line."""

import ast
import contextlib
import io
import re
import tokenize
from collections.abc import Iterator

from . import MAGICS_NAME

CELL = re.compile(r"%%(\w+|!)[ \t]*(.*)")
LINE = re.compile(r"(!!?|%%? ?\w+)[ \t]*(.*)", re.DOTALL)
HELP = re.compile(r"(\?{0,2})([^\W\d][\w.]*)(\?{0,2})\s*")
BARE_PIP = re.compile(r"pip[ \t]+(install|uninstall|download|list|show|freeze)\b")
# These need no percent sign if they are the whole snippet.
BARE_COMMAND = re.compile(r"(cat|cd|ls|mkdir|time|timeit)[ \t]+[\w./~$'\"-]")
# What follows these is Python, which goes on for as long as a bracket is open.
TAKES_CODE = re.compile(r"% ?(time|timeit|prun)\b")


class Translation:
    """Only the start of a statement, or what follows its `=`, can be a magic."""

    def __init__(self, source: str) -> None:
        self.lines = io.StringIO(source, newline=None).readlines()
        # The columns, in bytes, that each magic had in its line, by line number.
        self.spans: dict[int, tuple[int, int]] = {}
        index, is_first = 0, True
        while index < len(self.lines):
            text = self.lines[index].strip()
            if not text or text.startswith("#"):
                index += 1
            elif is_first and (cell := CELL.fullmatch(text)):
                body = "".join(self.lines[index + 1 :])
                del self.lines[index + 1 :]
                self.replace(index, 0, f"cell({cell[1]!r}, {cell[2]!r}, {body!r})")
                break
            else:
                index, is_first = self.translate_statement(index), False

    def parse(self, name: str) -> ast.Module:
        tree = compile("".join(self.lines), name, "exec", ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        # Notebooks put magics above these imports, which Python wants first.
        tree.body.sort(key=lambda it: getattr(it, "module", None) != "__future__")
        # A traceback shows the line as it was written, and underlines these columns of it.
        for node in ast.walk(tree):
            if isinstance(node, ast.expr) and node.lineno in self.spans:
                start, end = self.spans[node.lineno]
                if node.col_offset >= start:
                    node.col_offset, node.end_col_offset = start, end
        return tree

    def translate_statement(self, index: int) -> int:
        """Gives the index of the line that follows the statement."""
        line = self.lines[index]
        indent = len(line) - len(line.lstrip())
        asked = HELP.fullmatch(line, indent)
        if asked and (marks := asked[1] or asked[3]):
            magic = "pinfo" if marks == "?" else "pinfo2"
            self.replace(index, indent, f"line({magic!r}, {asked[2]!r})")
            return index + 1
        is_bare = BARE_COMMAND.match(line) and "".join(self.lines).strip() == line.strip()
        if is_bare or LINE.match(line, indent) or BARE_PIP.match(line, indent):
            return self.translate_magic(index, indent)
        return self.scan_python(index)

    def scan_python(self, index: int) -> int:
        depth = 0
        for token in self.tokens_from(index):
            row = index + token.end[0] - 1
            if token.type == tokenize.NEWLINE:
                return row + 1
            if token.type != tokenize.OP:
                continue
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == "=" and depth == 0:
                line = self.lines[row]
                column = len(line) - len(line[token.end[1] :].lstrip())
                if LINE.match(line, column):
                    return self.translate_magic(row, column, assigned=True)
        return len(self.lines)

    def tokens_from(self, index: int) -> Iterator[tokenize.TokenInfo]:
        """Python's own tokenizer knows where strings and brackets end."""
        lines = (self.lines[it] for it in range(index, len(self.lines)))
        # The compiler will say what is wrong with it.
        with contextlib.suppress(SyntaxError, tokenize.TokenError):
            yield from tokenize.generate_tokens(lines.__next__)

    def translate_magic(self, index: int, column: int, *, assigned: bool = False) -> int:
        end = index + 1
        if TAKES_CODE.match(self.lines[index], column):
            ends = (it.end[0] for it in self.tokens_from(index) if it.type == tokenize.NEWLINE)
            end = index + next(ends, 1)
            text = "".join(self.lines[index:end])[column:]
        else:
            while self.lines[end - 1].endswith("\\\n") and end < len(self.lines):
                end += 1
            text = "".join(self.lines[index:end])[column:].replace("\\\n", "")
        magic = LINE.match(text) or LINE.match(f"%{text}")
        assert magic
        shell = "sx" if assigned or magic[1] == "!!" else "system"
        name = shell if magic[1].startswith("!") else magic[1][1:].replace(" ", "")
        self.lines[index + 1 : end] = ["\n"] * (end - index - 1)
        self.replace(index, column, f"line({name!r}, {magic[2].strip()!r})")
        return end

    def replace(self, index: int, column: int, call: str) -> None:
        line = self.lines[index]
        start, end = (len(it.encode(errors="replace")) for it in (line[:column], line.rstrip()))
        self.spans[index + 1] = (start, end)
        self.lines[index] = f"{line[:column]}{MAGICS_NAME}.{call}\n"
