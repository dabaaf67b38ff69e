"""Adds unrelated files, and renames files together with the imports that name them."""

import ast
import posixpath
import re
from collections import defaultdict
from pathlib import PurePosixPath
from random import Random
from typing import NamedTuple

from clones import Files
from definitions import parse_python
from rewrite import ENCODING, Rewrite, fresh_name
from selection import SCRIPTS, SUFFIXES

#: A class that nothing uses, with methods whose names other classes are likely to share.
UNRELATED = {
    "Python": "class NAME:\n    def get(self, key):\n        return 1\n\n"
    "    def save(self, value):\n        return value\n",
    "JavaScript": "export class NAME {\n  get(key) { return 1; }\n"
    "  save(value) { return value; }\n}\n",
    "Java": "class NAME {\n  int get(String key) { return 1; }\n"
    "  String save(String value) { return value; }\n}\n",
    "Go": "package unrelated\n\ntype NAME struct{}\n\n"
    "func (NAME) Get(key string) int { return 1 }\n\n"
    "func (NAME) Save(value string) string { return value }\n",
    "PHP": "<?php\nclass NAME {\n  function get($key) { return 1; }\n"
    "  function save($value) { return $value; }\n}\n",
    "Ruby": "class NAME\n  def get(key)\n    1\n  end\n\n"
    "  def save(value)\n    value\n  end\nend\n",
}
#: Files that the language or a framework finds by name, or loads in the order of their names.
CONVENTIONAL = re.compile(
    r"(^|/)(_[^/]*|index|main|app|models|urls|admin|apps|settings|tasks|route|page|layout)\.\w+$"
    r"|(^|/)(config|db|migrations|templatetags|commands|views|pages|i18n|lang)/.*\.(?!go)\w+$"
)
RELATIVE_IMPORT = re.compile(r"""(?:from |import |(?:require|import)\()['"](\.[^'"\n]*)['"]""")


class Import(NamedTuple):
    """A mention of a file's stem, which ends at `end` in the text of `importer`."""

    importer: str
    end: int


def add_unrelated_files(files: Files, language: str, random: Random) -> Rewrite:
    rewrite = Rewrite(dict(files), edits=2)
    for folder in ("!first", "~last"):
        name = fresh_name(random).capitalize()
        text = UNRELATED[language].replace("NAME", name)
        rewrite.write(f"{folder}/{name}{SUFFIXES[language][0]}", text)
    return rewrite


def rename_files(files: Files, language: str, random: Random) -> Rewrite:
    """Puts a random word before each file's name. Java's files are bound to their classes."""
    rewrite = Rewrite(dict(files))
    sources = dict(rewrite.texts(language))
    texts = {path: content.decode(ENCODING) for path, content in files.items()}
    renamable: dict[str, list[Import]] = {}
    if language == "Python":
        renamable = _python_modules(sources, "\n".join(texts.values()))
    elif language == "JavaScript":
        renamable = _javascript_modules(sources, "\n".join(texts.values()))
    elif language == "Go":
        # A package's `init` functions run in the order of their files' names.
        renamable = {path: [] for path, text in sources.items() if "func init(" not in text}
    elif language in ("PHP", "Ruby"):
        renamable = {path: [] for path in _unnamed_files(sources, "\n".join(texts.values()))}

    insertions = []
    for path in sorted(path for path in renamable if not CONVENTIONAL.search(path)):
        old, prefix = PurePosixPath(path), fresh_name(random)
        rewrite.old_paths[str(old.with_name(prefix + old.name))] = path
        insertions += [(use.importer, use.end - len(old.stem), prefix) for use in renamable[path]]
    for importer, position, prefix in sorted(insertions, reverse=True):
        texts[importer] = texts[importer][:position] + prefix + texts[importer][position:]
        rewrite.write(importer, texts[importer])
    for new_path, path in rewrite.old_paths.items():
        rewrite.files[new_path] = rewrite.files.pop(path)
    rewrite.edits = len(rewrite.old_paths)
    return rewrite


def _python_modules(sources: dict[str, str], everything: str) -> dict[str, list[Import]]:
    """Modules that are named by `from package.module import …`, and in no other way."""
    imports: defaultdict[str, list[Import]] = defaultdict(list)
    imported_by_name: set[str] = set()
    for path, text in sources.items():
        starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
        module = parse_python(text)
        if module is None:
            imported_by_name.update(re.findall(r"\w+", text))
            continue
        for node in ast.walk(module):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported_by_name.update(alias.name.rpartition(".")[2] for alias in node.names)
            if isinstance(node, ast.ImportFrom) and node.module:
                written = f"from {'.' * node.level}{node.module}"
                start = starts[node.lineno - 1] + node.col_offset
                base = (
                    PurePosixPath(path).parents[node.level - 1] if node.level else PurePosixPath()
                )
                target = f"{base / node.module.replace('.', '/')}.py"
                if target in sources and text.startswith(written, start):
                    imports[target].append(Import(path, start + len(written)))
                elif target.removesuffix(".py") + "/__init__.py" not in sources:
                    imported_by_name.add(node.module.rpartition(".")[2])

    elsewhere = re.sub(r"\bfrom [\w.]+ import\b", "", everything)

    def is_named_elsewhere(file: PurePosixPath) -> bool:
        spellings = (
            f"{file.parent.name}.{file.stem}",
            f"'.{file.stem}",
            f'".{file.stem}',
            file.name,
        )
        return file.stem in imported_by_name or any(item in elsewhere for item in spellings)

    return {p: uses for p, uses in imports.items() if not is_named_elsewhere(PurePosixPath(p))}


def _javascript_modules(sources: dict[str, str], everything: str) -> dict[str, list[Import]]:
    """Modules that are named by relative imports, and in no other quoted path."""
    imports: defaultdict[str, list[Import]] = defaultdict(list)
    for path, text in sources.items():
        for match in RELATIVE_IMPORT.finditer(text):
            base = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[1]))
            targets = [base + suffix for suffix in ("", *SCRIPTS) if base + suffix in sources]
            if len(targets) == 1:
                suffix = PurePosixPath(base).suffix if base in sources else ""
                imports[targets[0]].append(Import(path, match.end(1) - len(suffix)))

    unresolved: defaultdict[str, int] = defaultdict(int)
    for name in re.findall(r"""/([\w.-]+?)(?:\.[cm]?[jt]sx?)?['"`]""", everything):
        unresolved[name] += 1
    for path, uses in imports.items():
        unresolved[PurePosixPath(path).stem] -= len(uses)
    return {p: uses for p, uses in imports.items() if not unresolved[PurePosixPath(p).stem]}


def _unnamed_files(sources: dict[str, str], everything: str) -> list[str]:
    """Files whose name is nowhere in the project, and that hold no class for an autoloader."""
    words = set(re.findall(r"[\w-]+", everything))
    return [
        path
        for path, text in sources.items()
        if PurePosixPath(path).name.partition(".")[0] not in words
        and not re.search(
            r"^\s*(\w+ )?(class|module|interface|trait|enum) [A-Z]", text, re.MULTILINE
        )
    ]
