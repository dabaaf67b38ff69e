"""The peak memory of all the processes of one cold review, with default settings."""

import argparse
import json
import os
import tempfile
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from processes import empty_cache, make_certificates, run, serve, statuses

SECONDS_BETWEEN_SAMPLES = 0.05


class Sampler(threading.Thread):
    """Watches every process that this one starts, and their children."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self.together = 0
        self.peaks: dict[str, int] = {}
        self.names: dict[str, str] = {}

    def run(self) -> None:
        while not self.done.wait(SECONDS_BETWEEN_SAMPLES):
            children = defaultdict(list)
            for status in statuses():
                children[status["PPid"]].append(status)
            own = children[str(os.getpid())]
            family = own + [it for parent in own for it in children[parent["Pid"]]]
            alive = [it for it in family if "VmRSS" in it]
            self.together = max(self.together, sum(mebibytes(it["VmRSS"]) for it in alive))
            for status in alive:
                self.peaks[status["Pid"]] = mebibytes(status["VmHWM"])
                self.names[status["Pid"]] = status["Name"]


def mebibytes(field: str) -> int:
    return int(field.split()[0]) >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--server", action="store_true", help="use glovebox-review over mTLS")
    arguments = parser.parse_args()
    binaries, sampler = arguments.binaries.resolve(), Sampler()
    with ExitStack() as stack:
        if arguments.server:
            pki = Path(stack.enter_context(tempfile.TemporaryDirectory()), "pki")
            make_certificates(binaries, pki)
            server = stack.enter_context(serve(binaries, pki, os.sched_getaffinity(0)))
            variables = server.client_variables
        else:
            variables = stack.enter_context(empty_cache())
        sampler.start()
        review = run(
            [binaries / "glovebox", "review", "--format=json"], arguments.folder, variables
        )
        sampler.done.set()
        sampler.join()

    report = json.loads(review.output)
    coverage = Counter(it["coverage"].removeprefix("COVERAGE_").lower() for it in report["files"])
    print("Files:", ", ".join(f"{count} {kind}" for kind, count in coverage.most_common()))
    for failure in report["summary"]["failures"]:
        print("Failure:", failure)
    print(f"Wall time: {review.wall:.1f} s")
    for pid, peak in sampler.peaks.items():
        print(f"Peak of {sampler.names[pid]}: {peak} MiB")
    print(f"Sum of the peaks: {sum(sampler.peaks.values())} MiB")
    print(f"Most at one time: {sampler.together} MiB")


if __name__ == "__main__":
    main()
