"""Reads files and diffs from the folder of clones."""

import hashlib
import os
import subprocess
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

#: The content of each file, by its path.
Files = dict[str, bytes]

# A partial clone would otherwise download the objects that it lacks.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
REGULAR_FILE_MODES = ("100644", "100755")


class SetupError(Exception):
    """Something that the measurement needs is missing or wrong."""


@dataclass(frozen=True)
class Revision:
    """A commit of `owner/name`, or a wheel's file name and its SHA-256."""

    repository: str
    commit: str

    @property
    def is_wheel(self) -> bool:
        return self.repository.endswith(".whl")

    @property
    def parent(self) -> "Revision":
        return Revision(self.repository, f"{self.commit}^")

    @property
    def folder_name(self) -> str:
        return self.repository.replace("/", "+")


class Clones:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def require(self, revisions: Iterable[Revision]) -> None:
        """Fails with everything that is missing, before any time is spent on reviews."""
        if problems := {problem for item in set(revisions) if (problem := self._problem(item))}:
            raise SetupError("\n  ".join([f"{self.folder} lacks:", *sorted(problems)]))

    def _problem(self, revision: Revision) -> str | None:
        path = self.folder / revision.folder_name
        if revision.is_wheel:
            if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == revision.commit:
                return None
            return f"the wheel {revision.repository}, with SHA-256 {revision.commit}"
        if not path.is_dir():
            return f"a clone of {revision.repository}, named {revision.folder_name}"
        try:
            self.git(revision, "cat-file", "-e", f"{revision.commit}^{{tree}}")
        except SetupError:
            return f"commit {revision.commit} of {revision.repository}"
        return None

    def git(self, revision: Revision, *arguments: str, stdin: bytes = b"") -> bytes:
        clone = self.folder / revision.folder_name
        git_dir = clone / ".git" if (clone / ".git").exists() else clone
        done = subprocess.run(
            ["git", f"--git-dir={git_dir}", *arguments],
            input=stdin,
            capture_output=True,
            env=os.environ | OFFLINE,
            check=False,
        )
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()
            raise SetupError(f"git {arguments[0]} failed in {revision.repository}: {reason}")
        return done.stdout

    def read(self, revision: Revision, wanted: Callable[[str], bool]) -> tuple[Files, list[str]]:
        """The wanted regular files, and the paths of those whose content the clone lacks.

        `git archive` would drop what a project marks `export-ignore`, often its tests, and would
        stop at the first large file that a filtered clone lacks.
        """
        if revision.is_wheel:
            with zipfile.ZipFile(self.folder / revision.folder_name) as wheel:
                return {name: wheel.read(name) for name in wheel.namelist() if wanted(name)}, []

        blobs = {}
        for entry in self.git(revision, "ls-tree", "-rz", revision.commit).split(b"\0")[:-1]:
            header, _, path = os.fsdecode(entry).partition("\t")
            mode, _, blob = header.split()
            if mode in REGULAR_FILE_MODES and wanted(path):
                blobs[path] = blob

        request = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        output = self.git(revision, "cat-file", "--batch", stdin=request)
        files, absent, position = {}, [], 0
        for path in blobs:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if size == b"missing":
                absent.append(path)
                position = start
            else:
                files[path] = output[start : start + int(size)]
                position = start + int(size) + 1
        return files, absent

    def changed_files(self, revision: Revision) -> dict[str, str | None]:
        """Each file that the commit edits, renames or deletes, and its path afterwards."""
        commits = (revision.parent.commit, revision.commit)
        output = self.git(revision, "diff-tree", "-r", "-z", "-M", "--name-status", *commits)
        fields = map(os.fsdecode, output.split(b"\0")[:-1])
        changed: dict[str, str | None] = {}
        for status in fields:
            path = next(fields)
            if status.startswith("R"):
                changed[path] = next(fields)
            elif status != "A":
                changed[path] = None if status == "D" else path
        return changed

    def diff(self, revision: Revision, old_path: str, new_path: str) -> str:
        """What the commit does to one file, without lines of context."""
        commits = (revision.parent.commit, revision.commit)
        paths = [f":(literal){path}" for path in (old_path, new_path)]
        options = ("-r", "-M", "-U0", "--text")
        output = self.git(revision, "diff-tree", *options, *commits, "--", *paths)
        return output.decode(errors="replace")
