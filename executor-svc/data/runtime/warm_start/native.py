"""The functions of the C library and of the interpreter that Python does not wrap."""

import ctypes

#: Its calls keep the interpreter's lock. The program's own `ctypes.pythonapi` stays as it was.
c = ctypes.PyDLL(None)

c.fopen.restype = ctypes.c_void_p
c.PyRun_SimpleFileExFlags.argtypes = [
    ctypes.c_void_p,
    ctypes.c_char_p,
    ctypes.c_int,
    ctypes.c_void_p,
]
c.Py_IncRef.argtypes = [ctypes.py_object]
c.Py_IncRef.restype = None
c.exit.restype = None


def keep_for_ever(value: object) -> None:
    c.Py_IncRef(value)


def signal_at_exit(number: int) -> None:
    """Has the process signal itself once the interpreter has shut down."""
    c["__cxa_atexit"](c["raise"], ctypes.c_void_p(number), None)
