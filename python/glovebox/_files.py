"""The calls on a session's files. A long list of paths is sent in as many calls as it needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Literal, Protocol, TypeAlias, cast

from ._calls import Call, in_groups
from ._enums import value_name
from ._errors import too_old
from ._file_errors import FileFailure, decode_failure
from ._requests import Files, checked_path, chunks, executable_paths, string_list, to_bytes
from ._results import gather_read
from .v1 import executor_pb2
from .v1.executor_pb2 import FileChunk, WriteFilesRequest

#: The most paths, or failures, that the executor takes in one call.
_PATHS_IN_A_CALL = 200

#: `other` is a pipe or a socket, and `unknown` is a kind that is newer than this package.
FileKind: TypeAlias = Literal["file", "directory", "link", "other", "unknown"]


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """A file, a directory or a link in a session."""

    #: As the call spelled it. In a listing, the names below it are added.
    path: str
    kind: FileKind
    size_bytes: int
    #: The permission bits, such as 0o644.
    mode: int
    modify_time: datetime
    #: Empty unless it is a link.
    link_target: str


def write(
    session_id: str, files: Files, executable: Sequence[str], report_failures: bool
) -> Call[list[FileFailure]]:
    # gRPC would only log an error that is raised while it sends, so all is checked before that.
    chosen = executable_paths(executable, files)
    prepared = [
        (FileChunk(path=checked_path(path), executable=path in chosen), to_bytes(content))
        for path, content in files.items()
    ]

    def messages(group: list[tuple[FileChunk, bytes]]) -> Iterator[WriteFilesRequest]:
        for file, data in group:
            left = len(data)
            for part in chunks(data) if data else [b""]:
                left -= len(part)
                message = WriteFilesRequest(
                    session_id=session_id, report_failures=report_failures, chunk=file
                )
                message.chunk.data, message.chunk.last = part, not left
                yield message

    groups = in_groups(prepared, _PATHS_IN_A_CALL if report_failures else max(len(prepared), 1))
    return Call("WriteFiles", [partial(messages, group) for group in groups], _failures)


def read_globs(session_id: str, globs: Sequence[str]) -> Call[dict[str, bytes]]:
    request = executor_pb2.ReadFilesRequest(session_id=session_id, globs=globs)
    return Call("ReadFiles", [request], gather_read)


def read(
    created: executor_pb2.CreateSessionResponse, paths: Iterable[str], max_bytes: int | None
) -> Call[dict[str, bytes | FileFailure]]:
    # An older executor would ignore the paths, and return nothing.
    if not created.HasField("session"):
        raise too_old("reading files by path; use read_files")
    wanted = _distinct(paths)

    def gather(answers: list[executor_pb2.ReadFilesResponse]) -> dict[str, bytes | FileFailure]:
        failures = {it.failure.path: it.failure for it in answers if it.HasField("failure")}
        found = gather_read(answers)
        return {it: decode_failure(failures[it]) if it in failures else found[it] for it in wanted}

    request = partial(
        executor_pb2.ReadFilesRequest, session_id=created.session_id, max_file_bytes=max_bytes
    )
    groups = in_groups(wanted, _PATHS_IN_A_CALL)
    return Call("ReadFiles", [request(paths=group) for group in groups], gather)


def stat(
    session_id: str, paths: Iterable[str], follow_links: bool
) -> Call[dict[str, FileInfo | FileFailure]]:
    wanted = _distinct(paths)

    def gather(answers: list[executor_pb2.StatFilesResponse]) -> dict[str, FileInfo | FileFailure]:
        by_path = {it.path: it for it in _entries(answers)}
        return {path: by_path[path] for path in wanted}

    requests = [
        executor_pb2.StatFilesRequest(session_id=session_id, paths=it, follow_links=follow_links)
        for it in in_groups(wanted, _PATHS_IN_A_CALL)
    ]
    return Call("StatFiles", requests, gather)


def list_directory(session_id: str, path: str, depth: int) -> Call[list[FileInfo | FileFailure]]:
    if depth < 1:
        raise ValueError(f"depth is at least 1, not {depth}")
    request = executor_pb2.ListFilesRequest(
        session_id=session_id, path=checked_path(path), depth=depth
    )
    return Call("ListFiles", [request], _entries)


def make_directories(session_id: str, paths: Iterable[str]) -> Call[list[FileFailure]]:
    requests = [
        executor_pb2.MakeDirectoriesRequest(session_id=session_id, paths=group)
        for group in in_groups(_distinct(paths), _PATHS_IN_A_CALL)
    ]
    return Call("MakeDirectories", requests, _failures)


def move(session_id: str, moves: Mapping[str, str], overwrite: bool) -> Call[list[FileFailure]]:
    listed = [
        executor_pb2.FileMove(source=checked_path(old), destination=checked_path(new))
        for old, new in moves.items()
    ]
    requests = [
        executor_pb2.MoveFilesRequest(session_id=session_id, moves=group, overwrite=overwrite)
        for group in in_groups(listed, _PATHS_IN_A_CALL)
    ]
    return Call("MoveFiles", requests, _failures)


def delete(session_id: str, paths: Iterable[str], recursive: bool) -> Call[list[FileFailure]]:
    requests = [
        executor_pb2.DeleteFilesRequest(session_id=session_id, paths=group, recursive=recursive)
        for group in in_groups(_distinct(paths), _PATHS_IN_A_CALL)
    ]
    return Call("DeleteFiles", requests, _failures)


class _HasFailures(Protocol):
    @property
    def failures(self) -> Iterable[executor_pb2.FileFailure]: ...


def _failures(answers: Iterable[_HasFailures]) -> list[FileFailure]:
    return [decode_failure(it) for answer in answers for it in answer.failures]


def _entries(
    answers: Sequence[executor_pb2.StatFilesResponse | executor_pb2.ListFilesResponse],
) -> list[FileInfo | FileFailure]:
    return [*(_info(it) for answer in answers for it in answer.files), *_failures(answers)]


def _distinct(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(checked_path, string_list("paths", paths))))


def _info(message: executor_pb2.FileInfo) -> FileInfo:
    return FileInfo(
        path=message.path,
        kind=cast(FileKind, value_name("FileKind", message.kind)),
        size_bytes=message.size_bytes,
        mode=message.mode,
        modify_time=_time(message.modify_time.seconds, message.modify_time.nanos),
        link_target=message.link_target,
    )


def _time(seconds: int, nanos: int) -> datetime:
    """A program can give its file any time, and one such file must not spoil a listing."""
    try:
        return datetime.fromtimestamp(seconds, UTC).replace(microsecond=nanos // 1000)
    except (OverflowError, OSError, ValueError):
        return (datetime.max if seconds > 0 else datetime.min).replace(tzinfo=UTC)
