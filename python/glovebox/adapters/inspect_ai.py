"""The sandbox `glovebox` for Inspect AI, which loads this module through an entry point."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, overload

import grpc

from .._errors import GloveboxError
from .._file_errors import FileFailure
from .._sync_session import Session
from ._commands import Command, CommandResult, with_notice
from ._extras import needs_extra
from ._sandbox import Sandbox

with needs_extra("inspect"):
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        sandboxenv,
    )

    from ._inspect_config import GloveboxConfig, resolve
    from ._inspect_sessions import delete_leftovers, sessions
    from ._threads import cancellable, in_thread

__all__ = ["GloveboxConfig", "GloveboxSandboxEnvironment"]

#: The default of the executor's `sessions.per_caller`.
_SESSIONS_PER_CALLER = 16
_USERS = (None, "nobody", "65534")
_CANNOT_EXECUTE = 126


@sandboxenv(name="glovebox")
class GloveboxSandboxEnvironment(SandboxEnvironment):
    """One sample's live session."""

    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__()
        self._glovebox = sandbox

    @property
    def session(self) -> Session:
        """For what Inspect has no method for, such as snapshots and ports. Its calls block."""
        return self._glovebox.session

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _check_user(user)
        if any("\0" in word for word in cmd):
            # Inspect knows this error by its words, and shows it to the model.
            raise ValueError("embedded null byte")
        # Inspect's limit is for each of the two streams.
        output_bytes = 2 * SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE + 1
        command = Command(cmd, timeout, input or b"", cwd or "", env or {}, output_bytes)
        with _reporting_unavailability():
            result = await cancellable(partial(self._glovebox.run, command))
        _raise_for_ending(result, cmd)
        stderr = with_notice(result.stderr, result.notice)
        return ExecResult(result.exit_code == 0, result.exit_code, result.stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        _check_user(user)
        with _reporting_unavailability():
            failures = await in_thread(partial(self._glovebox.write_files, {file: contents}))
        if failures:
            raise failures[0].error()

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        _check_user(user)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with _reporting_unavailability():
            content = (await in_thread(partial(self._glovebox.read_files, [file], limit)))[file]
        if not isinstance(content, FileFailure):
            return content.decode() if text else content
        if content.reason == "too_large":
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        raise content.error()

    @classmethod
    def default_concurrency(cls) -> int:
        return _SESSIONS_PER_CALLER

    @classmethod
    def config_files(cls) -> list[str]:
        return ["glovebox-sandbox.toml"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> GloveboxConfig:
        return GloveboxConfig.model_validate(config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await sessions().prepare(resolve(config))

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        return {"default": cls(await sessions().open(resolve(config)))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await sessions().close(environment.as_type(cls)._glovebox)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        await sessions().finish(cleanup)

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        await in_thread(partial(delete_leftovers, id))


def _check_user(user: str | None) -> None:
    if user not in _USERS:
        raise SandboxUserUnsupportedError(f"Glovebox runs everything as nobody, not as {user!r}")


def _raise_for_ending(result: CommandResult, cmd: list[str]) -> None:
    limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
    if result.timed_out:
        output = result.stdout + result.stderr
        raise SandboxTimeoutError(result.notice, output[:limit], reason="command")
    if max(len(result.stdout_bytes), len(result.stderr_bytes)) > limit:
        size = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
        raise OutputLimitExceededError(size, result.transcript[:limit])
    if result.truncated:
        size = f"{len(result.stdout_bytes) + len(result.stderr_bytes)} bytes"
        raise OutputLimitExceededError(size, result.transcript)
    if result.exit_code == _CANNOT_EXECUTE and "Permission denied" in result.notice:
        raise PermissionError(errno.EACCES, "Permission denied", cmd[0])


@contextmanager
def _reporting_unavailability() -> Iterator[None]:
    try:
        yield
    except GloveboxError as error:
        if error.code in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.UNAVAILABLE):
            raise SandboxUnavailableError(str(error)) from error
        raise
