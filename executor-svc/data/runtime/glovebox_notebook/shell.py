"""The magics that start other programs."""

import contextlib
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import tempfile
from typing import IO

from .calls import Call
from .replies import flush_output

SHELL = shutil.which("bash") or "/bin/sh"
# `%pip install numpy>=2` names a version, and not a file to write to.
VERSION_BOUND = re.compile(r"""(?<!\S)[A-Za-z][\w.\[\],-]*[<>]=?\d[^\s'"]*""")


class Lines(list[str]):
    """What `x = !command` gives. The short names are those that IPython has."""

    @property
    def s(self) -> str:
        return " ".join(self)

    @property
    def n(self) -> str:
        return "\n".join(self)

    @property
    def l(self) -> list[str]:  # noqa: E743
        return list(self)

    def grep(self, pattern: str, prune: bool = False) -> "Lines":
        return Lines(it for it in self if bool(re.search(pattern, it, re.IGNORECASE)) != prune)

    def fields(self, *indexes: int) -> list[str] | list[list[str]]:
        rows = [line.split() for line in self]
        if not indexes:
            return rows
        picked = ([row[it] for it in indexes if -len(row) <= it < len(row)] for row in rows)
        return Lines(" ".join(row) for row in picked if row)


def system(call: Call, program: str = "") -> None:
    """As in a notebook, a command that fails does not stop the snippet."""
    command = f"{program} {call.expanded()}".lstrip()
    call.evaluator.namespace["_exit_code"] = run([SHELL, "-c", command])


def output_of(call: Call) -> Lines:
    with tempfile.TemporaryFile() as output:
        command = call.body if call.is_cell else call.expanded()
        exit_code = wait_for([SHELL, "-c", command], stdout=output, stderr=output)
        call.evaluator.namespace["_exit_code"] = exit_code
        return Lines(read_back(output).splitlines())


def pip(call: Call) -> None:
    arguments = VERSION_BOUND.sub(lambda match: shlex.quote(match[0]), call.expanded())
    if exit_code := run([SHELL, "-c", f"{shlex.quote(sys.executable)} -m pip {arguments}"]):
        raise call.error(f"pip exited with code {exit_code}")


def script(call: Call, program: str = "") -> None:
    """Gives the cell's body to a program as its input."""
    words = call.words()
    may_fail = "--no-raise-error" in words
    command = [word for word in (program, *words) if word not in ("", "--no-raise-error")]
    if unknown := {"--bg", "--out", "--err", "--proc"}.intersection(command):
        raise call.error(f"option {min(unknown)} is not supported")
    if not command:
        raise call.error("name a program")
    with tempfile.TemporaryFile() as body:
        body.write(call.body.encode())
        body.seek(0)
        exit_code = run(command, stdin=body)
    if exit_code and not may_fail:
        raise subprocess.CalledProcessError(exit_code, shlex.join(command))


def run(command: list[str], **streams: IO[bytes]) -> int:
    """The program writes to the run's own output, unless Python's has been redirected."""
    with contextlib.ExitStack() as stack:
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if is_redirected(stream):
                file = streams[name] = stack.enter_context(tempfile.TemporaryFile())
                stack.callback(copy_back, file, stream)
        return wait_for(command, **streams)


def wait_for(command: list[str], **streams: IO[bytes]) -> int:
    flush_output()
    # Only a live session has pip's scripts on its path from the start.
    scripts, path = f"{site.getuserbase()}/bin", os.environ.get("PATH", os.defpath)
    env = None if scripts in path.split(":") else {**os.environ, "PATH": f"{scripts}:{path}"}
    stdin, stdout, stderr = map(streams.get, ("stdin", "stdout", "stderr"))
    return subprocess.call(command, env=env, stdin=stdin, stdout=stdout, stderr=stderr)


def is_redirected(stream: IO[str]) -> bool:
    try:
        return stream.fileno() not in (1, 2)
    except (AttributeError, OSError, ValueError):
        return True


def copy_back(file: IO[bytes], stream: IO[str]) -> None:
    stream.write(read_back(file))


def read_back(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
