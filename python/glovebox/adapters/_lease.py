"""Keeps a session alive for as long as this process needs it, and no longer."""

import atexit
import logging
import os
import threading
from contextlib import ExitStack

from .._errors import GloveboxError
from .._sync_session import Session

_log = logging.getLogger(__name__)

#: An executor that does not answer must not keep the process from exiting.
_LONGEST_CLOSE_SECONDS = 30


class Lease:
    """A thread that extends the session, since a model may think for longer than its idle timeout.

    The thread closes `resources` when the lease ends. If the process is killed first, nothing
    extends the session, and it expires.
    """

    def __init__(self, session: Session, idle_seconds: float, resources: ExitStack) -> None:
        self._ended, self._pid = threading.Event(), os.getpid()
        self._thread = threading.Thread(
            target=self._hold, args=(session, idle_seconds, resources), name="glovebox", daemon=True
        )
        self._thread.start()
        atexit.register(self.close)

    def end(self) -> None:
        """Makes no call and does not wait, so the garbage collector may call it in any thread."""
        self._ended.set()

    def close(self) -> None:
        if os.getpid() == self._pid:
            self.end()
            self._thread.join(_LONGEST_CLOSE_SECONDS)

    def _hold(self, session: Session, idle_seconds: float, resources: ExitStack) -> None:
        try:
            with resources:
                while not self._ended.wait(idle_seconds / 4):
                    if not _extend(session):
                        self._ended.wait()
        except GloveboxError as error:
            _log.warning("session %s was not deleted, and will expire: %s", session.id, error)
        finally:
            atexit.unregister(self.close)


def _extend(session: Session) -> bool:
    """Returns whether it is worth trying again."""
    try:
        session.extend()
    except GloveboxError as error:
        _log.warning("session %s could not be kept alive: %s", session.id, error)
        return error.reason not in ("SESSION_NOT_FOUND", "RPC_DENIED")
    return True
