"""Runs pytest, and reports each test on file descriptor 4. Arguments go to pytest.

docs/languages.md describes the report.
"""

import os
import sys
from json import JSONEncoder

import pytest

DESCRIPTOR = 4
# One more than the executor keeps, so that it can tell when a text was cut.
MAX_TEXT = (16 << 10) + 1

Report = pytest.TestReport | pytest.CollectReport


class Reporter:
    def __init__(self) -> None:
        # Both are taken now, since a test may put mocks in their modules.
        self.file = os.fdopen(DESCRIPTOR, "w", encoding="utf-8", errors="replace")
        self.encode = JSONEncoder(ensure_ascii=False).encode
        os.set_inheritable(DESCRIPTOR, False)
        self.phases: dict[str, list[pytest.TestReport]] = {}
        self.finished = 0

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self.send("start", collector.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            self.send("stop", report.nodeid)
            return
        self.send_result(report.nodeid, "error" if report.failed else "skipped", [report], 0)
        if report.failed:
            self.send("incomplete", message=f"{report.nodeid} could not be collected")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.send("start", nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.phases.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        phases = self.phases.pop(nodeid, [])
        calls = [phase for phase in phases if phase.when == "call"]
        if failures := [phase for phase in phases if phase.failed]:
            status, causes = "failed" if failures[0].when == "call" else "error", failures
        elif any(call.passed for call in calls):
            status, causes = "passed", []
        else:
            status, causes = "skipped", [phase for phase in phases if phase.skipped]
        self.send_result(nodeid, status, [*causes], sum(phase.duration for phase in phases))
        self.finished += 1

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.finished < session.testscollected:
            progress = f"{self.finished} of {session.testscollected}"
            self.send("incomplete", message=f"pytest stopped after {progress} tests")

    def send_result(self, nodeid: str, status: str, causes: list[Report], seconds: float) -> None:
        details = [cause.longreprtext for cause in causes if cause.failed]
        if details:
            details += [f"{title}:\n{text}" for title, text in causes[-1].sections]
        self.send(
            "result",
            nodeid,
            status=status,
            seconds=seconds,
            message=brief(causes[0]) if causes else "",
            details="\n\n".join(details),
        )

    def send(self, event: str, nodeid: str = "", **members: str | float) -> None:
        suite, _, name = nodeid.partition("::")
        line = {"event": event, "suite": suite, "name": name, **members}
        cut = {key: it[:MAX_TEXT] if isinstance(it, str) else it for key, it in line.items()}
        self.file.write(self.encode(cut) + "\n")
        self.file.flush()


def brief(report: Report) -> str:
    """Why a test did not pass."""
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)
    lines = report.longreprtext.splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "".join((errors or lines)[-1:])


def main() -> int:
    # The tests must not find this script's neighbours.
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    reporter = Reporter()
    code = pytest.main(["--continue-on-collection-errors", *sys.argv[1:]], plugins=[reporter])
    codes = pytest.ExitCode
    if code in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED):
        reporter.send("end")
    return code


if __name__ == "__main__":
    sys.exit(main())
