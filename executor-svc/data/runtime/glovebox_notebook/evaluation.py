"""Compiles and runs code in the session's namespace."""

import ast
import importlib
import io
import linecache
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

COMPILE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
# inspect.CO_COROUTINE. That module is slow to import.
CO_COROUTINE = 0x80


class Evaluator:
    def __init__(
        self,
        namespace: dict[str, Any],
        show: Callable[[object], None],
        load_magics: Callable[[], None],
    ) -> None:
        self.namespace = namespace
        self.show = show
        self.load_magics = load_magics
        self.loop: Any = None

    def run_snippet(self, source: str, name: str) -> object:
        lines = io.StringIO(source, newline=None).readlines()
        linecache.cache[name] = (len(source), None, lines, name)
        return self.run(self.parse(source, name), name)

    def parse(self, source: str, name: str) -> ast.Module:
        """Magics are looked for only in what is not valid Python."""
        try:
            tree = compile(source, name, "exec", ast.PyCF_ONLY_AST)
        except SyntaxError:
            from .syntax import Translation

            translation = Translation(source)
            if not translation.spans:
                raise
        else:
            assert isinstance(tree, ast.Module)
            return tree
        self.load_magics()
        return translation.parse(name)

    def run(self, tree: ast.Module, name: str, local: Mapping[str, Any] | None = None) -> object:
        """Gives the value of the last statement, if that is an expression."""
        parts = split_at_values(tree.body)
        codes = [compile(part, name, mode, COMPILE_FLAGS) for part, mode in parts]
        value = None
        for code in codes:
            if value is not None:
                self.show(value)
            value = self.execute(code, local)
        return value

    def execute(self, code: types.CodeType, local: Mapping[str, Any] | None) -> object:
        value = eval(code, self.namespace, local)  # glovebox:ignore python.code-injection its job
        if not code.co_flags & CO_COROUTINE:
            return value
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()


def split_at_values(body: list[ast.stmt]) -> list[tuple[ast.Module | ast.Expression, str]]:
    """Sets apart the expressions whose values are shown. Each part has its mode for `compile`."""
    shell = getattr(sys.modules.get("IPython.core.interactiveshell"), "InteractiveShell", None)
    shows_all = getattr(shell, "ast_node_interactivity", None) == "all"
    statements = ast.Module([], [])
    parts: list[tuple[ast.Module | ast.Expression, str]] = [(statements, "exec")]
    for statement in body:
        if isinstance(statement, ast.Expr) and (shows_all or statement is body[-1]):
            parts.append((ast.Expression(statement.value), "eval"))
            continue
        if parts[-1][0] is not statements:
            statements = ast.Module([], [])
            parts.append((statements, "exec"))
        statements.body.append(statement)
    return parts
