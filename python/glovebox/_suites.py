"""What a run with a `test_framework` reports."""

from dataclasses import dataclass
from typing import Self

from ._enums import TestStatus, decode
from .v1 import executor_pb2


@dataclass(frozen=True, kw_only=True)
class TestResult:
    """One test of a suite. `message` and `details` may reveal the test's code."""

    __test__ = False  # Or pytest would collect it from a module that imports it.

    #: Its file in pytest and Jest, its class in JUnit, and its package in Go.
    suite: str
    #: Empty for an error of `suite` itself, such as a failed import.
    name: str
    status: TestStatus
    seconds: float
    #: Why the test did not pass, in brief.
    message: str
    #: The framework's full account, such as a stack trace.
    details: str
    #: Whether the run ended during this test.
    unfinished: bool
    #: Whether one of the texts was cut to its limit.
    truncated: bool

    @classmethod
    def from_message(cls, message: executor_pb2.TestResult) -> Self:
        """Converts the `test_result` of an event that `stream` yields."""
        return cls(
            suite=message.suite,
            name=message.name,
            status=decode(TestStatus, message.status),
            seconds=message.duration.ToNanoseconds() / 1e9,
            message=message.message,
            details=message.details,
            unfinished=message.unfinished,
            truncated=message.truncated,
        )

    @property
    def passed(self) -> bool:
        return self.status is TestStatus.PASSED


@dataclass(frozen=True, kw_only=True)
class TestSummary:
    """How many of a suite's reported tests have each status."""

    __test__ = False

    passed: int
    failed: int
    errors: int
    skipped: int
    #: Whether the suite has tests, and the framework reported all of them and ended normally.
    complete: bool
    #: Why the report is not complete.
    message: str

    @classmethod
    def from_message(cls, message: executor_pb2.TestSummary) -> Self:
        return cls(
            passed=message.passed,
            failed=message.failed,
            errors=message.errors,
            skipped=message.skipped,
            complete=message.complete,
            message=message.message,
        )
