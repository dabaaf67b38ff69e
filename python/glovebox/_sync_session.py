"""A session, for the blocking client."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Self, TypeVar, Unpack

import grpc

from . import _files, _ports, _processes, _sessions
from ._calls import Call
from ._errors import GloveboxError
from ._file_errors import FileFailure, checked
from ._files import FileInfo
from ._interaction import TerminalSize
from ._processes import ProcessInfo
from ._requests import Files, SessionRunOptions
from ._results import Result
from ._sessions import BaseSession, SessionInfo, Snapshot
from ._sync_interaction import Interaction
from ._sync_ports import PortConnection, PortForward
from ._sync_process import Process
from ._sync_transport import Events, Transport
from .v1.executor_pb2_grpc import ExecutorServiceStub

T = TypeVar("T")


class Session(BaseSession[Transport]):
    """A sandbox that keeps its state between runs. Threads may use a live one at once.

    Closing it, or leaving its `with` block, deletes it if `delete_on_close` is set. A path is
    absolute, or relative to /work, or begins with `~`. A method on one file raises `FileError`, and
    one whose name begins with `try_` serves all the paths that it can and returns the failures.
    """

    @cached_property
    def _owner(self) -> ExecutorServiceStub:
        return self._client.executor(self.executor_address)

    def run(self, code: str = "", **options: Unpack[SessionRunOptions]) -> Result:
        with closing(self.stream(code, **options)) as events:
            return Result.gather(events)

    def stream(self, code: str = "", **options: Unpack[SessionRunOptions]) -> Events:
        return self._client._execute(self._owner, _sessions.execute(self._created, code, options))

    def interact(
        self,
        code: str = "",
        *,
        terminal: TerminalSize | None = None,
        **options: Unpack[SessionRunOptions],
    ) -> Interaction:
        request = _sessions.execute(self._created, code, options)
        return self._client._interact(self._owner, request, terminal)

    def start_process(
        self,
        code: str = "",
        *,
        keep_stdin_open: bool = False,
        terminal: TerminalSize | None = None,
        kept_output_bytes: int | None = None,
        **options: Unpack[SessionRunOptions],
    ) -> Process:
        """Starts a program that runs on after this call, and not in the session's interpreter."""
        request = _sessions.execute(self._created, code, options)
        call = _processes.start(request, keep_stdin_open, terminal, kept_output_bytes)
        return self.process(self._call(call).id)

    def process(self, process_id: str) -> Process:
        """Takes up a detached process by its id. This makes no call."""
        return Process(self._client, self.executor_address, self.id, process_id)

    def list_processes(self) -> list[ProcessInfo]:
        """The detached processes, running and ended, oldest first."""
        return self._call(_processes.list_processes(self.id))

    def write_file(self, path: str, content: str | bytes, *, executable: bool = False) -> None:
        """Writes a file, and makes the directories above it."""
        self.write_files({path: content}, executable=[path] if executable else [])

    def write_files(self, files: Files, *, executable: Sequence[str] = ()) -> None:
        """Raises for the first file that fails, which in a live session is a `FileError`."""
        checked(self._call(_files.write(self.id, files, executable, self.live)))

    def try_write_files(self, files: Files, *, executable: Sequence[str] = ()) -> list[FileFailure]:
        _sessions.require_live(self._created, "try_write_files")
        return self._call(_files.write(self.id, files, executable, report_failures=True))

    def read_file(self, path: str, *, max_bytes: int | None = None) -> bytes:
        return checked(self.try_read_files([path], max_bytes=max_bytes).values())[0]

    def read_files(self, *globs: str) -> dict[str, bytes]:
        """The regular files under /work that match, by path. Warns of a match that is left out."""
        return self._call(_files.read_globs(self.id, globs))

    def try_read_files(
        self, paths: Iterable[str], *, max_bytes: int | None = None
    ) -> dict[str, bytes | FileFailure]:
        """Takes paths, and not globs. `max_bytes` is for each file."""
        return self._call(_files.read(self._created, paths, max_bytes))

    def stat(self, path: str, *, follow_links: bool = False) -> FileInfo:
        return checked(self.try_stat_files([path], follow_links=follow_links).values())[0]

    def try_stat_files(
        self, paths: Iterable[str], *, follow_links: bool = False
    ) -> dict[str, FileInfo | FileFailure]:
        return self._call(_files.stat(self.id, paths, follow_links))

    def list_files(self, path: str = "", *, depth: int = 1) -> list[FileInfo]:
        """A directory's entries, sorted by name, to `depth` levels. Links are not followed."""
        return checked(self.try_list_files(path, depth=depth))

    def try_list_files(self, path: str = "", *, depth: int = 1) -> list[FileInfo | FileFailure]:
        """The entries, and after them a failure for each directory that could not be read."""
        return self._call(_files.list_directory(self.id, path, depth))

    def make_directory(self, path: str) -> None:
        """Makes the directories above it too. One that exists is no failure."""
        checked(self.try_make_directories([path]))

    def try_make_directories(self, paths: Iterable[str]) -> list[FileFailure]:
        return self._call(_files.make_directories(self.id, paths))

    def move_file(self, source: str, destination: str, *, overwrite: bool = False) -> None:
        """Moves a file, a link or a directory. `destination` is its new path."""
        checked(self.try_move_files({source: destination}, overwrite=overwrite))

    def try_move_files(
        self, moves: Mapping[str, str], *, overwrite: bool = False
    ) -> list[FileFailure]:
        """Moves each key to its value, in order."""
        return self._call(_files.move(self.id, moves, overwrite))

    def delete_file(self, path: str, *, recursive: bool = False) -> None:
        """Deletes a file, a link or a directory, which must be empty unless it is `recursive`."""
        checked(self.try_delete_files([path], recursive=recursive))

    def try_delete_files(
        self, paths: Iterable[str], *, recursive: bool = False
    ) -> list[FileFailure]:
        return self._call(_files.delete(self.id, paths, recursive))

    def connect(self, port: int) -> PortConnection:
        """Opens a TCP connection to a port on a live session's loopback interface."""
        start = _ports.start(self.id, port)
        return self._client._retry(partial(PortConnection._open, self._owner, start))

    def forward(self, port: int, *, local_port: int = 0) -> PortForward:
        """Makes a live session's port reachable on 127.0.0.1, by default at any free port."""
        _sessions.require_live(self._created, "forward")
        return PortForward(partial(self.connect, _ports.checked_port(port)), port, local_port)

    def snapshot(
        self, *, lifetime_seconds: float | None = None, labels: Mapping[str, str] | None = None
    ) -> Snapshot:
        """Saves the session's files, and neither its variables nor its processes."""
        return self._call(_sessions.create_snapshot(self.id, lifetime_seconds, labels))

    def info(self) -> SessionInfo:
        """Describes the session. This does not keep it alive."""
        return self._call(_sessions.get(self.id))

    def extend(self, idle_seconds: float | None = None) -> SessionInfo:
        """Starts the idle timeout again, and replaces it if `idle_seconds` is given."""
        return self._call(_sessions.extend(self.id, idle_seconds))

    def delete(self) -> None:
        """Deletes the session, unless it is gone already."""
        try:
            self._call(_sessions.delete(self.id))
        except GloveboxError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    def close(self) -> None:
        if self.delete_on_close:
            self.delete()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, call: Call[T]) -> T:
        return self._client._call(self._owner, call, self.executor_address)
