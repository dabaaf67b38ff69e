"""Lists the public names and parameters of the Python package in a directory, one fact a line."""

import importlib
import inspect
import subprocess
import sys
import tempfile
import typing
from collections.abc import Callable, Iterator
from enum import Enum
from inspect import Parameter
from pathlib import Path

SPECIAL = {"__init__", "__enter__", "__exit__", "__aenter__", "__aexit__"}


def facts(name: str, thing: object) -> Iterator[str]:
    yield name
    if inspect.isfunction(thing):
        yield from parameters(name, thing)
    elif inspect.isclass(thing) and "_pb2" not in thing.__module__:
        if issubclass(thing, Exception):
            yield f"{name} is an exception"
        for member in sorted({*dir(thing), *typing.get_type_hints(thing)}):
            value = getattr(thing, member, None)
            is_public = not member.startswith("_") and not hasattr(Exception, member)
            if typing.is_typeddict(thing) and member not in thing.__annotations__:
                continue
            # An enum's `__init__` is Python's own, and no program calls it.
            if issubclass(thing, Enum) and member in SPECIAL:
                continue
            if is_public or (member in SPECIAL and inspect.isfunction(value)):
                yield from facts(f"{name}.{member}", getattr(value, "__func__", value))


def parameters(name: str, function: Callable[..., object]) -> Iterator[str]:
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    yield f"{name} is {'async' if is_async else 'not async'}"
    listed = inspect.signature(function).parameters.values()
    needed = []
    for position, it in enumerate((it for it in listed if it.name not in ("self", "cls")), 1):
        if it.kind == Parameter.VAR_KEYWORD:
            (options,) = typing.get_args(typing.get_type_hints(function)[it.name])
            yield from (f"{name} takes {key}=" for key in options.__annotations__)
        elif it.kind == Parameter.VAR_POSITIONAL:
            yield f"{name} takes any number of arguments"
        else:
            if it.kind != Parameter.KEYWORD_ONLY:
                yield f"{name} takes {it.name} as argument {position}"
            if it.kind != Parameter.POSITIONAL_ONLY:
                yield f"{name} takes {it.name}="
            if it.default is Parameter.empty:
                needed.append(it.name)
    yield f"{name} needs only ({', '.join(needed)})"


with tempfile.TemporaryDirectory() as site:
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", site, *offline]
    subprocess.run([*install, Path(sys.argv[1]).resolve()], check=True)
    sys.path.insert(0, site)
    package = importlib.import_module("glovebox")
    for public in package.__all__:
        print(*facts(public, getattr(package, public)), sep="\n")
