"""Ends the interpreter as it would have ended, without paying for what nobody could notice.

After the threads are joined and the `atexit` functions have run, Python takes every module apart.
With pandas that takes far longer than most programs do. It matters only if some object has a
finalizer still to run, such as a file that was never closed, so otherwise it is skipped.
"""

import _io
import _thread
import _weakref
import atexit
import gc
import sys
from types import GeneratorType, MethodType, ModuleType

from native import c, keep_for_ever, signal_at_exit

SIGINT = 2
#: With more objects than this, looking at each would cost more than it saves.
MAX_NEW_BLOCKS = 100_000
#: Their callbacks only tidy up a weak container.
WEAK_CONTAINERS = {None, "weakref", "_weakrefset", "importlib._bootstrap", "_frozen_importlib"}
PROXIES = (_weakref.ProxyType, _weakref.CallableProxyType)

_ending: dict[str, int] = {}
#: Passes an exit code through, and keeps it. It is written in C, so a trace function sees nothing.
note_exit_code = MethodType(_ending.setdefault, "exit code")


class Teardown:
    """Make it before anything else can register an `atexit` function, so that it comes last."""

    def __init__(self) -> None:
        self._hidden: dict[str, ModuleType] = {}
        self._known: set[str] = set()
        self._blocks = 0
        self._streams = stream_ids()
        atexit.register(self._finish)
        atexit.register(sys.settrace, None)
        atexit.register(sys.setprofile, None)

    def begin(self, hidden: dict[str, ModuleType]) -> None:
        """Takes what exists now as not the program's. `hidden` is kept up to date by its owner."""
        self._hidden = hidden
        self._known = {*sys.modules, *hidden}
        gc.collect()
        # Otherwise the collector would write to every object, and so copy a fork's memory.
        gc.freeze()
        self._blocks = sys.getallocatedblocks()

    def _finish(self) -> None:
        # After `sys.exit`, only the interpreter knows the code.
        exit_code = _ending.get("exit code")
        if exit_code and getattr(sys, "last_type", None) is KeyboardInterrupt:
            signal_at_exit(SIGINT)
            exit_code = None
        try:
            if self._could_be_noticed():
                return self._take_everything_apart()
            sys.stdout.flush()
            sys.stderr.flush()
        except Exception:  # noqa: BLE001 - the program's classes and streams can raise anything
            return self._take_everything_apart()
        if exit_code is not None:
            c.exit(exit_code)
        names = self._known.intersection(sys.modules) - {"__main__"}
        keep_for_ever([self, *map(sys.modules.pop, names)])

    def _take_everything_apart(self) -> None:
        # They may be all that holds one of the program's objects.
        for name in list(self._hidden):
            sys.modules.setdefault(name, self._hidden.pop(name))
        # Python collects garbage once, and then empties the modules that are left, newest first.
        newest = sys.modules["<teardown>"] = ModuleType("<teardown>")
        vars(newest)["thaw"] = Thaw()
        keep_for_ever(newest)

    def _could_be_noticed(self) -> bool:
        return (
            _thread._count() > 0
            or stream_ids() != self._streams
            or sys.getallocatedblocks() > self._blocks + MAX_NEW_BLOCKS
            or any(is_extension(sys.modules[name]) for name in sys.modules.keys() - self._known)
            or has_finalizers(gc.get_objects())
        )


class Thaw:
    """When Python has freed the program's objects, lets it free those that were frozen.

    Collecting them copies a fork's memory, which must not come on top of the program's own.
    """

    def __del__(self) -> None:
        gc.unfreeze()
        gc.collect()


def stream_ids() -> list[int]:
    """A reference to a stream would keep it from being flushed and closed."""
    return [id(stream) for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)]


def is_extension(module: object) -> bool:
    """The collector does not list all of an extension's objects."""
    return str(object.__getattribute__(module, "__dict__").get("__file__")).endswith(".so")


def has_finalizers(objects: list[object]) -> bool:
    if id(sys.modules["__main__"]) not in map(id, objects):
        # The program has frozen its own objects, so they cannot be looked at.
        return True
    kinds = {
        kind
        for kind in set(map(type, objects))
        if issubclass(kind, (_weakref.ReferenceType, *PROXIES))
        or any("__del__" in vars(base) for base in kind.__mro__)
    }
    return any(is_pending(value) for value in objects if type(value) in kinds)


def is_pending(value: object) -> bool:
    """For an object whose type has a finalizer or a callback: whether that would do anything."""
    kind = type(value)
    if kind in PROXIES:
        return True
    if isinstance(value, _weakref.ReferenceType):
        return getattr(value.__callback__, "__module__", None) not in WEAK_CONTAINERS
    if isinstance(value, GeneratorType):
        return value.gi_frame is not None
    if isinstance(value, _io._IOBase) and kind.__module__ == "_io":
        return not value.closed and kind not in (_io.StringIO, _io.BytesIO)
    return True
