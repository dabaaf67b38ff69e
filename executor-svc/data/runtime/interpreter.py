"""Runs a session's Python snippets in one namespace, as a notebook does.

Descriptor 3 brings one JSON request a line. Descriptor 4 takes one JSON reply a line:
parts of displays, and then the snippet's exit code.
"""

import builtins
import contextlib
import json
import os
import signal
import sys
import tokenize
import traceback
import types
from collections.abc import Iterator
from typing import Any

from glovebox_notebook import MAGICS_NAME
from glovebox_notebook.displays import Displays
from glovebox_notebook.evaluation import Evaluator
from glovebox_notebook.imports import IPythonFinder, Patcher, UserPackages
from glovebox_notebook.replies import Replies

OWN_FILES = os.path.dirname(__file__) + "/"
WORK = "/work"


class Session:
    def __init__(self) -> None:
        for descriptor in (3, 4):
            os.set_inheritable(descriptor, False)
        self.requests = os.fdopen(3, "rb")
        self.replies = Replies(os.fdopen(4, "wb"))
        self.module = types.ModuleType("__main__")
        self.displays = Displays(self.replies)
        self.evaluator = Evaluator(vars(self.module), self.displays.show, self.load_magics)
        self.packages = UserPackages()
        self.magics: Any = None
        self.count = 0

    def serve(self) -> None:
        # Pickling and multiprocessing look a snippet's classes up in __main__.
        sys.modules["__glovebox__"] = sys.modules["__main__"]
        sys.modules["__main__"] = self.module
        functions = self.displays.ipython_functions()
        patches: dict[str, dict[str, object]] = {
            # So that it displays the figures, whichever backend a snippet chooses.
            "matplotlib.pyplot": {"show": lambda *_, **__: self.displays.show_plots()},
            "IPython.core.display_functions": functions,
        }
        sys.meta_path[:0] = [self.packages, Patcher(patches)]
        sys.meta_path.append(IPythonFinder(functions))
        vars(builtins)["display"] = self.displays.display
        sys.path[0] = ""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for line in self.requests:
            self.replies.begin()
            exit_code = self.run(json.loads(line))
            self.replies.end(exit_code)

    def run(self, request: dict[str, Any]) -> int:
        self.count += 1
        name = request["path"] or f"<snippet {self.count}>"
        sys.argv = [name, *request["args"]]
        sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        try:
            with directory(request.get("cwd", "")), environment(request["env"]):
                try:
                    signal.signal(signal.SIGINT, signal.default_int_handler)
                    self.evaluate(request["code"] or read_source(name), name)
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
        return 0

    def evaluate(self, source: str, name: str) -> None:
        self.packages.refresh()
        if self.magics:
            self.magics.before_snippet()
        try:
            value = self.evaluator.run_snippet(source, name)
        finally:
            if self.magics:
                self.magics.after_snippet()
        if value is not None and not source.rstrip().endswith(";"):
            vars(self.module)["_"] = value
            self.displays.show_last(value)
        self.displays.show_plots()

    def load_magics(self) -> None:
        """Most sessions use none, and the volume has no bytecode, so they are loaded late."""
        if self.magics is None:
            from glovebox_notebook.magics import Magics

            self.magics = Magics(self.evaluator, self.displays, self.packages)
            vars(builtins)[MAGICS_NAME] = self.magics


@contextlib.contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    overridden = {key: os.environ.get(key) for key in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        for key, value in overridden.items():
            os.environ.pop(key, None)
            os.environ.update({} if value is None else {key: value})


@contextlib.contextmanager
def directory(path: str) -> Iterator[None]:
    """With no path, a snippet's own change of directory lasts."""
    if not path:
        yield
        return
    earlier = WORK
    with contextlib.suppress(OSError):
        earlier = os.getcwd()
    os.chdir(path)
    try:
        with environment({"PWD": path}):
            yield
    finally:
        try:
            os.chdir(earlier)
        except OSError:
            os.chdir(WORK)


def read_source(path: str) -> str:
    with tokenize.open(os.path.join(WORK, path)) as file:
        return file.read()


def report(error: BaseException) -> None:
    """Prints a traceback without the interpreter's own frames."""
    with contextlib.suppress(Exception):
        summary = traceback.TracebackException.from_exception(error)
        pending = [summary]
        for part in pending:
            part.stack[:] = [it for it in part.stack if not it.filename.startswith(OWN_FILES)]
            members = getattr(part, "exceptions", None) or []
            pending += filter(None, [part.__cause__, part.__context__, *members])
        print("".join(summary.format()), end="", file=sys.stderr)


if __name__ == "__main__":
    Session().serve()
