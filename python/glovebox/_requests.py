"""Builds the contract's requests from plain Python values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from google.protobuf.duration_pb2 import Duration

from .v1 import executor_pb2, review_pb2, source_pb2

#: A mapping from path to content. Text is sent as UTF-8.
Files = Mapping[str, str | bytes]

_CHUNK_BYTES = 512 << 10
_ISOLATIONS = {
    None: executor_pb2.ISOLATION_UNSPECIFIED,
    "container": executor_pb2.ISOLATION_CONTAINER,
    "cell": executor_pb2.ISOLATION_CELL,
}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a run may use. A limit that is left out takes the language's default."""

    wall_seconds: float | None = None
    cpu_seconds: float | None = None
    memory_bytes: int | None = None
    processes: int | None = None
    disk_bytes: int | None = None
    output_bytes: int | None = None
    cpu_millicores: int | None = None


class RunOptions(TypedDict, total=False):
    """The fields of `ExecuteRequest` and `Program`; `language` defaults to python."""

    language: str
    files: Files
    entrypoint: str
    args: Sequence[str]
    env: Mapping[str, str]
    command: Sequence[str]
    compile_args: Sequence[str]
    compile_entrypoint_only: bool
    stdin: str | bytes
    limits: Limits
    collect: Sequence[str]
    isolation: Literal["container", "cell"]
    reuse_key: str
    network: str
    labels: Mapping[str, str]
    clearance: bytes


def execute(code: str, options: RunOptions, session_id: str = "") -> executor_pb2.ExecuteRequest:
    # A misspelt limit or option must not run the code without it.
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")
    if session_id and "reuse_key" in options:
        raise TypeError("a run in a session takes no reuse_key")
    if (isolation := options.get("isolation")) not in _ISOLATIONS:
        raise ValueError(f"isolation is 'container' or 'cell', not {isolation!r}")
    program = source_pb2.Program(
        language=options.get("language", "" if session_id else "python"),
        code=code,
        files=_source_files(options.get("files", {})),
        entrypoint=options.get("entrypoint", ""),
        args=_list("args", options.get("args", ())),
        env=options.get("env"),
        command=_list("command", options.get("command", ())),
        compile_args=_list("compile_args", options.get("compile_args", ())),
        compile_entrypoint_only=options.get("compile_entrypoint_only", False),
        clearance=options.get("clearance", b""),
    )
    request = executor_pb2.ExecuteRequest(
        program=program,
        stdin=_bytes(options.get("stdin", b"")),
        limits=_limits(options.get("limits")),
        collect=_list("collect", options.get("collect", ())),
        network=options.get("network", ""),
        isolation=_ISOLATIONS[isolation],
        labels=options.get("labels"),
    )
    if session_id:
        request.session_id = session_id
    elif "reuse_key" in options:
        request.reuse_key = options["reuse_key"]
    return request


def create_session(
    language: str, limits: Limits | None, idle_seconds: float | None, network: str
) -> executor_pb2.CreateSessionRequest:
    return executor_pb2.CreateSessionRequest(
        language=language,
        limits=_limits(limits),
        idle_timeout=_duration(idle_seconds),
        network=network,
    )


def write_files(session_id: str, files: Files) -> Iterator[executor_pb2.WriteFilesRequest]:
    for path, content in files.items():
        data = _bytes(content)
        for start in range(0, max(len(data), 1), _CHUNK_BYTES):
            end = start + _CHUNK_BYTES
            chunk = executor_pb2.FileChunk(path=path, data=data[start:end], last=end >= len(data))
            yield executor_pb2.WriteFilesRequest(session_id=session_id, chunk=chunk)


def review(files: Files, config: str) -> review_pb2.ReviewRequest:
    return review_pb2.ReviewRequest(files=_source_files(files), config=config)


def review_program(code: str, options: RunOptions) -> review_pb2.ReviewRequest:
    run = execute(code, options)
    return review_pb2.ReviewRequest(program=run.program, labels=run.labels)


def _limits(limits: Limits | None) -> executor_pb2.Limits | None:
    if limits is None:
        return None
    return executor_pb2.Limits(
        wall_time=_duration(limits.wall_seconds),
        cpu_time=_duration(limits.cpu_seconds),
        memory_bytes=limits.memory_bytes,
        processes=limits.processes,
        disk_bytes=limits.disk_bytes,
        output_bytes=limits.output_bytes,
        cpu_millicores=limits.cpu_millicores,
    )


def _duration(seconds: float | None) -> Duration | None:
    if seconds is None:
        return None
    duration = Duration()
    duration.FromNanoseconds(round(seconds * 1e9))
    return duration


def _source_files(files: Files) -> list[source_pb2.SourceFile]:
    return [source_pb2.SourceFile(path=path, content=_bytes(data)) for path, data in files.items()]


def _list(name: str, values: Sequence[str]) -> list[str]:
    # A string is a sequence too, and would be sent letter by letter.
    if isinstance(values, str):
        raise TypeError(f"{name} takes a list of strings, such as [{values!r}]")
    return list(values)


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
