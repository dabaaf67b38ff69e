"""Run and review code that nobody trusts, on a Glovebox deployment.

    import glovebox
    result = glovebox.run("print(6 * 7)")
    print(result.stdout)

The services and credentials come from GLOVEBOX_EXECUTOR, GLOVEBOX_REVIEWER, GLOVEBOX_CA,
GLOVEBOX_CERT and GLOVEBOX_KEY. The generated stubs are in `glovebox.v1`.
"""

from typing import Unpack

from . import _shared
from ._async import AsyncClient, AsyncSession
from ._errors import GloveboxError
from ._requests import Files, Limits, RunOptions
from ._results import Display, Result
from ._sync import Client, Session
from .v1.review_pb2 import ReviewResponse

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Display",
    "Files",
    "GloveboxError",
    "Limits",
    "Result",
    "ReviewResponse",
    "RunOptions",
    "Session",
    "review",
    "run",
]


def run(code: str = "", **options: Unpack[RunOptions]) -> Result:
    """Runs one program, and leaves no connection open. For many in a row, keep a `Client`."""
    with _shared.clients.borrow("executor") as client:
        return client.run(code, **options)


def review(files: Files, *, config: str = "") -> ReviewResponse:
    """Reviews files, given as path to content, and leaves no connection open."""
    with _shared.clients.borrow("reviewer") as client:
        return client.review(files, config=config)
