"""Runs a command in a live session, with any timeout or with none.

A run's wall time has a ceiling, which frameworks know nothing of. A command whose timeout is
within it is an ordinary run. Any other is a detached process, whose time is kept here.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from .._enums import Outcome
from .._errors import GloveboxError
from .._processes import SIGKILL, OutputChunk, ProcessInfo
from .._requests import Limits, SessionRunOptions, to_bytes
from .._results import RunSummary, TextOutput, summarize
from .._sync_process import Process
from .._sync_session import Session
from ._cancellation import Cancellation

#: The exit codes that GNU `timeout` gives when time runs out, and when it cannot run a command.
TIMED_OUT, REFUSED = 124, 125

_LEAST_KEPT_BYTES, _MOST_KEPT_BYTES = 4 << 10, 64 << 20
#: As long as an ordinary run may wait for a slot, by default.
_LONGEST_WAIT_FOR_CPU_SECONDS = 360
#: Linux takes no argument of 128 KiB.
_LONGEST_ARGUMENT_BYTES = (128 << 10) - 1


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    #: In seconds.
    timeout: float | None = None
    stdin: str | bytes = b""
    cwd: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    #: For both streams together. Unset or above the ceiling, the session's limit applies.
    output_bytes: int | None = None

    @classmethod
    def shell(cls, script: str, timeout: float | None) -> Self:
        if len(script.encode(errors="replace")) <= _LONGEST_ARGUMENT_BYTES:
            return cls(["/bin/bash", "-c", script], timeout)
        return cls(["/bin/bash", "-c", 'eval "$(cat)"'], timeout, stdin=script)

    def merged(self) -> Self:
        """With stderr sent to stdout, which alone keeps the order between them."""
        return replace(self, words=["/bin/sh", "-c", 'exec "$@" 2>&1', "sh", *self.words])


@dataclass(frozen=True)
class CommandResult(TextOutput):
    stdout_bytes: bytes
    stderr_bytes: bytes
    #: As a shell reports it, so 128 more than the number of a signal that killed it.
    exit_code: int
    #: Why Glovebox could not start the command, or killed it or other processes. Or else empty.
    notice: str = ""
    timed_out: bool = False
    truncated: bool = False

    @property
    def transcript(self) -> str:
        """All that there is to tell a model."""
        return with_notice(self.stdout + self.stderr, self.notice)


def with_notice(output: str, notice: str) -> str:
    if not notice:
        return output
    line_end = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{line_end}glovebox: {notice}\n"


def run(
    session: Session, command: Command, default_output_bytes: int, cancellation: Cancellation
) -> CommandResult:
    """A command that is itself invalid gives a failed result, since a model can correct it."""
    output_bytes = command.output_bytes or default_output_bytes
    is_detached = command.timeout is None
    deadline = time.monotonic() + _LONGEST_WAIT_FOR_CPU_SECONDS
    while True:
        cancellation.check()
        try:
            way = _run_detached if is_detached else _run_attached
            return way(session, replace(command, output_bytes=output_bytes), cancellation)
        except UnicodeEncodeError as error:
            return CommandResult(b"", b"", REFUSED, f"the command is not valid text: {error}")
        except GloveboxError as error:
            if error.reason == "BACKGROUND_CPU_FULL" and time.monotonic() < deadline:
                # Detached processes have no queue, and the client soon stops retrying.
                time.sleep(error.retry_after or 1)
                continue
            if error.reason != "INVALID_ARGUMENT" or not error.never_started:
                raise
            if error.field.endswith("limits.wall_time") and not is_detached:
                is_detached = True
            elif (
                error.field.endswith("limits.output_bytes") and output_bytes != default_output_bytes
            ):
                output_bytes = default_output_bytes
            else:
                return CommandResult(b"", b"", REFUSED, str(error))


def _run_attached(session: Session, command: Command, cancellation: Cancellation) -> CommandResult:
    running = session.interact(**_options(command, command.timeout))
    with running, cancellation.stopping_with(running.close):
        running.write(command.stdin)
        running.close_stdin()
        result = running.result()
    return _ended(result.stdout_bytes, result.stderr_bytes, summarize(result.details))


def _run_detached(session: Session, command: Command, cancellation: Cancellation) -> CommandResult:
    kept = min(max(command.output_bytes or 0, _LEAST_KEPT_BYTES), _MOST_KEPT_BYTES)
    stdin = to_bytes(command.stdin)
    failures: list[GloveboxError] = []
    process = session.start_process(
        keep_stdin_open=bool(stdin), kept_output_bytes=kept, **_options(command, None)
    )
    with cancellation.stopping_with(partial(_kill, process)):
        if stdin:
            # Writing waits for the command to read, and must not hold up the timeout.
            threading.Thread(target=_feed, args=(process, stdin, failures), daemon=True).start()
        result = _follow(process, command.timeout)
    if failures:
        raise failures[0]
    return result


def _feed(process: Process, stdin: bytes, failures: list[GloveboxError]) -> None:
    try:
        process.write(stdin)
        process.close_stdin()
    except GloveboxError as error:
        # A command need not read its input. After any other error, it would wait for ever.
        if error.reason != "STDIN_CLOSED":
            failures.append(error)
            _kill(process)


def _follow(process: Process, timeout: float | None) -> CommandResult:
    output = {"stdout": bytearray(), "stderr": bytearray()}
    has_gaps = False
    with suppress(TimeoutError), closing(process.follow(timeout=timeout)) as events:
        for event in events:
            if isinstance(event, OutputChunk):
                output[event.stream] += event.data
            elif not isinstance(event, ProcessInfo):
                has_gaps = True
            elif event.result is None:
                raise ConnectionError(f"Glovebox lost the command: {event.failure}")
            else:
                result = _ended(bytes(output["stdout"]), bytes(output["stderr"]), event.result)
                notice = result.notice or ("part of the output was dropped" if has_gaps else "")
                return replace(result, notice=notice, truncated=result.truncated or has_gaps)
    process.kill()
    stdout, stderr = map(bytes, output.values())
    return CommandResult(stdout, stderr, TIMED_OUT, f"timed out after {timeout:g} s", True)


def _kill(process: Process) -> None:
    # If the session is gone or out of reach, the error that is being handled says more.
    with suppress(GloveboxError):
        process.signal(SIGKILL)


def _options(command: Command, wall_seconds: float | None) -> SessionRunOptions:
    limits = Limits(wall_seconds=wall_seconds, output_bytes=command.output_bytes)
    return {"command": command.words, "cwd": command.cwd, "env": command.env, "limits": limits}


def _ended(stdout: bytes, stderr: bytes, end: RunSummary) -> CommandResult:
    timed_out = end.outcome in (Outcome.WALL_TIME_LIMIT, Outcome.CPU_TIME_LIMIT)
    exit_code = 128 + (end.signal or SIGKILL) if end.exit_code is None else end.exit_code
    is_its_own_end = end.outcome in (Outcome.EXITED, Outcome.SIGNALED)
    never_began = end.message.startswith("cannot start ")
    has_notice = not is_its_own_end or never_began or end.details.other_processes_killed
    return CommandResult(
        stdout,
        stderr,
        TIMED_OUT if timed_out else exit_code,
        end.message if has_notice else "",
        timed_out,
        truncated=end.outcome == Outcome.OUTPUT_LIMIT,
    )
