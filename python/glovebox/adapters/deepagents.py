"""A sandbox backend for deepagents."""

from functools import partial
from typing import Self, Unpack

from .._file_errors import FileFailure, FileFailureReason
from .._sync_session import Session
from ._commands import Command, CommandResult
from ._extras import needs_extra
from ._sandbox import Sandbox, SandboxOptions

with needs_extra("deepagents"):
    from deepagents.backends import CompositeBackend
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileOperationError,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox

    from ._threads import cancellable

__all__ = ["GloveboxSandbox"]

_LARGEST_DOWNLOAD_BYTES = 2 << 30
_ERRORS: dict[FileFailureReason, FileOperationError] = {
    "not_found": "file_not_found",
    "permission_denied": "permission_denied",
    "outside": "permission_denied",
    "is_directory": "is_directory",
    "not_directory": "invalid_path",
    "invalid_path": "invalid_path",
}


class GloveboxSandbox(BaseSandbox):
    """A live session, whose image must have Python. Leaving its `with` block deletes it.

    `timeout` is the seconds that a command gets if the model names none. 0 means no limit.
    """

    def __init__(self, *, timeout: float = 120, **options: Unpack[SandboxOptions]) -> None:
        self._timeout = timeout
        self._sandbox = Sandbox("deepagents", options)

    @property
    def id(self) -> str:
        return self.session.id

    @property
    def session(self) -> Session:
        return self._sandbox.session

    def backend(self) -> CompositeBackend:
        """What to give `create_deep_agent`.

        With a bare sandbox, deepagents saves large results and old messages under `/`, which is
        read-only. This has it save them in the session.
        """
        return CompositeBackend(self, routes={}, artifacts_root="/tmp/deepagents")

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return _response(self._sandbox.run(self._command(command, timeout)))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        run = partial(self._sandbox.run, self._command(command, timeout))
        return _response(await cancellable(run))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        absolute = {path: content for path, content in files if path.startswith("/")}
        errors = {it.path: _error(it) for it in self._sandbox.write_files(absolute)}
        return [
            FileUploadResponse(path, errors.get(path) if path in absolute else "invalid_path")
            for path, _ in files
        ]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        absolute = [path for path in paths if path.startswith("/")]
        found = self._sandbox.read_files(absolute, _LARGEST_DOWNLOAD_BYTES)
        return [_downloaded(path, found.get(path)) for path in paths]

    def close(self) -> None:
        self._sandbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _command(self, script: str, timeout: int | None) -> Command:
        seconds = self._timeout if timeout is None else timeout
        return Command.shell(script, seconds or None).merged()


def _response(result: CommandResult) -> ExecuteResponse:
    return ExecuteResponse(result.transcript, result.exit_code, result.truncated)


def _downloaded(path: str, content: bytes | FileFailure | None) -> FileDownloadResponse:
    if isinstance(content, bytes):
        return FileDownloadResponse(path, content)
    return FileDownloadResponse(path, error=_error(content) if content else "invalid_path")


def _error(failure: FileFailure) -> str:
    return _ERRORS.get(failure.reason, failure.message)
