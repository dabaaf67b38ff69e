"""Translates magics and shell commands to Python, line for line."""

import ast
import io
import re
import tokenize

from . import MAGICS_NAME

CELL = re.compile(r"%%(\w+|!)[ \t]*(.*)")
LINE = re.compile(r"(!!?|%%? ?\w+)[ \t]*(.*)")
HELP = re.compile(r"(\?{0,2})([^\W\d][\w.]*)(\?{0,2})\s*")
BARE_PIP = re.compile(r"pip[ \t]+(install|uninstall|download|list|show|freeze)\b")
SHELL_MAGICS = {"!": "system", "!!": "sx"}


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
        if LINE.match(line, indent) or BARE_PIP.match(line, indent):
            return self.translate_magic(index, indent)
        return self.scan_python(index)

    def scan_python(self, index: int) -> int:
        """Python's own tokenizer knows where strings and brackets end."""
        lines = (self.lines[it] for it in range(index, len(self.lines)))
        depth = 0
        try:
            for token in tokenize.generate_tokens(lines.__next__):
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
        except (SyntaxError, tokenize.TokenError):
            # The compiler will say what is wrong with it.
            pass
        return len(self.lines)

    def translate_magic(self, index: int, column: int, *, assigned: bool = False) -> int:
        text, end = self.lines[index][column:].rstrip("\n"), index + 1
        while text.endswith("\\") and end < len(self.lines):
            text = text[:-1] + self.lines[end].rstrip("\n")
            self.lines[end] = "\n"
            end += 1
        magic = LINE.match(text) or LINE.match(f"%{text}")
        assert magic
        name = "sx" if assigned and magic[1] == "!" else SHELL_MAGICS.get(magic[1])
        name = name or magic[1][1:].replace(" ", "")
        self.replace(index, column, f"line({name!r}, {magic[2].strip()!r})")
        return end

    def replace(self, index: int, column: int, call: str) -> None:
        line = self.lines[index]
        start, end = (len(it.encode(errors="replace")) for it in (line[:column], line.rstrip()))
        self.spans[index + 1] = (start, end)
        self.lines[index] = f"{line[:column]}{MAGICS_NAME}.{call}\n"
