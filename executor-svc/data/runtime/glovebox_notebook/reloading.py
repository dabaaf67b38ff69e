"""`%autoreload`: imports the session's own modules again when their files change."""

import importlib
import os
import sys
import traceback
import types
from typing import Any

from .calls import Call

INSTALLED = ("/usr/", "/.glovebox/", "/etc/")


class Reloader:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.loaded = False
        self.enabled = False
        # When each file had last changed, at the time that its module was noticed or reloaded.
        self.versions: dict[str, int] = {}

    def load_extension(self, call: Call) -> None:
        """Every other extension is written against IPython's own shell."""
        if call.words() != ["autoreload"]:
            raise call.error("the only extension in a session is autoreload")
        self.loaded = True

    def configure(self, call: Call) -> None:
        self.loaded = True
        mode = call.words()[:1]
        if mode in ([], ["now"]):
            self.reload_changed()
        else:
            self.enabled = mode not in (["0"], ["off"])

    def note_new_modules(self) -> None:
        self.versions = {name: it for name, (_, it) in own_modules().items()} | self.versions

    def reload_changed(self) -> None:
        for name, (module, version) in own_modules().items():
            if self.versions.setdefault(name, version) != version:
                self.versions[name] = version
                try:
                    self.reload(module)
                except Exception as error:  # noqa: BLE001 - the snippet may be about to mend it
                    cause = "".join(traceback.format_exception_only(error))
                    print(f"%autoreload: {name} failed:\n{cause}", end="", file=sys.stderr)

    def reload(self, module: types.ModuleType) -> None:
        """Functions and classes that a snippet imported by name are replaced too."""
        old = dict(vars(module))
        importlib.reload(module)
        names = {id(value): name for name, value in old.items() if callable(value)}
        for variable, value in list(self.namespace.items()):
            if id(value) in names:
                self.namespace[variable] = vars(module).get(names[id(value)], value)


def own_modules() -> dict[str, tuple[types.ModuleType, int]]:
    """The modules that were not installed, each with the time of its file's last change."""
    modules = {}
    for name, module in list(sys.modules.items()):
        # `getattr` would wake a module that loads lazily.
        path = vars(module).get("__file__") if type(module) is types.ModuleType else None
        is_own = path and not path.startswith(INSTALLED) and "/site-packages/" not in path
        if path and is_own and name != "__main__" and os.path.isfile(path):
            modules[name] = (module, os.stat(path).st_mtime_ns)
    return modules
