"""The sessions of one Inspect run: waiting for room for them, and cleaning up after them."""

import logging
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import anyio
from anyio.lowlevel import RunVar

from .. import _shared
from .._errors import GloveboxError
from ._cancellation import Cancellation
from ._inspect_config import GloveboxConfig
from ._sandbox import ADAPTER_LABEL, Sandbox
from ._template import Template
from ._threads import cancellable, to_completion

T = TypeVar("T")

_log = logging.getLogger(__name__)

_ADAPTER = "inspect"
_NO_ROOM = ("TOO_MANY_SESSIONS", "MEMORY_FULL")
_RETRY_SECONDS = 1
_CLEANUP_COMMAND = "inspect sandbox cleanup glovebox"


class Sessions:
    def __init__(self) -> None:
        self._templates: dict[GloveboxConfig, Template] = {}
        self._open: set[Sandbox] = set()
        self._queue = anyio.Lock()
        self._has_warned = False

    async def prepare(self, config: GloveboxConfig) -> None:
        if config.setup:
            await self._when_there_is_room(self._template(config).prepare, config.wait_seconds)

    async def open(self, config: GloveboxConfig) -> Sandbox:
        sandbox = await self._when_there_is_room(self._template(config).open, config.wait_seconds)
        self._open.add(sandbox)
        return sandbox

    async def close(self, sandbox: Sandbox) -> None:
        self._open.discard(sandbox)
        await to_completion(sandbox.close)

    async def finish(self, cleanup: bool) -> None:
        """Inspect cleans up after its tasks only when all of them have ended."""
        for sandbox in list(self._open):
            if not cleanup:
                await to_completion(sandbox.abandon)
                kept = f"Session {sandbox.session.id} is kept until it has been idle for "
                kept += f"{sandbox.info.idle_seconds:g} s. `{_CLEANUP_COMMAND}` deletes it."
                print(kept, file=sys.stderr)
            await self.close(sandbox)
        while self._templates:
            await to_completion(self._templates.popitem()[1].close)

    def _template(self, config: GloveboxConfig) -> Template:
        network = config.network if config.setup_network is None else config.setup_network
        new = Template(_ADAPTER, config.options(), config.setup, network)
        return self._templates.setdefault(config, new)

    async def _when_there_is_room(self, attempt: Callable[[Cancellation], T], wait: float) -> T:
        # While some samples wait, a new one goes behind them, or they might never get a turn.
        if not self._queue.locked():
            try:
                return await cancellable(attempt)
            except GloveboxError as error:
                self._note_refusal(error, can_wait=wait > 0)
        async with self._queue:
            deadline = time.monotonic() + wait
            while True:
                try:
                    return await cancellable(attempt)
                except GloveboxError as error:
                    self._note_refusal(error, can_wait=time.monotonic() < deadline)
                await anyio.sleep(_RETRY_SECONDS)

    def _note_refusal(self, error: GloveboxError, can_wait: bool) -> None:
        if error.reason not in _NO_ROOM or not can_wait:
            raise error
        if not self._has_warned:
            self._has_warned = True
            advice = f"If a run that was killed left sessions, `{_CLEANUP_COMMAND}` deletes them."
            _log.warning("Samples are waiting for a free session: %s. %s", error, advice)


_current: RunVar[Sessions] = RunVar("glovebox_sessions")


def sessions() -> Sessions:
    """Those of the running event loop."""
    if _current.get(None) is None:
        _current.set(Sessions())
    return _current.get()


def delete_leftovers(session_id: str | None) -> None:
    """Deletes one session, or every session and snapshot that Inspect made for this caller."""
    with _shared.clients.borrow("executor") as client:
        listed = client.list_sessions()
        ours = [it.id for it in listed if it.labels.get(ADAPTER_LABEL) == _ADAPTER]
        if session_id and session_id not in ours:
            raise ValueError(f"Inspect has no session {session_id!r}")
        for session in listed:
            if session.id in ([session_id] if session_id else ours):
                address = session.executor_address
                client.attach_session(session.id, executor_address=address).delete()
                print(f"Deleted session {session.id}")
        for snapshot in [] if session_id else client.list_snapshots():
            if snapshot.labels.get(ADAPTER_LABEL) == _ADAPTER:
                client.delete_snapshot(snapshot)
                print(f"Deleted snapshot {snapshot.id}")
