"""The finders that the interpreter adds to `sys.meta_path`."""

import contextlib
import importlib
import os
import site
import sys
import types
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder

STAND_INS = (
    "IPython",
    "IPython.core",
    "IPython.core.display",
    "IPython.core.interactiveshell",
    "IPython.display",
)


class Patcher:
    """Replaces some of a module's names as soon as it is imported."""

    def __init__(self, patches: Mapping[str, Mapping[str, object]]) -> None:
        self.patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, _target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.patches else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: types.ModuleType) -> None:
            load(module)
            vars(module).update(self.patches[name])

        vars(spec.loader)["exec_module"] = load_and_patch
        return spec


class IPythonFinder:
    """Comes last, and so supplies a small `IPython` only if the real one is not installed."""

    def __init__(self, functions: Mapping[str, object]) -> None:
        self.functions = functions

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        parent = name.rpartition(".")[0]
        if name not in STAND_INS or (parent and not is_stand_in(parent)):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        from .stand_in import fill

        fill(module, self.functions)


def is_stand_in(name: str) -> bool:
    return isinstance(getattr(sys.modules.get(name), "__loader__", None), IPythonFinder)


class UserPackages:
    """Lets the running interpreter import what pip has installed in the home directory.

    Python looks for that directory, and for the `.pth` files in it, only when it starts. This
    looks again at each import, since a snippet may run pip and then import.
    """

    def __init__(self) -> None:
        self.directory = site.getusersitepackages() if site.ENABLE_USER_SITE else ""
        self.changed = self.change_time()
        self.entries = self.list_entries()

    def find_spec(self, _name: str, path: object, _target: object = None) -> None:
        if path is None and self.change_time() != self.changed:
            self.refresh()

    def refresh(self) -> None:
        changed = self.change_time()
        if changed != self.changed:
            self.changed, earlier, self.entries = changed, self.entries, self.list_entries()
            self.adopt(sorted(name for name, _ in self.entries - earlier))
        importlib.invalidate_caches()

    def adopt(self, names: list[str]) -> None:
        """Takes up the directory's new entries."""
        if names and self.directory not in sys.path:
            system = [sys.path.index(it) for it in site.getsitepackages() if it in sys.path]
            sys.path.insert(min(system, default=len(sys.path)), self.directory)
        importlib.invalidate_caches()
        if "IPython" in names:
            for name in list(filter(is_stand_in, STAND_INS)):
                del sys.modules[name]
        # A .pth file may import a new module, so those come last.
        for name in sorted(names, key=lambda it: it.endswith(".pth")):
            if name.endswith(".pth"):
                site.addpackage(self.directory, name, None)
            # A namespace package, such as `google`, has no file, and takes new members as it is.
            elif getattr(sys.modules.get(module := name.removesuffix(".py")), "__file__", None):
                print(
                    f"glovebox: {module} was imported before pip installed this version. To use "
                    "it, start a new interpreter with os._exit(0), which loses the variables.",
                    file=sys.stderr,
                )

    def change_time(self) -> int | None:
        try:
            return os.stat(self.directory).st_mtime_ns
        except OSError:
            return None

    def list_entries(self) -> set[tuple[str, int]]:
        """An entry that pip has replaced has another inode."""
        with contextlib.suppress(OSError), os.scandir(self.directory) as entries:
            return {(entry.name, entry.inode()) for entry in entries}
        return set()
