"""The reviewer beside Bandit and tree-sitter. `run` sets those up and starts this."""

import argparse
import json
import math
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from processes import Run, empty_cache, make_certificates, pinned, run, serve

COLD_RUNS_PER_ROUND = 5
CHANGES_PER_ROUND = 5
SMALL_RUNS_PER_ROUND = 5
COPIES = 10
PEAK_MEBIBYTES = 700
LONG_FILE = "db/models/sql/query.py"

# The change gives a function in another file its first caller with a request's data.
CHANGED_FILE = "django/views/static.py"
SINK_FILE = "django/utils/benchmark_sink.py"
SINK = "import os\n\n\ndef archive(name):\n    os.system('tar cf backup.tar ' + name)\n"
CALLER = """

def backup_{number}(request):
    from django.utils.benchmark_sink import archive

    archive(request.GET["name"])
"""


@dataclass
class Row:
    what: str
    measure: str
    against: str
    peer: str
    #: A bound on how many times faster it is, or if `at_most`, on how many times the time.
    target: float | None
    at_most: bool = False


ROWS = [
    Row("Django, cold, CPU", "cpu", "Bandit", "bandit", 7),
    Row("The same", "cpu", "tree-sitter parsing alone", "parse", 3, at_most=True),
    Row("Django, cold, two cores, wall", "cold", "one core", "one core", 1.7),
    Row("One changed file, warm server, wall", "warm", "the cold review", "cold", 15),
    Row("No changed file, warm server, wall", "same", "the cold review", "cold", None),
    Row("One changed file, CLI with its disk cache, wall", "disk", "an empty cache", "empty", 5),
    Row("CLI with an empty cache, wall", "empty", "--no-cache", "uncached", None, at_most=True),
    Row("One 100-line file, CLI from cold, wall", "small", "Bandit", "bandit small", 5),
    Row("Ten times the code, wall", "large", "once", "cold", 12, at_most=True),
    Row("One file ten times as long, CPU", "long", "once", "short", 12, at_most=True),
    Row("Django with its JavaScript and translations, CPU", "whole", "Bandit", "bandit", None),
]


class Benchmark:
    def __init__(self, binaries: Path, django: Path, scratch: Path) -> None:
        self.binaries, self.scratch = binaries, scratch
        self.cores = sorted(os.sched_getaffinity(0))[:2]
        if len(self.cores) < 2:
            sys.exit("The benchmark needs two cores.")
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.peak_bytes = 0
        self.pki = scratch / "pki"
        make_certificates(binaries, self.pki)

        shutil.copytree(django, scratch / "whole/django")
        for file in django.rglob("*.py"):
            copy = scratch / "once/django" / file.relative_to(django)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (scratch / "once" / SINK_FILE).write_text(SINK)
        for number in range(COPIES):
            shutil.copytree(scratch / "once", scratch / f"large/copy{number}")
        for name, copies in [("short", 1), ("long", COPIES)]:
            (scratch / name).mkdir()
            (scratch / name / "file.py").write_bytes((django / LONG_FILE).read_bytes() * copies)
        (scratch / "small").mkdir()
        hundred_lines = (it for it in sorted(django.rglob("*.py")) if count_lines(it) == 100)
        shutil.copyfile(next(hundred_lines), scratch / "small/file.py")

    def round(self) -> None:
        """Measures everything once or a few times, so that a drift affects all alike."""
        self.bandit()
        for _ in range(COLD_RUNS_PER_ROUND):
            self.parse()
            cold = self.cold("once", self.cores)
            self.seconds["cold"].append(cold.wall)
            self.seconds["cpu"].append(cold.cpu)
            self.seconds["one core"].append(self.cold("once", self.cores[:1]).wall)
        for project in ("whole", "short", "long"):
            self.seconds[project].append(self.cold(project, self.cores).cpu)
        self.warm()
        self.disk()
        self.small()
        large = self.cold("large", self.cores)
        self.seconds["large"].append(large.wall)
        self.peak_bytes = max(self.peak_bytes, large.peak_bytes)

    def bandit(self) -> None:
        project = self.scratch / "once"
        bandit = run(["bandit", "--quiet", "--format=json", "--recursive", "."], project)
        if not json.loads(bandit.output)["results"]:
            raise RuntimeError("Bandit found nothing in Django")
        self.seconds["bandit"].append(bandit.cpu)

    def parse(self) -> None:
        script = Path(__file__).resolve().with_name("parse.py")
        parse = run([sys.executable, script, "."], self.scratch / "once")
        self.seconds["parse"].append(float(parse.output))

    def cold(self, project: str, cores: list[int]) -> Run:
        """The first review of a new server, with the costs of client, service and workers."""
        with serve(self.binaries, self.pki, cores) as server:
            client = self.review(project, cores, server.client_variables)
            client.peak_bytes += server.peak_bytes()
        client.cpu += server.cpu
        return client

    def warm(self) -> None:
        with serve(self.binaries, self.pki, self.cores) as server:

            def review() -> Run:
                return self.review("once", self.cores, server.client_variables)

            self.changes("warm", review, lambda: self.seconds["same"].append(review().wall))

    def disk(self) -> None:
        for _ in range(COLD_RUNS_PER_ROUND):
            self.seconds["uncached"].append(self.review("once", self.cores, {}).wall)
            with empty_cache() as cache:
                self.seconds["empty"].append(self.review("once", self.cores, cache).wall)
        with empty_cache() as cache:
            self.changes("disk", lambda: self.review("once", self.cores, cache), lambda: None)

    def changes(self, measure: str, review: Callable[[], Run], then: Callable[[], None]) -> None:
        """Reviews once to fill the cache, and then after each of several changes to one file."""
        file = self.scratch / "once" / CHANGED_FILE
        original = file.read_text()
        if has_flow_across_files(review()):
            raise RuntimeError("the flow was reported before the change")
        for number in range(CHANGES_PER_ROUND):
            file.write_text(original + CALLER.format(number=number))
            changed = review()
            if not has_flow_across_files(changed):
                raise RuntimeError("the flow that the change adds was not reported")
            self.seconds[measure].append(changed.wall)
            then()
        file.write_text(original)

    def small(self) -> None:
        project = self.scratch / "small"
        for _ in range(SMALL_RUNS_PER_ROUND):
            with empty_cache() as cache:
                ours = run([self.binaries / "glovebox", "review", "file.py"], project, cache)
            self.seconds["small"].append(ours.wall)
            self.seconds["bandit small"].append(run(["bandit", "--quiet", "file.py"], project).wall)

    def review(self, project: str, cores: list[int], variables: Mapping[str, str]) -> Run:
        command = pinned(cores, [self.binaries / "glovebox", "review", "--format=json"])
        review = run(command, self.scratch / project, variables)
        files = json.loads(review.output)["files"]
        if failed := [it for it in files if it["coverage"] == "COVERAGE_FAILED"]:
            raise RuntimeError(f"files were not analysed: {failed[:3]}")
        return review

    def report(self) -> None:
        print("| Reviewer | Median | p99 | Against | Median | Ratio | Target | Met |")
        print("|---|---|---|---|---|---|---|---|")
        for row in ROWS:
            times = sorted(self.seconds[row.measure])
            ours, theirs = statistics.median(times), statistics.median(self.seconds[row.peer])
            p99 = times[math.ceil(0.99 * len(times)) - 1]
            ratio = ours / theirs if row.at_most else theirs / ours
            unit = "times the time" if row.at_most else "times faster"
            target = met = ""
            if row.target is not None:
                target = f"{'at most' if row.at_most else 'at least'} {row.target:g}"
                met = yes_or_no(ratio <= row.target if row.at_most else ratio >= row.target)
            cells = [row.what, span(ours), span(p99), row.against, span(theirs)]
            print("|", " | ".join([*cells, f"{ratio:.2f} {unit}", target, met]), "|")
        peak = self.peak_bytes >> 20
        target, met = f"under {PEAK_MEBIBYTES} MiB", yes_or_no(peak < PEAK_MEBIBYTES)
        print(f"| Ten times the code, peak memory | | {peak} MiB | | | | {target} | {met} |")


def has_flow_across_files(review: Run) -> bool:
    return any(
        finding["location"]["path"] == SINK_FILE
        and any(step["location"]["path"] == CHANGED_FILE for step in finding["trace"])
        for finding in json.loads(review.output)["findings"]
    )


def count_lines(file: Path) -> int:
    return file.read_bytes().count(b"\n")


def span(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def yes_or_no(holds: bool) -> str:
    return "yes" if holds else "**no**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("django", type=Path)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 101), metavar="N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.binaries, arguments.django, Path(scratch))
        for number in range(1, arguments.rounds + 1):
            print(f"Round {number} of {arguments.rounds}", file=sys.stderr)
            benchmark.round()
        benchmark.report()


if __name__ == "__main__":
    main()
