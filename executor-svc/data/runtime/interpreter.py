"""Runs a session's Python snippets in one namespace, as a notebook does.

Descriptor 3 brings one JSON request a line. Descriptor 4 takes one JSON reply a line:
parts of displays, and then the snippet's exit code.
"""

import ast
import base64
import contextlib
import importlib
import importlib.machinery
import inspect
import io
import json
import linecache
import os
import signal
import sys
import tokenize
import traceback
import types
from collections.abc import Callable, Sequence
from typing import Any

DISPLAY_PART_BYTES = 32 * 1024
COMPILE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
RICH_FORMS = (
    ("_repr_png_", "image/png"),
    ("_repr_svg_", "image/svg+xml"),
    ("_repr_html_", "text/html"),
)


class Session:
    def __init__(self) -> None:
        for descriptor in (3, 4):
            os.set_inheritable(descriptor, False)
        self.requests = os.fdopen(3, "rb")
        self.replies = os.fdopen(4, "wb")
        self.pid = os.getpid()
        self.module = types.ModuleType("__main__")
        self.loop: Any = None
        self.count = 0

    def serve(self) -> None:
        # Pickling and multiprocessing look a snippet's classes up in __main__.
        sys.modules["__glovebox__"] = sys.modules["__main__"]
        sys.modules["__main__"] = self.module
        sys.meta_path.insert(0, PyplotFinder(self.show_plots))
        sys.path[0] = ""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for line in self.requests:
            exit_code = self.run(json.loads(line))
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            if os.getpid() != self.pid:
                os._exit(exit_code)
            self.reply({"exit_code": exit_code})

    def run(self, request: dict[str, Any]) -> int:
        self.count += 1
        name = request["path"] or f"<snippet {self.count}>"
        overridden = {key: os.environ.get(key) for key in request["env"]}
        os.environ.update(request["env"])
        sys.argv = [name, *request["args"]]
        sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        importlib.invalidate_caches()
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                self.evaluate(request["code"] or read_source(name), name)
                self.show_plots()
            finally:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                return (stop.code or 0) & 0xFF
            print(stop.code, file=sys.stderr)
            return 1
        except BaseException as error:  # noqa: BLE001 - what a snippet raises is its result
            report(error)
            return 130 if isinstance(error, KeyboardInterrupt) else 1
        finally:
            for key, value in overridden.items():
                os.environ.pop(key, None)
                os.environ.update({} if value is None else {key: value})
        return 0

    def evaluate(self, source: str, name: str) -> None:
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        tree = compile(source, name, "exec", ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr):
            self.execute(compile(tree, name, "exec", COMPILE_FLAGS))
            return
        tree.body.pop()
        self.execute(compile(tree, name, "exec", COMPILE_FLAGS))
        expression = ast.Expression(last.value)
        value = self.execute(compile(expression, name, "eval", COMPILE_FLAGS))
        if value is not None and not source.rstrip().endswith(";"):
            vars(self.module)["_"] = value
            self.show_value(value)

    def execute(self, code: types.CodeType) -> object:
        value = eval(code, vars(self.module))  # glovebox:ignore python.code-injection its job
        if not code.co_flags & inspect.CO_COROUTINE:
            return value
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()

    def show_value(self, value: object) -> None:
        self.display("text/plain", repr(value).encode(errors="backslashreplace"))
        for method, media_type in RICH_FORMS:
            with contextlib.suppress(Exception):
                form = getattr(type(value), method)(value)
                if isinstance(form, str | bytes):
                    data = form.encode() if isinstance(form, str) else form
                    self.display(media_type, data)

    def show_plots(self) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None:
            return
        try:
            for number in pyplot.get_fignums():
                image = io.BytesIO()
                pyplot.figure(number).savefig(image, format="png", bbox_inches="tight")
                self.display("image/png", image.getvalue())
        finally:
            pyplot.close("all")

    def display(self, media_type: str, data: bytes) -> None:
        for start in range(0, max(len(data), 1), DISPLAY_PART_BYTES):
            end = start + DISPLAY_PART_BYTES
            part = base64.b64encode(data[start:end]).decode()
            self.reply({"media_type": media_type, "data": part, "last": end >= len(data)})

    def reply(self, message: dict[str, object]) -> None:
        if os.getpid() == self.pid:
            self.replies.write(json.dumps(message).encode() + b"\n")
            self.replies.flush()


class PyplotFinder:
    """Makes `pyplot.show` display the figures, whichever backend a snippet chooses."""

    def __init__(self, show_plots: Callable[[], None]) -> None:
        self.show_plots = show_plots

    def find_spec(
        self, name: str, path: Sequence[str] | None, _target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "matplotlib.pyplot":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: types.ModuleType) -> None:
            load(module)
            vars(module)["show"] = lambda *_, **__: self.show_plots()

        vars(spec.loader)["exec_module"] = load_and_patch
        return spec


def read_source(path: str) -> str:
    with tokenize.open(os.path.join("/work", path)) as file:
        return file.read()


def report(error: BaseException) -> None:
    """Prints a traceback that begins at the snippet."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    with contextlib.suppress(Exception):
        traceback.print_exception(type(error), error, frames)


if __name__ == "__main__":
    Session().serve()
