"""Calls the blocking sandbox from async code.

The adapters use the blocking client, because it is tied to no event loop and works under Trio.
"""

from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

from ._cancellation import Cancellation

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Cancelling the task leaves `work` to end by itself."""
    # With the default limiter, long commands would use up the threads that all libraries share.
    own = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=own)


async def to_completion(work: Callable[[], T]) -> T:
    """For cleaning up, which must finish even in a task that is cancelled."""
    with anyio.CancelScope(shield=True):
        result = await in_thread(work)
    return result


async def cancellable(work: Callable[[Cancellation], T]) -> T:
    """Cancelling the task kills the command that `work` is running."""
    cancellation = Cancellation()
    try:
        return await in_thread(lambda: work(cancellation))
    except anyio.get_cancelled_exc_class():
        await to_completion(cancellation.cancel)
        raise
