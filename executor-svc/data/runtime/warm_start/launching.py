"""Runs a program's file through the function that `python3 FILE` itself uses."""

import builtins
import os
import sys
from types import MethodType, ModuleType

import teardown
from native import c, keep_for_ever
from preloading import WORK_DIR, Preloaded


def can_run(argv: list[str], preloaded: Preloaded) -> bool:
    """Whether a new interpreter with this command line would be in the state that we are in."""
    if len(argv) < 2 or argv[0] != sys.orig_argv[0] or argv[1].startswith("-"):
        return False
    path = os.path.join(WORK_DIR, argv[1])
    if not os.path.isfile(path):
        return False
    # Python runs an archive as a package.
    is_archive = c.PyImport_GetImporter(path) is not None
    return not is_archive and not preloaded.could_differ_with({WORK_DIR, directory_of(path)})


def prepare(argv: list[str]) -> SystemExit:
    """Sets up the program's `__main__`, and gives an exception that runs it.

    The program must have no frame of ours beneath it, where it would show in stacks and count
    towards the recursion limit. So it runs after our last frame has gone, when the interpreter asks
    the exception for its exit code, through nothing but functions that are written in C.
    """
    path = os.path.join(WORK_DIR, argv[1])
    sys.orig_argv[:], sys.argv[:] = argv, argv[1:]
    sys.path.insert(0, directory_of(path))
    # Its listing is from before the program's files were there.
    sys.path_importer_cache.pop(WORK_DIR, None)
    keep_for_ever(sys.modules["__main__"])
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    vars(main)["__builtins__"] = builtins

    name = os.fsencode(path)
    # It gives -1 after printing a traceback, and does not return after `sys.exit`.
    statuses = map(c.PyRun_SimpleFileExFlags, [c.fopen(name, b"rbe")], [name], [True], [None])
    exit_codes = map(teardown.note_exit_code, map(abs, statuses))

    class Run(SystemExit):
        code = property(MethodType(next, exit_codes))  # type: ignore[assignment]

    return Run()


def directory_of(path: str) -> str:
    return os.path.dirname(os.path.realpath(path))
