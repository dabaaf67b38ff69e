"""Failed calls, and which of them may be sent again."""

import random
import time

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]

_FIRST_PAUSE = 0.025
_LONGEST_PAUSE = 1.0


class GloveboxError(Exception):
    """The call was refused, or the service failed. A program that fails is not an error."""

    code: grpc.StatusCode
    #: Such as QUEUE_FULL; empty if the failure did not come from a Glovebox service.
    reason: str
    #: The service vouches that none of the code ran.
    never_started: bool
    #: Seconds after which the same call may succeed, if the service said.
    retry_after: float | None

    def __init__(self, error: grpc.RpcError) -> None:
        trailers: dict[str, str | bytes] = dict(tuple(error.trailing_metadata() or ()))  # type: ignore[arg-type]
        self.code, self.reason, self.retry_after = error.code(), "", None
        self.never_started = trailers.get("glovebox-started") == "false"
        details = trailers.get("grpc-status-details-bin")
        status = status_pb2.Status.FromString(details if isinstance(details, bytes) else b"")
        for detail in status.details:
            info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
            if detail.Unpack(info):
                self.reason = info.reason
            elif detail.Unpack(retry):
                self.retry_after = retry.retry_delay.ToTimedelta().total_seconds()
        super().__init__(f"{error.details()} ({self.reason or self.code.name})")


class Retries:
    """The pauses between the tries of one call."""

    def __init__(self, patience: float) -> None:
        self._give_up = time.monotonic() + patience
        self._pause = _FIRST_PAUSE

    def pause_after(self, failure: grpc.RpcError) -> float:
        """How long to wait before the next try. Raises if there must be none."""
        error = GloveboxError(failure)
        may_pass = error.code == grpc.StatusCode.UNAVAILABLE or error.retry_after is not None
        pause = max(self._pause * random.uniform(0.5, 1.5), error.retry_after or 0)
        if not (error.never_started and may_pass and time.monotonic() + pause < self._give_up):
            raise error from failure
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        return pause
