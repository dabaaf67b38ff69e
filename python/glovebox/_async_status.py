"""Keeps the status that the service gave to an asyncio call whose requests are streamed.

If the service ends a call while a request is being sent, grpc.aio reports the failed send as the
call's status. A refusal would then lose its reason, and could not be retried. grpc.aio runs the
call's callbacks for each of the two statuses, in either order, so a callback can keep the real one.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import TypeVar, cast

import grpc

T = TypeVar("T")

_FAILED_SEND = grpc.StatusCode.INTERNAL, "Internal error from Core"
#: The real status is due at once, because the call has ended. This only rules out a hang.
_LONGEST_WAIT = 30


class ServiceStatus:
    def __init__(self, call: grpc.aio.Call) -> None:
        self._status: grpc.aio.AioRpcError | None = None
        self._known = asyncio.Event()
        call.add_done_callback(lambda _: self._keep(call))

    async def instead_of(self, error: grpc.RpcError) -> grpc.RpcError:
        """The error to raise for a call that grpc.aio failed with `error`. Its code may be OK."""
        if (error.code(), error.details()) != _FAILED_SEND:
            return error
        with suppress(TimeoutError):
            await asyncio.wait_for(self._known.wait(), _LONGEST_WAIT)
        return self._status or error

    def _keep(self, call: grpc.aio.Call) -> None:
        # Not in a task, which might run only after the status has been replaced.
        code, details = _at_once(call.code()), _at_once(call.details())
        if (code, details) != _FAILED_SEND:
            trailers = _at_once(call.trailing_metadata())
            self._status = grpc.aio.AioRpcError(code, grpc.aio.Metadata(), trailers, details)
            self._known.set()


def _at_once(getter: Coroutine[object, None, T]) -> T:
    """The value of a coroutine that has nothing to wait for."""
    try:
        getter.send(None)
    except StopIteration as finished:
        return cast(T, finished.value)
    raise RuntimeError("the status of a finished call is not ready")
