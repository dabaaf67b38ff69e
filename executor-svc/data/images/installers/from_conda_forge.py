"""Installs packages of conda-forge in /opt/conda, and puts their programs on the path.

Usage: from_conda_forge.py REQUIREMENT... [--without=NAME...]
"""

import asyncio
import importlib
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

# It is installed only while an image is built, so its types cannot be checked.
rattler: Any = importlib.import_module("rattler")

PREFIX = Path("/opt/conda")
#: The arguments so far. An image that is built on this one adds to them.
EARLIER_ARGUMENTS = Path("/opt/glovebox/conda-arguments.json")
PROGRAMS = Path("/usr/local/bin")
WITHOUT = "--without="


def name_of(requirement: str) -> str:
    return str(rattler.MatchSpec(requirement).name.normalized)


def needed(records: list[Any], wanted: set[str], left_out: set[str]) -> list[Any]:
    """The records of `wanted` and of what they depend on, other than through `left_out`."""
    by_name = {record.name.normalized: record for record in records}
    found: set[str] = set()
    waiting = wanted
    while waiting := (waiting & by_name.keys()) - found:
        found |= waiting
        waiting = {name_of(it) for name in waiting for it in by_name[name].depends} - left_out
    return [by_name[name] for name in sorted(found)]


def write_launcher(program: Path) -> None:
    """A link would not do: some packages find their files through CONDA_PREFIX."""
    launcher = PROGRAMS / program.name
    launcher.unlink(missing_ok=True)
    launcher.write_text(f'#!/bin/sh\nCONDA_PREFIX={PREFIX} exec {shlex.quote(str(program))} "$@"\n')
    launcher.chmod(0o755)


def expose_programs(wanted: set[str]) -> None:
    """A dependency's programs stay off the path, where they would hide Debian's."""
    for path in (PREFIX / "conda-meta").glob("*.json"):
        package = json.loads(path.read_text())
        if package["name"] not in wanted:
            continue
        for file in map(Path, package["files"]):
            if file.parent == Path("bin") and os.access(PREFIX / file, os.X_OK):
                write_launcher(PREFIX / file)


async def main() -> None:
    earlier = json.loads(EARLIER_ARGUMENTS.read_text()) if EARLIER_ARGUMENTS.exists() else []
    arguments: list[str] = earlier + sys.argv[1:]
    left_out = {it.removeprefix(WITHOUT) for it in arguments if it.startswith(WITHOUT)}
    requirements = [it for it in arguments if not it.startswith(WITHOUT)]
    wanted = set(map(name_of, requirements))
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], requirements, virtual_packages=machine)
    await rattler.install(
        needed(records, wanted, left_out), PREFIX, execute_link_scripts=True, show_progress=False
    )
    expose_programs(wanted)
    EARLIER_ARGUMENTS.write_text(json.dumps(arguments))


asyncio.run(main())
