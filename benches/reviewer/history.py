"""`glovebox review --history` on the first commits of a clone, beside git and git-secrets."""

import argparse
import bisect
import json
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from processes import Run, Word, run

LEAKED_FILE = "benchmark-settings.env"
EVERY_BLOB = (
    "git rev-list --objects --no-object-names --filter=object:type=blob HEAD | git cat-file --batch"
)


def git(directory: Path, *arguments: Word) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=directory, text=True).strip()


def copy_start(clone: Path, commits: int, copy: Path) -> str:
    """Copies history up to the first commit of the main line that has so many behind it."""
    line = git(clone, "rev-list", "--first-parent", "--reverse", "HEAD").split()
    index = bisect.bisect_left(
        line, commits, key=lambda it: int(git(clone, "rev-list", "--count", it))
    )
    if index == len(line):
        sys.exit(f"{clone} has fewer than {commits} commits.")
    git(copy, "init", "--quiet", "--initial-branch=main")
    git(copy, "fetch", "--quiet", "--no-tags", clone, line[index])
    git(copy, "reset", "--quiet", "--hard", "FETCH_HEAD")
    return line[index]


def leak(copy: Path) -> str:
    """Adds a token and removes it again. Returns the commit that added it."""
    (copy / LEAKED_FILE).write_text(f"TOKEN=glpat-{secrets.token_urlsafe(15)}\n")
    git(copy, "add", LEAKED_FILE)
    git(copy, "commit", "--quiet", "--message=Add")
    git(copy, "rm", "--quiet", LEAKED_FILE)
    git(copy, "commit", "--quiet", "--message=Remove")
    return git(copy, "rev-parse", "HEAD^")


def check(review: Run, commit: str) -> None:
    report = json.loads(review.output)
    found = [it for it in report["findings"] if it["onlyInHistory"]]
    if commit not in (it["commit"] for it in found):
        sys.exit("The token that was removed was not found.")
    if unsearched := [it for it in report["summary"]["failures"] if "could not" in it]:
        sys.exit(f"The review is incomplete: {unsearched}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not shutil.which("git-secrets"):
        sys.exit("Install git-secrets, which is one of the peers.")
    review: list[Word] = [arguments.binaries.resolve() / "glovebox", "review", "--format=json"]
    commands: dict[str, list[Word]] = {
        "`glovebox review --history`": [*review, "--history"],
        "`glovebox review`": review,
        "`git secrets --scan-history`": ["git", "secrets", "--scan-history"],
        "`git log -p`": ["sh", "-c", "git log -p -U0 --full-history --all >/dev/null"],
        "`git cat-file` of each blob": ["sh", "-c", f"{EVERY_BLOB} >/dev/null"],
    }
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        last = copy_start(arguments.clone.resolve(), arguments.commits, copy)
        commit = leak(copy)
        git(copy, "secrets", "--register-aws")
        git(copy, "config", "--unset-all", "secrets.providers")
        sizes = [int(it) for it in run(blob_sizes(), copy).output.split()]
        count = git(copy, "rev-list", "--count", "HEAD")
        print(f"{count} commits up to {last[:8]}; {len(sizes)} blobs, {sum(sizes) >> 20} MiB.\n")
        for _ in range(arguments.rounds):
            for label, command in commands.items():
                result = run(command, copy)
                seconds[label].append(result.wall)
                if "--history" in command:
                    check(result, commit)

    medians = {label: statistics.median(walls) for label, walls in seconds.items()}
    ours = next(iter(medians.values()))
    print("| Command | Wall | `--history` takes |\n|---|---|---|")
    for label, wall in medians.items():
        print(f"| {label} | {wall:.1f} s | {ours / wall:.2f} times that |")


def blob_sizes() -> list[Word]:
    return ["sh", "-c", f"{EVERY_BLOB}-check='%(objecttype) %(objectsize)' | sed -n 's/^blob//p'"]


if __name__ == "__main__":
    main()
