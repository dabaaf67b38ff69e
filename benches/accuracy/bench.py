"""Exports trees to disk and reviews them."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import selection
from clones import Clones, Files, Revision, SetupError
from reports import Report, parse_report
from selection import Selection

TIMEOUT_SECONDS = 900
#: Part of a kept export's name, so that new rules for selecting files make new exports.
SELECTION_RULES = Path(selection.__file__).read_text(encoding="utf-8")


class Bench:
    def __init__(
        self,
        glovebox: Path,
        clones: Clones,
        scratch: Path,
        exports: Path | None,
        details: Path | None,
        unlabelled: Path | None,
    ) -> None:
        self.clones = clones
        #: Where the high and critical findings that have no label are written.
        self.unlabelled = unlabelled
        #: How many reviews gave no report.
        self.failures = 0
        self._glovebox = glovebox.absolute()
        #: The example program that counts unknown constructs. Cargo builds it beside `glovebox`.
        self._counter = self._glovebox.parent / "examples" / "syntax"
        self._scratch = scratch
        self._exports = exports
        self._details = details
        for folder in filter(None, (scratch, exports)):
            require_outside_projects(folder)

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)

    def review_revision(
        self, revision: Revision, chosen: Selection, name: str | None, count_unknown: bool = False
    ) -> Report:
        """Reviews the chosen files. Without a `name`, nothing of the review is kept or shown."""
        with self.temporary_folder() as temporary:
            store = self._exports if self._exports and name else temporary
            tree, absent = self._export(revision, chosen, store)
            report = self._review(tree, name, temporary / "cache")
            if count_unknown and self._counter.is_file():
                report.unknown = self._count_unknown(tree)
        report.failed.update(absent)
        return report

    def review_files(
        self, files: Files, name: str, *, folder: Path | None = None, one_core: bool = False
    ) -> Report:
        """Reviews that are given the same `folder` share their root and the analyser's cache."""
        with self.temporary_folder() as temporary:
            tree = (folder or temporary) / "tree"
            write_tree(tree, files)
            return self._review(tree, name, tree.with_name("cache"), one_core=one_core)

    def _export(self, revision: Revision, chosen: Selection, store: Path) -> tuple[Path, list[str]]:
        key = hashlib.sha256(f"{revision}{chosen}{SELECTION_RULES}".encode()).hexdigest()[:8]
        side = "-parent" if revision.commit.endswith("^") else ""
        tree = store / f"{revision.folder_name}-{revision.commit[:8]}{side}-{key}"
        # Written last, so that an interrupted export is made again.
        record = store / f"{tree.name}.absent.json"
        if not (tree.is_dir() and record.is_file()):
            files, absent = self.clones.read(revision, chosen.includes)
            if not files:
                raise SetupError(f"{revision.repository} has no files in {chosen.paths}")
            write_tree(tree, files)
            record.write_text(json.dumps(absent))
        return tree, json.loads(record.read_text())

    def _review(self, tree: Path, name: str | None, cache: Path, one_core: bool = False) -> Report:
        if name and sys.stderr.isatty():
            print(name, file=sys.stderr)
        # An export holds only tracked files, which a review of a clone reads even if ignored.
        command = [str(self._glovebox), "review", ".", "--no-ignore", "--format", "json"]
        if one_core:
            command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
        # These variables could send the files to a remote reviewer, or change its limits.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GLOVEBOX_")}
        cache.mkdir(exist_ok=True)
        try:
            done = subprocess.run(
                command,
                cwd=tree,
                env=environment | {"XDG_CACHE_HOME": str(cache)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return self._failure(name, f"no report in {TIMEOUT_SECONDS} s")
        # Status 1 is a failed gate, which is no error here.
        if done.returncode not in (0, 1):
            reason = done.stderr.decode(errors="replace").strip()
            return self._failure(name, f"status {done.returncode}: {reason}")
        if name and self._details:
            kept = self._details / f"{name}.json"
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(done.stdout)
        try:
            return parse_report(done.stdout)
        except (ValueError, KeyError, TypeError) as error:
            return self._failure(name, f"unreadable report: {error!r}")

    def _count_unknown(self, tree: Path) -> dict[str, dict[str, int]] | None:
        """None if the counter fails: it has none of the reviewer's limits on a file."""
        try:
            output = subprocess.check_output(
                [self._counter, tree], stderr=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS
            )
        except subprocess.SubprocessError:
            print("the unknown constructs of an application were not counted", file=sys.stderr)
            return None
        return dict(json.loads(output))

    def _failure(self, name: str | None, reason: str) -> Report:
        self.failures += 1
        print(f"{name}: {reason}" if name else "a held-out review failed", file=sys.stderr)
        return Report(error=reason)


def require_outside_projects(folder: Path) -> None:
    """The reviewer would take an enclosing project's root and settings for an export's own."""
    for parent in (folder.resolve(), *folder.resolve().parents):
        if (parent / ".git").exists() or (parent / "glovebox.toml").exists():
            raise SetupError(f"trees cannot be exported to {folder}, inside the project {parent}")


def write_tree(tree: Path, files: Files) -> None:
    if tree.exists():
        shutil.rmtree(tree)
    for path, content in files.items():
        if path.startswith("/") or {"..", ".git"} & set(PurePosixPath(path.lower()).parts):
            raise SetupError(f"a tree holds the unsafe path {path!r}")
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content)
