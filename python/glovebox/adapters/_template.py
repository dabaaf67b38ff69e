"""Runs a setup script once, and starts any number of sandboxes from the files that it left."""

import threading
from contextlib import closing, suppress

from .. import _shared
from .._errors import GloveboxError
from .._sessions import Snapshot
from ._cancellation import Cancellation
from ._commands import Command
from ._sandbox import ADAPTER_LABEL, Sandbox, SandboxOptions


class Template:
    def __init__(self, adapter: str, options: SandboxOptions, script: str, network: str) -> None:
        self._adapter, self._options = adapter, options
        self._script, self._network = script, network
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None

    def open(self, cancellation: Cancellation) -> Sandbox:
        if not self._script:
            return Sandbox(self._adapter, self._options)
        snapshot = self.prepare(cancellation)
        try:
            return self._start_from(snapshot)
        except GloveboxError as error:
            if error.reason != "SNAPSHOT_NOT_FOUND":
                raise
        # An evaluation can outlast the snapshot's lifetime.
        return self._start_from(self.prepare(cancellation, expired=snapshot))

    def prepare(self, cancellation: Cancellation, expired: Snapshot | None = None) -> Snapshot:
        with self._lock:
            if self._snapshot is None or self._snapshot is expired:
                self._snapshot = self._set_up(cancellation)
            return self._snapshot

    def close(self) -> None:
        if self._snapshot:
            # It expires if it cannot be deleted.
            with suppress(GloveboxError), _shared.clients.borrow("executor") as client:
                client.delete_snapshot(self._snapshot)

    def _start_from(self, snapshot: Snapshot) -> Sandbox:
        return Sandbox(self._adapter, {**self._options, "snapshot": snapshot.id})

    def _set_up(self, cancellation: Cancellation) -> Snapshot:
        with closing(
            Sandbox(self._adapter, {**self._options, "network": self._network})
        ) as sandbox:
            script = Command.shell(f"set -e; {self._script}", timeout=None)
            result = sandbox.run(script.merged(), cancellation)
            if result.exit_code != 0 or result.truncated:
                ending = f"the setup script ended with code {result.exit_code}"
                raise RuntimeError(f"{ending}:\n{result.transcript}")
            return sandbox.session.snapshot(labels={ADAPTER_LABEL: self._adapter})
