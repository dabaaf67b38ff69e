"""A session, for the asyncio client."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, TypeVar, Unpack

import grpc

from . import _files, _ports, _processes, _sessions
from ._async_interaction import AsyncInteraction
from ._async_ports import AsyncPortConnection, AsyncPortForward
from ._async_process import AsyncProcess
from ._async_transport import AsyncTransport, Events, gather
from ._calls import Call
from ._errors import GloveboxError
from ._file_errors import FileFailure, checked
from ._files import FileInfo
from ._interaction import TerminalSize
from ._processes import ProcessInfo
from ._requests import Files, SessionRunOptions
from ._results import Result
from ._sessions import BaseSession, SessionInfo, Snapshot

if TYPE_CHECKING:
    from .v1.executor_pb2_grpc import ExecutorServiceAsyncStub

T = TypeVar("T")


class AsyncSession(BaseSession[AsyncTransport]):
    """A sandbox that keeps its state between runs. Each method does what `Session`'s does."""

    @cached_property
    def _owner(self) -> ExecutorServiceAsyncStub:
        return self._client.executor(self.executor_address)

    async def run(self, code: str = "", **options: Unpack[SessionRunOptions]) -> Result:
        return await gather(self.stream(code, **options))

    def stream(self, code: str = "", **options: Unpack[SessionRunOptions]) -> Events:
        return self._client._execute(self._owner, _sessions.execute(self._created, code, options))

    async def interact(
        self,
        code: str = "",
        *,
        terminal: TerminalSize | None = None,
        **options: Unpack[SessionRunOptions],
    ) -> AsyncInteraction:
        request = _sessions.execute(self._created, code, options)
        return await self._client._interact(self._owner, request, terminal)

    async def start_process(
        self,
        code: str = "",
        *,
        keep_stdin_open: bool = False,
        terminal: TerminalSize | None = None,
        kept_output_bytes: int | None = None,
        **options: Unpack[SessionRunOptions],
    ) -> AsyncProcess:
        request = _sessions.execute(self._created, code, options)
        call = _processes.start(request, keep_stdin_open, terminal, kept_output_bytes)
        return self.process((await self._call(call)).id)

    def process(self, process_id: str) -> AsyncProcess:
        return AsyncProcess(self._client, self.executor_address, self.id, process_id)

    async def list_processes(self) -> list[ProcessInfo]:
        return await self._call(_processes.list_processes(self.id))

    async def write_file(
        self, path: str, content: str | bytes, *, executable: bool = False
    ) -> None:
        await self.write_files({path: content}, executable=[path] if executable else [])

    async def write_files(self, files: Files, *, executable: Sequence[str] = ()) -> None:
        checked(await self._call(_files.write(self.id, files, executable, self.live)))

    async def try_write_files(
        self, files: Files, *, executable: Sequence[str] = ()
    ) -> list[FileFailure]:
        _sessions.require_live(self._created, "try_write_files")
        return await self._call(_files.write(self.id, files, executable, report_failures=True))

    async def read_file(self, path: str, *, max_bytes: int | None = None) -> bytes:
        found = await self.try_read_files([path], max_bytes=max_bytes)
        return checked(found.values())[0]

    async def read_files(self, *globs: str) -> dict[str, bytes]:
        return await self._call(_files.read_globs(self.id, globs))

    async def try_read_files(
        self, paths: Iterable[str], *, max_bytes: int | None = None
    ) -> dict[str, bytes | FileFailure]:
        return await self._call(_files.read(self._created, paths, max_bytes))

    async def stat(self, path: str, *, follow_links: bool = False) -> FileInfo:
        found = await self.try_stat_files([path], follow_links=follow_links)
        return checked(found.values())[0]

    async def try_stat_files(
        self, paths: Iterable[str], *, follow_links: bool = False
    ) -> dict[str, FileInfo | FileFailure]:
        return await self._call(_files.stat(self.id, paths, follow_links))

    async def list_files(self, path: str = "", *, depth: int = 1) -> list[FileInfo]:
        return checked(await self.try_list_files(path, depth=depth))

    async def try_list_files(
        self, path: str = "", *, depth: int = 1
    ) -> list[FileInfo | FileFailure]:
        return await self._call(_files.list_directory(self.id, path, depth))

    async def make_directory(self, path: str) -> None:
        checked(await self.try_make_directories([path]))

    async def try_make_directories(self, paths: Iterable[str]) -> list[FileFailure]:
        return await self._call(_files.make_directories(self.id, paths))

    async def move_file(self, source: str, destination: str, *, overwrite: bool = False) -> None:
        checked(await self.try_move_files({source: destination}, overwrite=overwrite))

    async def try_move_files(
        self, moves: Mapping[str, str], *, overwrite: bool = False
    ) -> list[FileFailure]:
        return await self._call(_files.move(self.id, moves, overwrite))

    async def delete_file(self, path: str, *, recursive: bool = False) -> None:
        checked(await self.try_delete_files([path], recursive=recursive))

    async def try_delete_files(
        self, paths: Iterable[str], *, recursive: bool = False
    ) -> list[FileFailure]:
        return await self._call(_files.delete(self.id, paths, recursive))

    async def connect(self, port: int) -> AsyncPortConnection:
        start = _ports.start(self.id, port)
        return await self._client._retry(partial(AsyncPortConnection._open, self._owner, start))

    async def forward(self, port: int, *, local_port: int = 0) -> AsyncPortForward:
        _sessions.require_live(self._created, "forward")
        connect = partial(self.connect, _ports.checked_port(port))
        return await AsyncPortForward(connect, port, local_port)._start()

    async def snapshot(
        self, *, lifetime_seconds: float | None = None, labels: Mapping[str, str] | None = None
    ) -> Snapshot:
        return await self._call(_sessions.create_snapshot(self.id, lifetime_seconds, labels))

    async def info(self) -> SessionInfo:
        return await self._call(_sessions.get(self.id))

    async def extend(self, idle_seconds: float | None = None) -> SessionInfo:
        return await self._call(_sessions.extend(self.id, idle_seconds))

    async def delete(self) -> None:
        try:
            await self._call(_sessions.delete(self.id))
        except GloveboxError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    async def close(self) -> None:
        if self.delete_on_close:
            await self.delete()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, call: Call[T]) -> T:
        return await self._client._call(self._owner, call, self.executor_address)
