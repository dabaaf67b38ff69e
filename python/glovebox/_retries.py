"""Which failed calls are retried, and for how long.

A client that starts a thousand runs at once fills the queue itself, and must wait far longer than
its retry timeout. So when the service is full, the timeout counts only the time in which none of
the client's other calls made progress.
"""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import grpc

from ._errors import GloveboxError

_FIRST_PAUSE = 0.025
_LONGEST_PAUSE = 1.0
#: However many calls are refused, the client retries about one of them in this interval.
_RETRY_SPACING = 0.01
#: Refusals that come at once when there is no room.
_NO_ROOM = ("QUEUE_FULL", "CONCURRENCY_LIMITED", "RATE_LIMITED")

#: A call is sent, and so probably in the queue; or running, with its caller waiting for the next
#: event; or pausing after a refusal.
Stage = Literal["sent", "running", "pausing"]


class Progress:
    """Tracks whether a full service is still serving one client's calls."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # For each stage, when the calls that are in it entered it.
        self._calls: dict[Stage, list[float]] = defaultdict(list)
        self._served_at = float("-inf")
        # Whether the service queued a call and then refused it, and has served no call since.
        self._stalled = False

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        """Counts a call as being in `stage`. An answer from the service counts as progress."""
        since = time.monotonic()
        with self._lock:
            self._calls[stage].append(since)
        try:
            yield
            if stage != "pausing":
                self._served_at, self._stalled = time.monotonic(), False
        finally:
            with self._lock:
                self._calls[stage].remove(since)

    def refused(self, reason: str, sent: float) -> float:
        """Records the refusal of a call that was sent at `sent`.

        If the service was full, returns when it last made progress on this client's calls.
        """
        if reason not in _NO_ROOM:
            with self._lock:
                # A call that was sent earlier and has not timed out must have left the queue.
                self._stalled |= not any(at < sent for at in self._calls["sent"])
            if reason != "QUEUE_TIMEOUT":
                return float("-inf")
        if self._calls["running"] or (self._calls["sent"] and not self._stalled):
            return time.monotonic()
        return self._served_at

    def shortest_pause(self) -> float:
        """The pause that keeps a crowd of refused calls from flooding the service."""
        return _RETRY_SPACING * len(self._calls["pausing"])


class Retries:
    """The pauses between the tries of one call."""

    def __init__(self, timeout: float, progress: Progress) -> None:
        self._timeout, self._progress = timeout, progress
        self._sent, self._first_refusal = time.monotonic(), float("inf")
        self._pause = _FIRST_PAUSE

    @contextmanager
    def pause_after(self, failure: grpc.RpcError) -> Iterator[float]:
        """Yields the seconds to sleep before a retry. Raises if the call must not be retried."""
        error = GloveboxError(failure)
        is_temporary = error.code == grpc.StatusCode.UNAVAILABLE or error.retry_after is not None
        if not (error.never_started and is_temporary):
            raise error from failure
        # The timeout starts at the first refusal, so earlier time in the queue does not count.
        self._first_refusal = min(self._first_refusal, time.monotonic())
        since = max(self._first_refusal, self._progress.refused(error.reason, self._sent))
        left = since + self._timeout - time.monotonic()
        pause = max(self._pause, self._progress.shortest_pause()) * random.uniform(0.5, 1.5)
        pause = max(min(pause, left / 2), error.retry_after or 0, _FIRST_PAUSE / 2)
        if pause >= left:
            raise error from failure
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        with self._progress.stage("pausing"):
            yield pause
        self._sent = time.monotonic()
