"""Keeps modules that were imported ahead out of sight, until the program imports them itself.

Each then appears in `sys.modules` with everything that importing it would have brought.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Self

bootstrap: "Any" = sys.modules["_frozen_importlib"]
PathFinder: "Any" = sys.modules["_frozen_importlib_external"].PathFinder
#: Python looks for these as it starts. The last is for Debian's own `sitecustomize`.
STARTUP_HOOKS = {"sitecustomize", "usercustomize", "apport_python_hook"}
WORK_DIR = "/work"


class Recorder:
    """While it is entered, notes which module imports which."""

    def __init__(self) -> None:
        self.startup = set(sys.modules) - {__name__}
        #: What each module asked for, whether or not that was found.
        self.imports: dict[str, set[str]] = {}
        self._executing = [""]
        self._seen = set(sys.modules)
        self._import = builtins.__import__
        self._find_and_load = bootstrap._find_and_load

    def __enter__(self) -> "Self":
        vars(builtins)["__import__"] = self._note_statement
        bootstrap._find_and_load = self._note_load
        return self

    def __exit__(self, *_: object) -> None:
        vars(builtins)["__import__"] = self._import
        bootstrap._find_and_load = self._find_and_load

    def hide(self, own_directory: str) -> "Preloaded":
        """Takes every module that Python did not start with out of `sys.modules`."""
        names = [name for name in sys.modules if name not in self.startup]
        modules = {name: sys.modules.pop(name) for name in names}
        own = {os.path.splitext(name)[0] for name in os.listdir(own_directory)}
        asked_for = set().union(*self.imports.values(), self.startup, STARTUP_HOOKS, names) - own
        modules = {name: module for name, module in modules.items() if name not in own}
        return Preloaded(modules, self.imports, asked_for)

    def _note(self, name: str) -> None:
        self.imports.setdefault(self._executing[-1], set()).add(name)

    def _note_load(self, name: str, import_: object) -> object:
        self._note(name)
        self._executing.append(name)
        try:
            return self._find_and_load(name, import_)
        finally:
            # A module can also put others into `sys.modules` by hand.
            for added in sys.modules.keys() - self._seen - set(self._executing[:-1]):
                self._seen.add(added)
                self._note(added)
            self._executing.pop()

    def _note_statement(
        self,
        name: str,
        globals: "Mapping[str, object] | None" = None,
        locals: "Mapping[str, object] | None" = None,
        fromlist: "Sequence[str] | None" = (),
        level: int = 0,
    ) -> "ModuleType":
        """A statement that names a module which is already there loads nothing."""
        module = self._import(name, globals, locals, fromlist or (), level)
        if level > 0:
            name = bootstrap._resolve_name(name, bootstrap._calc___package__(globals), level)
        self._note(name)
        for member in fromlist or ():
            if f"{name}.{member}" in sys.modules:
                self._note(f"{name}.{member}")
        return module


class Preloaded:
    """A finder for `sys.meta_path`, which has the hidden modules."""

    def __init__(
        self, modules: "dict[str, ModuleType]", imports: dict[str, set[str]], asked_for: set[str]
    ) -> None:
        #: Those that are still hidden, in the order in which they were imported.
        self.modules = modules
        self._imports = imports
        self._asked_for = asked_for
        self._standard_path = set(sys.path) - {WORK_DIR}
        #: Submodules that their package has as an attribute only once someone imports them.
        self._detached: dict[str, ModuleType] = {}
        for name, module in modules.items():
            parent, _, member = name.rpartition(".")
            package = modules.get(parent) or sys.modules.get(parent)
            if package and vars(package).get(member) is module:
                self._detached[name] = package
        for parent in {name.rpartition(".")[0] for name in self._detached}:
            for name in self._brought_by(parent):
                if name.rpartition(".")[0] == parent:
                    self._detached.pop(name, None)
        for name, package in self._detached.items():
            delattr(package, name.rpartition(".")[2])

    def could_differ_with(self, directories: "Iterable[str]") -> bool:
        """Whether these hold a module that Python's start, or an import ahead, would have found."""
        return not self._asked_for.isdisjoint(modules_in(directories))

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        module = self.modules.get(name)
        if module is None or target is not None or not self._is_still_found(name, module, path):
            return None
        real = getattr(module, "__spec__", None)
        spec: ModuleSpec = bootstrap.ModuleSpec(name, None)
        vars(spec).update(vars(real) if real else {}, name=name, _initializing=False)
        vars(spec)["loader"] = Revealer(self, name, module)
        return spec

    def reveal(self, name: str) -> None:
        names = self._brought_by(name)
        own = modules_in(entry for entry in sys.path if entry not in self._standard_path)
        # The program has put its own module ahead of one of these since it started.
        replaced = {
            top for top in own & names if not self._is_still_found(top, self.modules.get(top), None)
        }
        for other in [other for other in list(self.modules) if other in names]:
            module = self.modules.get(other)
            if module is not None and other.partition(".")[0] not in replaced:
                sys.modules.setdefault(other, module)
                self.modules.pop(other, None)
                if package := self._detached.pop(other, None):
                    setattr(package, other.rpartition(".")[2], module)

    def _brought_by(self, name: str) -> set[str]:
        """The hidden modules that importing `name` would load, itself among them."""
        found: set[str] = set()
        waiting = {name}
        while waiting := (waiting & self.modules.keys()) - found:
            found |= waiting
            parents = {other.rpartition(".")[0] for other in waiting}
            waiting = parents.union(*(self._imports.get(other, ()) for other in waiting))
        return found

    @staticmethod
    def _is_still_found(name: str, module: "ModuleType | None", path: object) -> bool:
        """Whether importing `name` from scratch would load the same file."""
        real = getattr(module, "__spec__", None)
        if real is None or not real.has_location or real.name != name:
            return True
        found = PathFinder.find_spec(name, path)
        return found is not None and bool(found.origin == real.origin)


class Revealer:
    """The loader of a hidden module. What it does not do itself, the module's real loader does."""

    def __init__(self, preloaded: Preloaded, name: str, module: "ModuleType") -> None:
        self._preloaded = preloaded
        self._name = name
        self._module = module

    def create_module(self, _spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, blank: "ModuleType") -> None:
        self._preloaded.reveal(self._name)
        if getattr(blank.__spec__, "_initializing", False):
            # An import gives whatever is in `sys.modules` when its loader returns.
            sys.modules[self._name] = self._module
        else:
            vars(blank).update(vars(self._module))

    def __getattr__(self, name: str) -> object:
        return getattr(self._module.__loader__, name)


def modules_in(directories: "Iterable[str]") -> set[str]:
    """The names under which something in these directories could be imported."""
    names = set()
    for directory in directories:
        try:
            entries = os.listdir(directory or ".")
        except (OSError, TypeError, ValueError):
            continue
        for entry in entries:
            name, dot, _ = entry.partition(".")
            if not dot or entry.endswith((".py", ".pyc", ".so")):
                names.add(name)
    return names
