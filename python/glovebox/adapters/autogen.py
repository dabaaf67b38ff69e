"""A code executor for AutoGen."""

import asyncio
import hashlib
import re
from functools import partial
from typing import Self, Unpack

from .._sync_session import Session
from ._cancellation import Cancellation
from ._commands import REFUSED, Command, CommandResult
from ._extras import needs_extra
from ._sandbox import Sandbox, SandboxOptions, check_options

with needs_extra("autogen"):
    from autogen_core import CancellationToken, Component
    from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult

    from ._config import SandboxConfig
    from ._threads import cancellable, in_thread, to_completion

__all__ = ["GloveboxCodeExecutor", "GloveboxCodeExecutorConfig"]

_INTERPRETERS = {
    **dict.fromkeys(["python", "python3", "py"], "python3"),
    **dict.fromkeys(["bash", "sh", "shell"], "bash"),
    **dict.fromkeys(["javascript", "js"], "node"),
}
#: The first line with which a model asks AutoGen's executors to save a block.
_FILENAME = re.compile(r"(?:#|//) filename:(.+)")


class GloveboxCodeExecutorConfig(SandboxConfig, frozen=True):
    timeout: float = 60


class GloveboxCodeExecutor(CodeExecutor, Component[GloveboxCodeExecutorConfig]):
    """Runs each code block as a program in a Glovebox session, which keeps their files.

    `timeout` is the seconds that a block gets. 0 means no limit.
    """

    component_config_schema = GloveboxCodeExecutorConfig

    def __init__(self, *, timeout: float = 60, **options: Unpack[SandboxOptions]) -> None:
        check_options(options)
        self._timeout, self._options = timeout, options
        self._sandbox: Sandbox | None = None
        self._lock = asyncio.Lock()

    @property
    def session(self) -> Session:
        """For putting files in and taking them out. Its calls block."""
        if self._sandbox is None:
            raise RuntimeError("the executor is not started")
        return self._sandbox.session

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        """Stops at the first block that fails. Cancelling kills it, and raises `CancelledError`."""
        task = asyncio.create_task(self._execute(code_blocks))
        cancellation_token.link_future(task)
        return await task

    async def start(self) -> None:
        await self._started()

    async def stop(self) -> None:
        async with self._lock:
            sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            await to_completion(sandbox.close)

    async def restart(self) -> None:
        """Replaces the session with a new one, so its files are lost."""
        await self.stop()
        await self.start()

    async def _started(self) -> Sandbox:
        # Nothing starts the executor of an agent that was loaded from a configuration.
        async with self._lock:
            if self._sandbox is None:
                self._sandbox = await in_thread(partial(Sandbox, "autogen", self._options))
            return self._sandbox

    async def _execute(self, blocks: list[CodeBlock]) -> CodeResult:
        sandbox, total = await self._started(), CodeResult(exit_code=0, output="")
        for block in blocks:
            result = await cancellable(partial(self._run, sandbox, block))
            total = CodeResult(result.exit_code, total.output + result.transcript)
            if result.exit_code != 0:
                break
        return total

    def _run(self, sandbox: Sandbox, block: CodeBlock, cancellation: Cancellation) -> CommandResult:
        interpreter = _INTERPRETERS.get(block.language.lower())
        if interpreter is None:
            known = ", ".join(_INTERPRETERS)
            return _refused(f"cannot run a block of {block.language!r}; the languages are {known}")
        code = block.code.encode(errors="backslashreplace")
        named = _FILENAME.match(block.code)
        path = named[1].strip() if named else f"/tmp/block-{hashlib.sha256(code).hexdigest()[:16]}"
        for failure in sandbox.write_files({path: code}):
            return _refused(f"cannot save the block as {path!r}: {failure.message}")
        command = Command([interpreter, "--", path], self._timeout or None)
        return sandbox.run(command.merged(), cancellation)

    def _to_config(self) -> GloveboxCodeExecutorConfig:
        if unsaved := sorted(self._options.keys() & {"client", "session"}):
            raise ValueError(f"an executor with its own {unsaved[0]} cannot be saved")
        return GloveboxCodeExecutorConfig.model_validate(
            {**self._options, "timeout": self._timeout}
        )

    @classmethod
    def _from_config(cls, config: GloveboxCodeExecutorConfig) -> Self:
        return cls(timeout=config.timeout, **config.options())


def _refused(notice: str) -> CommandResult:
    return CommandResult(b"", b"", REFUSED, notice)
