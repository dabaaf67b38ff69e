"""Runs a program's file through the function that `python3 FILE` itself uses."""

import builtins
import os
import sys
from types import MethodType, ModuleType

import teardown
from native import c, keep_for_ever
from preloading import WORK_DIR, Preloaded

#: The record that ends a zip archive, and how far from the end of the file it can be.
ARCHIVE_END = b"PK\5\6"
ARCHIVE_END_BYTES = 1 << 17

_files: list[int] = []
_names: list[bytes] = []
# It gives -1 after printing a traceback, and does not return after `sys.exit`.
_statuses = map(c.PyRun_SimpleFileExFlags, _files, _names, [True], [None])
_exit_codes = map(teardown.note_exit_code, map(abs, _statuses))


class Run(SystemExit):
    """Raising it runs the program.

    The program must have no frame of ours beneath it, where it would show in stacks and count
    towards the recursion limit. So it runs after our last frame has gone, when the interpreter asks
    this exception for its exit code, through nothing but functions that are written in C.
    """

    code = property(MethodType(next, _exit_codes))


def can_run(argv: list[str], preloaded: Preloaded) -> bool:
    """Whether a new interpreter with this command line would be in the state that we are in."""
    if len(argv) < 2 or argv[0] != sys.orig_argv[0] or argv[1].startswith("-"):
        return False
    path = os.path.join(WORK_DIR, argv[1])
    return is_plain_file(path) and not preloaded.could_differ_with({WORK_DIR, directory_of(path)})


def prepare(argv: list[str]) -> None:
    """Sets up the program's `__main__`, and opens its file for `Run`."""
    path = os.path.join(WORK_DIR, argv[1])
    sys.orig_argv[:], sys.argv[:] = argv, argv[1:]
    sys.path.insert(0, directory_of(path))
    sys.path_importer_cache[path] = None
    # Its listing is from before the program's files were there.
    sys.path_importer_cache.pop(WORK_DIR, None)
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    vars(main)["__builtins__"] = builtins
    _names.append(os.fsencode(path))
    _files.append(c.fopen(_names[0], b"rbe"))


def is_plain_file(path: str) -> bool:
    """Python runs a directory or an archive as a package."""
    try:
        file = os.open(path, os.O_RDONLY)
        start = max(0, os.lseek(file, 0, os.SEEK_END) - ARCHIVE_END_BYTES)
        tail = os.pread(file, ARCHIVE_END_BYTES, start)
        os.close(file)
    except OSError:
        return False
    return ARCHIVE_END not in tail


def directory_of(path: str) -> str:
    """A request's files are never links, so there are none to resolve."""
    return os.path.dirname(os.path.normpath(path))


keep_for_ever(sys.modules["__main__"])
