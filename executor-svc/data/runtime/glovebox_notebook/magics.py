"""The table of magics, and those of them that act on displays."""

import contextlib
import io
import os
import sys
from collections.abc import Callable
from functools import partial

from . import UsageError, shell, timing, workspace
from .calls import Call
from .displays import Displays
from .evaluation import Evaluator
from .imports import UserPackages
from .reloading import Reloader

Magic = Callable[[Call], object]

# They configure a notebook's front end, or IPython's own tracebacks and debugger.
IGNORED = (
    *("aimport", "automagic", "autosave", "colors", "config", "gui", "matplotlib", "pdb"),
    *("pprint", "precision", "unload_ext", "xmode"),
)
PROGRAMS = ("cat", "cp", "ls", "mkdir", "mv", "rm", "rmdir")
MARKUP = {
    "html": "text/html",
    "HTML": "text/html",
    "javascript": "application/javascript",
    "js": "application/javascript",
    "latex": "text/latex",
    "markdown": "text/markdown",
    "svg": "image/svg+xml",
}


class Magics:
    """A translated snippet calls `line` and `cell`."""

    def __init__(self, evaluator: Evaluator, displays: Displays, packages: UserPackages) -> None:
        self.evaluator = evaluator
        self.displays = displays
        self.packages = packages
        self.reloader = Reloader(evaluator.namespace)
        either: dict[str, Magic] = {
            "prun": timing.profile,
            "sx": shell.output_of,
            "time": timing.time_once,
            "timeit": timing.time_repeatedly,
        }
        lines: dict[str, Magic] = {
            **either,
            **dict.fromkeys(IGNORED, lambda _: None),
            **{name: partial(shell.system, program=name) for name in PROGRAMS},
            "autoreload": self.reloader.configure,
            "cd": workspace.change_directory,
            "env": workspace.environment,
            "load_ext": self.reloader.load_extension,
            "lsmagic": lambda _: print(*sorted(self.table)),
            "pinfo": workspace.describe,
            "pinfo2": workspace.show_source,
            "pip": shell.pip,
            "pwd": lambda _: os.getcwd(),
            "pylab": import_pylab,
            "reload_ext": self.reloader.load_extension,
            "reset": workspace.reset,
            "run": workspace.run_file,
            "set_env": workspace.environment,
            "system": shell.system,
            "who": workspace.list_names,
            "whos": workspace.list_variables,
            "xdel": workspace.delete_variables,
        }
        cells: dict[str, Magic] = {
            **either,
            **{name: partial(self.show_markup, it) for name, it in MARKUP.items()},
            **{name: partial(shell.script, program=name) for name in ("bash", "perl", "sh")},
            **dict.fromkeys(("python", "python3"), partial(shell.script, program=sys.executable)),
            "!": shell.output_of,
            "capture": self.capture,
            "file": workspace.write_file,
            "script": shell.script,
            "writefile": workspace.write_file,
        }
        self.table = {f"%{name}": magic for name, magic in lines.items()}
        self.table |= {f"%%{name}": magic for name, magic in cells.items()}

    def line(self, name: str, line: str) -> object:
        if name.startswith("%"):
            raise UsageError(f"%{name} must be on the snippet's first line")
        return self.dispatch(Call(name, line, None, sys._getframe(1), self.evaluator))

    def cell(self, name: str, line: str, body: str) -> object:
        return self.dispatch(Call(name, line, body, sys._getframe(1), self.evaluator))

    def dispatch(self, call: Call) -> object:
        if call.name not in self.table:
            other = call.name[1:] if call.is_cell else f"%{call.name}"
            advice = f"Did you mean {other}?" if other in self.table else "%lsmagic lists them."
            raise UsageError(f"{call.name} is not one of this session's magics. {advice}")
        value = self.table[call.name](call)
        # It may have installed a package, or written a module.
        self.packages.refresh()
        return value

    def before_snippet(self) -> None:
        if self.reloader.enabled:
            self.reloader.reload_changed()

    def after_snippet(self) -> None:
        if self.reloader.loaded:
            self.reloader.note_new_modules()

    def show_markup(self, media_type: str, call: Call) -> None:
        self.displays.publish({"text/plain": call.body, media_type: call.body})

    def capture(self, call: Call) -> None:
        options, names = call.options("", "no-stdout", "no-stderr", "no-display")
        tree = call.parse()
        captured = Captured(self.displays)
        call.evaluator.namespace.update(dict.fromkeys(names, captured))
        with contextlib.ExitStack() as stack:
            if "--no-stdout" not in options:
                stack.enter_context(contextlib.redirect_stdout(captured.streams[0]))
            if "--no-stderr" not in options:
                stack.enter_context(contextlib.redirect_stderr(captured.streams[1]))
            if "--no-display" not in options:
                stack.enter_context(self.displays.diverted(captured.outputs.append))
            if (value := call.run(tree)) is not None:
                self.displays.show_last(value)
            self.displays.show_plots()


class Captured:
    """What `%%capture NAME` puts in NAME."""

    def __init__(self, displays: Displays) -> None:
        self.displays = displays
        self.streams = (io.StringIO(), io.StringIO())
        self.outputs: list[dict[str, bytes]] = []

    @property
    def stdout(self) -> str:
        return self.streams[0].getvalue()

    @property
    def stderr(self) -> str:
        return self.streams[1].getvalue()

    def show(self) -> None:
        sys.stdout.write(self.stdout)
        sys.stderr.write(self.stderr)
        for forms in self.outputs:
            self.displays.send(forms)

    __call__ = show


def import_pylab(call: Call) -> None:
    source = "import matplotlib, numpy, numpy as np, matplotlib.pyplot as plt\nfrom pylab import *"
    call.evaluator.run(call.evaluator.parse(source, "<pylab>"), "<pylab>")
