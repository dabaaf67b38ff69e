"""A live session as the frameworks expect a sandbox to be. Every adapter is built on it."""

import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TypedDict

from .. import _shared
from .._file_errors import FileFailure, FileFailureReason
from .._requests import Files, Limits, check_names
from .._sync import Client
from .._sync_session import Session
from . import _commands
from ._cancellation import Cancellation
from ._commands import Command, CommandResult
from ._lease import Lease

#: The label whose value says which adapter made a session or a snapshot.
ADAPTER_LABEL = "adapter"

_LONGEST_PATH_BYTES = 1024
_READ_SECONDS = 60
_READ_FAILURES: dict[str, FileFailureReason] = {
    "No such file or directory": "not_found",
    "Permission denied": "permission_denied",
    "Is a directory": "is_directory",
    "Not a directory": "not_directory",
}


class SandboxOptions(TypedDict, total=False):
    """The first five are as for `Client.session`."""

    language: str | None
    limits: Limits | None
    network: str
    snapshot: str | None
    idle_seconds: float | None
    #: By default, a client that the environment variables configure.
    client: Client
    #: A live session to work in, instead of a new one. It is not deleted.
    session: Session


class Sandbox:
    """Its session is deleted on `close`, when the object is collected, or when Python exits."""

    def __init__(self, adapter: str, options: SandboxOptions) -> None:
        check_options(options)
        with ExitStack() as resources:
            self.session = options.get("session") or _open(adapter, options, resources)
            self.info = self.session.extend()
            self._lease = Lease(self.session, self.info.idle_seconds, resources.pop_all())
        weakref.finalize(self, self._lease.end)

    def run(self, command: Command, cancellation: Cancellation | None = None) -> CommandResult:
        output_bytes = self.info.limits.output_bytes or 0
        return _commands.run(self.session, command, output_bytes, cancellation or Cancellation())

    def write_files(self, files: Files) -> list[FileFailure]:
        invalid = _invalid(files)
        valid = {path: content for path, content in files.items() if path not in invalid}
        return [*invalid.values(), *self.session.try_write_files(valid)]

    def read_files(self, paths: list[str], max_bytes: int) -> dict[str, bytes | FileFailure]:
        """Reads whatever a command could, which is more than the calls on files serve."""
        invalid = _invalid(paths)
        valid = [path for path in paths if path not in invalid]
        found = self.session.try_read_files(valid, max_bytes=max_bytes) | invalid
        for path, content in found.items():
            if isinstance(content, FileFailure) and content.reason == "outside":
                found[path] = self._read_with_a_command(path, max_bytes)
        return found

    def close(self) -> None:
        self._lease.close()

    def abandon(self) -> None:
        """Leaves the session in place until its idle timeout."""
        self.session.delete_on_close = False
        self.close()

    def _read_with_a_command(self, path: str, max_bytes: int) -> bytes | FileFailure:
        spelled = self.info.home_directory + path[1:] if path.startswith("~/") else path
        # By its full path, because the sandbox's code can add programs to PATH.
        words = ["/usr/bin/head", f"--bytes={max_bytes + 1}", "--", spelled]
        env = {"LC_ALL": "C"}
        result = self.run(Command(words, _READ_SECONDS, env=env, output_bytes=max_bytes + 4096))
        if result.truncated or len(result.stdout_bytes) > max_bytes:
            message = result.notice or f"it is larger than {max_bytes} bytes"
            return FileFailure(path=path, reason="too_large", message=message)
        if result.exit_code == 0:
            return result.stdout_bytes
        cause = result.notice or result.stderr.strip().rpartition(": ")[2]
        return FileFailure(path=path, reason=_READ_FAILURES.get(cause, "other"), message=cause)


def check_options(options: SandboxOptions) -> None:
    check_names(options, SandboxOptions)
    if session := options.get("session"):
        if others := sorted(options.keys() - {"session"}):
            raise TypeError(f"`session` exists already, so it takes no {', '.join(others)}")
        if not session.live:
            raise ValueError("`session` must be live: create it with live=True")


def _invalid(paths: Iterable[str]) -> dict[str, FileFailure]:
    """The paths that would fail a whole call, and with it the agent that made them up."""
    message = f"a path is UTF-8 text of at most {_LONGEST_PATH_BYTES} bytes"
    return {
        path: FileFailure(path=path, reason="invalid_path", message=message)
        for path in paths
        if path.encode(errors="ignore")[:_LONGEST_PATH_BYTES].decode(errors="ignore") != path
    }


def _open(adapter: str, options: SandboxOptions, resources: ExitStack) -> Session:
    client = options.get("client") or resources.enter_context(_shared.clients.borrow("executor"))
    session = client.session(
        options.get("language"),
        live=True,
        snapshot=options.get("snapshot"),
        limits=options.get("limits"),
        idle_seconds=options.get("idle_seconds"),
        network=options.get("network", ""),
        labels={ADAPTER_LABEL: adapter},
    )
    return resources.enter_context(session)
