"""What `mypy --strict` makes of programs that use the installed package."""

import re
import subprocess
import sys
import typing
from pathlib import Path

import glovebox
from glovebox.v1 import executor_pb2

USES = Path(__file__).with_name("typed_uses.py")


def test_mypy_accepts_each_good_use_and_rejects_each_bad_one(tmp_path):
    # An expression of type Any is an error too, so no good use depends on one.
    options = ["--strict", "--disallow-any-expr", "--config-file=", f"--cache-dir={tmp_path}"]
    mypy = [sys.executable, "-m", "mypy", *options, USES]
    report = subprocess.run(mypy, capture_output=True, text=True, check=False)
    found = re.findall(r"^.*:(\d+): error: .*\[([a-z-]+)\]$", report.stdout, re.MULTILINE)
    lines = enumerate(USES.read_text().splitlines(), 1)
    marked = [(str(n), line.split("# error: ")[1]) for n, line in lines if "# error: " in line]
    assert found == marked, report.stdout + report.stderr


def test_the_literal_types_have_every_value_of_the_contract():
    for literal, enum, prefix in [
        (glovebox.OutcomeName, executor_pb2.Outcome, "OUTCOME_"),
        (glovebox.FileKind, executor_pb2.FileKind, "FILE_KIND_"),
        (glovebox.FileFailureReason, executor_pb2.FileError, "FILE_ERROR_"),
    ]:
        _unspecified, *names = enum.keys()
        wanted = {"unknown", *(name.removeprefix(prefix).lower() for name in names)}
        assert {it for it in typing.get_args(literal) if type(it) is str} == wanted
    members = [it for it in typing.get_args(glovebox.OutcomeName) if type(it) is not str]
    assert [*members, glovebox.Outcome.UNKNOWN] == list(glovebox.Outcome)
