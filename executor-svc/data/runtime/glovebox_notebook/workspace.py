"""The magics for the session's directory, environment, files and variables."""

import contextlib
import inspect
import os
import re
import runpy
import sys
import types
from pathlib import Path

from .calls import Call


def change_directory(call: Call) -> None:
    options, words = call.options("q")
    target = " ".join(words) or "~"
    earlier = os.environ.get("PWD", "/work")
    with contextlib.suppress(OSError):
        earlier = os.getcwd()
    os.chdir(os.environ.get("OLDPWD", earlier) if target == "-" else os.path.expanduser(target))
    os.environ.update(OLDPWD=earlier, PWD=os.getcwd())
    if "-q" not in options:
        print(os.getcwd())


def environment(call: Call) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", call.expanded(), maxsplit=1)
    if not name:
        return dict(os.environ)
    if value:
        os.environ[name] = value[0]
        print(f"env: {name}={value[0]}")
        return None
    if name not in os.environ:
        raise call.error(f"{name} is not set")
    return os.environ[name]


def write_file(call: Call) -> None:
    options, words = call.options("a", "append")
    if len(words) != 1:
        raise call.error("name one file")
    path = Path(words[0]).expanduser()
    verb = "Writing" if not path.exists() else "Appending to" if options else "Overwriting"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a" if options else "w", encoding="utf-8") as file:
        file.write(call.body if call.body.endswith("\n") else call.body + "\n")
    print(verb, words[0])


def run_file(call: Call) -> None:
    """Runs a script, and keeps its variables. With `-i`, it also sees the session's."""
    words = call.words()
    shared = words[:1] == ["-i"]
    path, *arguments = words[shared:] or ["-"]
    if path.startswith("-") or path.endswith(".ipynb"):
        raise call.error("the usage is %run [-i] FILE.py [ARGUMENT...]")
    path = os.path.expanduser(path)
    if not os.path.exists(path) and os.path.exists(f"{path}.py"):
        path += ".py"
    namespace = call.evaluator.namespace
    argv, sys.argv = sys.argv, [path, *arguments]
    directory = os.path.dirname(os.path.abspath(path))
    sys.path.insert(0, directory)
    try:
        variables = runpy.run_path(path, namespace if shared else None, "__main__")
        namespace.update({name: it for name, it in variables.items() if not name.startswith("__")})
    except SystemExit as stop:
        if stop.code:
            raise
    finally:
        sys.argv = argv
        with contextlib.suppress(ValueError):
            sys.path.remove(directory)


def own_variables(call: Call) -> dict[str, object]:
    variables = call.evaluator.namespace
    return {name: variables[name] for name in sorted(variables) if not name.startswith("_")}


def list_names(call: Call) -> None:
    print(*own_variables(call), sep="\t")


def list_variables(call: Call) -> None:
    for name, value in own_variables(call).items():
        print(f"{name:<20} {type(value).__name__:<15} {' '.join(repr(value).split()):.60}")


def reset(call: Call) -> None:
    call.options("fs")
    for name in [name for name in call.evaluator.namespace if not name.startswith("__")]:
        del call.evaluator.namespace[name]


def delete_variables(call: Call) -> None:
    for name in call.words():
        if name not in call.evaluator.namespace:
            raise call.error(f"there is no variable {name}")
        del call.evaluator.namespace[name]


def describe(call: Call) -> None:
    """`name?`"""
    value = call.value(call.line)
    with contextlib.suppress(TypeError, ValueError):
        print(f"Signature: {call.line}{inspect.signature(value)}")
    if not callable(value) and not isinstance(value, types.ModuleType):
        print(f"Value: {value!r:.200}")
    print(f"Type: {type(value).__name__}\n{inspect.getdoc(value) or 'It has no docstring.'}")


def show_source(call: Call) -> None:
    """`name??`"""
    try:
        print(inspect.getsource(call.value(call.line)), end="")
    except (OSError, TypeError):
        describe(call)
