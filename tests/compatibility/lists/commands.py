"""Lists what the binaries in a directory accept, one fact a line, as their `-h` tells it."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

BINARIES = ["glovebox", "glovebox-executor", "glovebox-review", "glovebox-bridge", "glovebox-http"]
OPTION = re.compile(r"(?:(-\w), )?(--[\w-]+)(?:\.\.\.)?([ =]\[?<)?")


def facts(directory: Path, words: list[str]) -> Iterator[str]:
    command = " ".join(words)
    yield command
    text = subprocess.check_output([directory / words[0], *words[1:], "-h"], text=True, env={})
    for heading, body in re.findall(r"^(\S.*):\n((?: .*\n|\n(?= ))+)", text, re.MULTILINE):
        # An entry's description may go on in lines that are indented further.
        entries = [entry.strip() for entry in re.split(r"\n(?= {2,6}\S)", body)]
        for position, entry in enumerate(entries, 1):
            if heading == "Commands":
                if (name := entry.split()[0]) != "help":
                    yield from facts(directory, [*words, name])
            elif option := OPTION.match(entry):
                short, long, value = option.groups()
                yield f"{command} {long} takes {'a' if value else 'no'} value"
                if short:
                    yield f"{command} {long} is also {short}"
                yield from notes(f"{command} {long}", entry)
            else:
                yield f"{command} argument {position}"
                yield from notes(f"{command} argument {position}", entry)


def notes(subject: str, entry: str) -> Iterator[str]:
    for kind, values in re.findall(r"\[(alias(?:es)?|possible values): ([^]]+)]", entry):
        verb = "may be" if kind == "possible values" else "is also"
        yield from (f"{subject} {verb} {value}" for value in values.split(", "))
    yield from (f"{subject} reads {name}" for name in re.findall(r"\[env: (\w+)", entry))
    # A default of several words is a description, which may be reworded.
    yield from (f"{subject} is by default {it}" for it in re.findall(r"\[default: (\S+)]", entry))


for binary in BINARIES:
    print(*facts(Path(sys.argv[1]), [binary]), sep="\n")
