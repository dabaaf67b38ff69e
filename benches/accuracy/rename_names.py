"""Renames local variables and private functions, where every use of the name is certain."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from random import Random

from clones import Files
from definitions import Function, find_by_layout, indentation, parse_python
from reorder import names_in_signature
from rewrite import ENCODING, Rewrite, fresh_name

#: A statement that declares a variable for the rest of its function.
DECLARATIONS = {
    "Go": r"(\w\w+)(?:, \w+)* := ",
    "Java": r"(?:final )?(?:[A-Z][\w.]*(?:<.*>)?|int|long|boolean|var)(?:\[\])* (\w+) = ",
    "JavaScript": r"(?:const|let) (\w+) = ",
    "PHP": r"\$([a-z]\w*) = ",
    "Ruby": r"([a-z]\w*) = ",
}
#: What can reach a variable by its name, or hide a word in text that spans lines.
OPAQUE = {
    "Go": r"^[^`]*`[^`]*$",
    "Java": r'"""',
    "JavaScript": r"^[^`]*`[^`]*$|\b(eval|with) ?\(|</|/>",
    "PHP": r"\b(compact|extract|eval|get_defined_vars|global|(include|require)(_once)?)\b"
    r"|\$[${]|<<<'|\?>",
    "Ruby": r"\b(binding|\w*eval)\b|<<[~-]?['\"A-Z]|%[a-zA-Z]?[({\[]",
}
#: A private function's definition, and what may stand before its name in a call.
PRIVATE_FUNCTIONS = {
    "Python": (r"^(?:async )?def (_[a-z]\w*)\(", r"(?<![\w.])"),
    "Go": (r"^func (?!init\b|main\b)([a-z]\w*)\(", r"(?<![\w.])"),
    "Java": (r"^\s+private [^=(\n]* ([a-z]\w*)\(", r"(?:(?<![\w.])|(?<=this\.))"),
    "JavaScript": (r"^(?:async )?function ([a-z]\w*)\(", r"(?<![\w.$])"),
    "PHP": (
        r"^\s+private (?:static )?function ([a-z]\w*)\(",
        r"(?:(?<=function )|(?<=\$this->)|(?<=self::))",
    ),
}
PYTHON_INTROSPECTION = {"locals", "vars", "dir", "eval", "exec"}
QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")


def rename_variables(files: Files, language: str, random: Random) -> Rewrite:
    rewrite = Rewrite(dict(files))
    for path, text in rewrite.texts(language):
        lines = text.split("\n")
        found = _python_locals(text) if language == "Python" else _layout_locals(lines, language)
        replacements = []
        for name, uses in found:
            if all(lines[line].startswith(name, column) for line, column in uses):
                new = fresh_name(random)
                replacements += [(line, column, name, new) for line, column in uses]
                rewrite.edits += 1
        for line, column, name, new in sorted(replacements, reverse=True):
            lines[line] = lines[line][:column] + new + lines[line][column + len(name) :]
        rewrite.write(path, "\n".join(lines))
    return rewrite


#: A variable's name, and the line index and column of each use.
Variable = tuple[str, list[tuple[int, int]]]


def _python_locals(text: str) -> Iterator[Variable]:
    if not (module := parse_python(text)):
        return
    members = [item for node in module.body if isinstance(node, ast.ClassDef) for item in node.body]
    for function in (node for node in (*module.body, *members) if isinstance(node, Function)):
        nodes = list(ast.walk(function))
        uses: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, ast.Name):
                uses[node.id].append((node.lineno - 1, node.col_offset))
        if PYTHON_INTROSPECTION & uses.keys() or any(isinstance(n, ast.ClassDef) for n in nodes):
            continue
        kept = names_in_signature(function).union(*map(_fixed_names, nodes))
        for name in sorted(set(_assigned_names(function.body)) - kept):
            yield name, uses[name]


def _assigned_names(nodes: list[ast.stmt] | list[ast.AST]) -> Iterator[str]:
    """The names that these statements bind in their own scope."""
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, Function | ast.Lambda | ast.comprehension):
            yield from _assigned_names(list(ast.iter_child_nodes(node)))


def _fixed_names(node: ast.AST) -> list[str]:
    """Names that the node binds other than as an `ast.Name`, or prints, as `f"{name=}"` does."""
    match node:
        case ast.Global(names) | ast.Nonlocal(names):
            return names
        case ast.alias(name, alias):
            return [alias or name.partition(".")[0]]
        case ast.JoinedStr(values):
            texts = [str(value.value) for value in values if isinstance(value, ast.Constant)]
            return [name for text in texts for name in re.findall(r"(\w+)(?=[^=]*=\s*$)", text)]
    bound = (getattr(node, field, None) for field in ("name", "rest"))
    return [node.arg] if isinstance(node, ast.arg) else [n for n in bound if isinstance(n, str)]


def _layout_locals(lines: list[str], language: str) -> Iterator[Variable]:
    sigil = r"(?<=\$)" if language == "PHP" else r"(?<![\w$])"
    for function in find_by_layout(lines, language):
        indexes = range(function.header, function.stop)
        if any(re.search(OPAQUE[language], lines[index]) for index in indexes):
            continue
        depths = {
            index: len(indentation(lines[index])) for index in indexes if lines[index].strip()
        }
        outermost = min((d for d in depths.values() if d > depths[function.header]), default=0)
        for index in (index for index, depth in depths.items() if depth == outermost):
            statement = lines[index].strip()
            declared = re.match(DECLARATIONS[language], statement)
            if not declared or statement.endswith(("(", "{", "[", ",", ".", "+")):
                continue
            word = re.compile(rf"{sigil}{declared[1]}\b")
            uses = [(line, use) for line in indexes for use in word.finditer(lines[line])]
            # An earlier use, or one in the declaration's value, is of something else by this name.
            is_new = sum(line <= index for line, _ in uses) == 1
            if is_new and all(_is_variable(use, language) for _, use in uses):
                yield declared[1], [(line, use.start()) for line, use in uses]


def _is_variable(use: re.Match[str], language: str) -> bool:
    """Whether the word is surely a variable, and no member, key, call or text."""
    before, after = use.string[: use.start()], use.string[use.end() :]
    quotes = (q[0][0] for q in QUOTED.finditer(use.string) if q.start() < use.start() < q.end())
    quote = next(quotes, None)
    if language == "PHP":
        is_property = re.search(r"(::|\\|\b(public|protected|private) .*)\$$", before)
        return quote != "'" and not is_property
    if quote:
        return (
            before.endswith({"Ruby": "#{", "JavaScript": "${"}.get(language, "\n")) and quote != "'"
        )
    may_be_shorthand = re.search(r"(^|[{,])\s*$", before) and re.match(r"\s*([,}]|$)", after)
    if language == "JavaScript" and may_be_shorthand:
        return False
    return not (before.endswith(tuple(".:@/")) or re.match(r"[(/?!$]|:(?!=)", after))


def rename_private_functions(files: Files, language: str, random: Random) -> Rewrite:
    rewrite = Rewrite(dict(files))
    if language not in PRIVATE_FUNCTIONS:
        return rewrite
    definition, caller = PRIVATE_FUNCTIONS[language]
    mentions: defaultdict[str, list[str]] = defaultdict(list)
    for path, content in files.items():
        for word in set(re.findall(r"\w+", content.decode(ENCODING))):
            mentions[word].append(path)

    for path, text in list(rewrite.texts(language)):
        # A script's functions are global; only a module's are private.
        if language == "JavaScript" and not re.search(
            r"^(import|export|module\.)", text, re.MULTILINE
        ):
            continue
        names = re.findall(definition, text, re.MULTILINE)
        for name in (name for name in names if names.count(name) == 1):
            if any(_scope(other) != _scope(path) for other in mentions[name]):
                continue
            texts = {other: rewrite.files[other].decode(ENCODING) for other in mentions[name]}
            if all(_is_only_called(name, caller, text) for text in texts.values()):
                new = "_" * name.startswith("_") + fresh_name(random)
                for other, old in texts.items():
                    rewrite.write(other, re.sub(rf"\b{name}\b", new, old))
                rewrite.edits += 1
    return rewrite


def _scope(path: str) -> str:
    """Where a private function can be called: in its file, or in Go, in its package."""
    return str(PurePosixPath(path).with_name("*.go")) if path.endswith(".go") else path


def _is_only_called(name: str, caller: str, text: str) -> bool:
    lines = [line for line in text.split("\n") if name in line]
    code = "\n".join(line for line in lines if not line.lstrip().startswith(("//", "#", "*")))
    calls = re.findall(rf"{caller}{name}\(", QUOTED.sub('""', code))
    return len(calls) == len(re.findall(rf"\b{name}\b", code))
