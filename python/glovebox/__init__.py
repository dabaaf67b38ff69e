"""Run and review code that nobody trusts, on a Glovebox deployment.

    import glovebox
    result = glovebox.run("print(6 * 7)")
    print(result.stdout)

The services and credentials come from GLOVEBOX_EXECUTOR, GLOVEBOX_REVIEWER, GLOVEBOX_CA,
GLOVEBOX_CERT and GLOVEBOX_KEY. The generated stubs are in `glovebox.v1`.
"""

from collections.abc import Iterable
from typing import Unpack

from . import _shared
from ._async import AsyncClient, AsyncSession
from ._async_interaction import AsyncInteraction
from ._batch import BatchOptions, Case, ComparisonOptions, Group, Program, hash_cases
from ._batch_results import BatchEvent, BatchResult, CaseResult, GroupResult, RunSummary
from ._enums import (
    CheckerConvention,
    Comparison,
    Outcome,
    ScoreAggregation,
    TestStatus,
    Verdict,
    VerdictAggregation,
)
from ._errors import GloveboxError
from ._interaction import TerminalSize
from ._requests import Files, Limits, RunOptions
from ._results import Display, Result
from ._suites import TestResult, TestSummary
from ._sync import Client, Session
from ._sync_interaction import Interaction
from ._test_data import Content, TestData
from .v1.review_pb2 import ReviewResponse

__all__ = [
    "AsyncClient",
    "AsyncInteraction",
    "AsyncSession",
    "BatchEvent",
    "BatchOptions",
    "BatchResult",
    "Case",
    "CaseResult",
    "CheckerConvention",
    "Client",
    "Comparison",
    "ComparisonOptions",
    "Content",
    "Display",
    "Files",
    "GloveboxError",
    "Group",
    "GroupResult",
    "Interaction",
    "Limits",
    "Outcome",
    "Program",
    "Result",
    "ReviewResponse",
    "RunOptions",
    "RunSummary",
    "ScoreAggregation",
    "Session",
    "TerminalSize",
    "TestData",
    "TestResult",
    "TestStatus",
    "TestSummary",
    "Verdict",
    "VerdictAggregation",
    "batch",
    "hash_cases",
    "judge",
    "review",
    "run",
]


def run(code: str = "", **options: Unpack[RunOptions]) -> Result:
    """Runs one program, and leaves no connection open. For many in a row, keep a `Client`."""
    with _shared.clients.borrow("executor") as client:
        return client.run(code, **options)


def batch(code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]) -> BatchResult:
    """Calls `Client.batch`, and leaves no connection open."""
    with _shared.clients.borrow("executor") as client:
        return client.batch(code, cases=cases, **options)


def judge(code: str = "", *, cases: Iterable[Case], **options: Unpack[BatchOptions]) -> BatchResult:
    """Calls `Client.judge`, and leaves no connection open."""
    with _shared.clients.borrow("executor") as client:
        return client.judge(code, cases=cases, **options)


def review(files: Files, *, config: str = "") -> ReviewResponse:
    """Reviews files, given as path to content, and leaves no connection open."""
    with _shared.clients.borrow("reviewer") as client:
        return client.review(files, config=config)
