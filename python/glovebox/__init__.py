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
from ._async import AsyncClient
from ._async_interaction import AsyncInteraction
from ._async_ports import AsyncPortConnection, AsyncPortForward
from ._async_process import AsyncProcess
from ._async_session import AsyncSession
from ._batch import BatchOptions, Case, ComparisonOptions, Group, Program, hash_cases
from ._batch_results import BatchEvent, BatchResult, CaseResult, GroupResult
from ._enums import (
    CheckerConvention,
    Comparison,
    Outcome,
    OutcomeName,
    ScoreAggregation,
    TestStatus,
    Verdict,
    VerdictAggregation,
)
from ._errors import GloveboxError
from ._file_errors import FileError, FileFailure, FileFailureReason
from ._files import FileInfo, FileKind
from ._interaction import TerminalSize
from ._processes import DroppedOutput, OutputChunk, ProcessEvent, ProcessInfo, ProcessOutput
from ._requests import Files, Limits, RunOptions, SessionRunOptions
from ._results import Display, Result, RunSummary
from ._sessions import SessionInfo, Snapshot
from ._suites import TestResult, TestSummary
from ._sync import Client
from ._sync_interaction import Interaction
from ._sync_ports import PortConnection, PortForward
from ._sync_process import Process
from ._sync_session import Session
from ._test_data import Content, TestData
from .v1.review_pb2 import ReviewResponse

__all__ = [
    "AsyncClient",
    "AsyncInteraction",
    "AsyncPortConnection",
    "AsyncPortForward",
    "AsyncProcess",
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
    "DroppedOutput",
    "FileError",
    "FileFailure",
    "FileFailureReason",
    "FileInfo",
    "FileKind",
    "Files",
    "GloveboxError",
    "Group",
    "GroupResult",
    "Interaction",
    "Limits",
    "Outcome",
    "OutcomeName",
    "OutputChunk",
    "PortConnection",
    "PortForward",
    "Process",
    "ProcessEvent",
    "ProcessInfo",
    "ProcessOutput",
    "Program",
    "Result",
    "ReviewResponse",
    "RunOptions",
    "RunSummary",
    "ScoreAggregation",
    "Session",
    "SessionInfo",
    "SessionRunOptions",
    "Snapshot",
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
