"""Builds the contract's requests from plain Python values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from google.protobuf.duration_pb2 import Duration

from .v1 import executor_pb2, review_pb2, source_pb2

#: A mapping from path to content. Text is sent as UTF-8.
Files = Mapping[str, str | bytes]

CHUNK_BYTES = 512 << 10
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
    stack_bytes: int | None = None


class ProgramOptions(TypedDict, total=False):
    """The fields of `Program` that a run and a batch take alike."""

    language: str
    entrypoint: str
    args: Sequence[str]
    env: Mapping[str, str]
    command: Sequence[str]
    compile_args: Sequence[str]
    compile_entrypoint_only: bool
    #: Reports a program that could never start, as for a syntax error, as a failed compilation.
    strict_compile: bool
    clearance: bytes


class RunOptions(ProgramOptions, total=False):
    """The fields of `ExecuteRequest` and `Program`; `language` defaults to python."""

    files: Files
    #: Files that the compiler does not see, so that changing them does not compile again.
    run_files: Files
    #: The paths among `files` and `run_files` that are made executable.
    executable: Sequence[str]
    stdin: str | bytes
    #: Makes stdin a regular file and not a pipe.
    seekable_stdin: bool
    #: Lets the program buffer its output as it would anywhere else.
    buffered_output: bool
    #: Runs the files as a test suite, with a framework such as pytest, junit, go or jest.
    test_framework: str
    limits: Limits
    collect: Sequence[str]
    isolation: Literal["container", "cell"]
    reuse_key: str
    network: str
    labels: Mapping[str, str]


class SessionRunOptions(RunOptions, total=False):
    """The options of a run in a session; `language` defaults to the session's."""

    #: The directory in which the run starts, in a live session.
    cwd: str


def execute(code: str, options: RunOptions, session_id: str = "") -> executor_pb2.ExecuteRequest:
    check_names(options, SessionRunOptions if session_id else RunOptions)
    if session_id and "reuse_key" in options:
        raise TypeError("a run in a session takes no reuse_key")
    request = executor_pb2.ExecuteRequest(
        isolation=encode_isolation(options.get("isolation")),
        program=program(code, options.get("files", {}), options, "" if session_id else "python"),
        run_files=source_files(options.get("run_files", {})),
        stdin=to_bytes(options.get("stdin") or b""),
        seekable_stdin=options.get("seekable_stdin", False),
        buffered_output=options.get("buffered_output", False),
        test_framework=options.get("test_framework", ""),
        limits=encode_limits(options.get("limits")),
        collect=string_list("collect", options.get("collect", ())),
        network=options.get("network", ""),
        labels=options.get("labels"),
    )
    files = [*request.program.files, *request.run_files]
    executable = executable_paths(options.get("executable", ()), (it.path for it in files))
    for file in files:
        file.executable = file.path in executable
    if session_id:
        request.session_id = session_id
    elif "reuse_key" in options:
        request.reuse_key = options["reuse_key"]
    return request


def review(files: Files, config: str) -> review_pb2.ReviewRequest:
    return review_pb2.ReviewRequest(files=source_files(files), config=config)


def review_program(code: str, options: RunOptions) -> review_pb2.ReviewRequest:
    run = execute(code, options)
    return review_pb2.ReviewRequest(program=run.program, labels=run.labels)


def check_names(options: Mapping[str, object], known: type) -> None:
    # A misspelt limit or option must not run the code without it.
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")


def program(
    code: str, files: Files, options: ProgramOptions, default_language: str = "python"
) -> source_pb2.Program:
    return source_pb2.Program(
        language=options.get("language", default_language),
        code=code,
        files=source_files(files),
        entrypoint=options.get("entrypoint", ""),
        args=string_list("args", options.get("args", ())),
        env=options.get("env"),
        command=string_list("command", options.get("command", ())),
        compile_args=string_list("compile_args", options.get("compile_args", ())),
        compile_entrypoint_only=options.get("compile_entrypoint_only", False),
        strict_compile=options.get("strict_compile", False),
        clearance=options.get("clearance", b""),
    )


def encode_isolation(isolation: str | None) -> executor_pb2.Isolation.ValueType:
    if isolation not in _ISOLATIONS:
        raise ValueError(f"isolation is 'container' or 'cell', not {isolation!r}")
    return _ISOLATIONS[isolation]


def encode_limits(limits: Limits | None) -> executor_pb2.Limits | None:
    if limits is None:
        return None
    return executor_pb2.Limits(
        wall_time=duration(limits.wall_seconds),
        cpu_time=duration(limits.cpu_seconds),
        memory_bytes=limits.memory_bytes,
        processes=limits.processes,
        disk_bytes=limits.disk_bytes,
        output_bytes=limits.output_bytes,
        cpu_millicores=limits.cpu_millicores,
        stack_bytes=limits.stack_bytes,
    )


def duration(seconds: float | None) -> Duration | None:
    if seconds is None:
        return None
    message = Duration()
    message.FromNanoseconds(round(seconds * 1e9))
    return message


def source_files(files: Files) -> list[source_pb2.SourceFile]:
    return [
        source_pb2.SourceFile(path=path, content=to_bytes(data)) for path, data in files.items()
    ]


def executable_paths(chosen: Sequence[str], given: Iterable[str]) -> set[str]:
    paths = set(string_list("executable", chosen))
    if unknown := paths.difference(given):
        raise ValueError(f"executable names what is not among the files: {sorted(unknown)}")
    return paths


def checked_path(path: str) -> str:
    # Protobuf's own error for a `pathlib.Path` names neither the value nor the cause.
    if not isinstance(path, str):
        raise TypeError(f"a path in a session is a str, not {type(path).__name__}")
    return path


def string_list(name: str, values: Iterable[str]) -> list[str]:
    # A string is a sequence too, and would be sent letter by letter.
    if isinstance(values, str):
        raise TypeError(f"{name} takes a list of strings, such as [{values!r}]")
    return list(values)


def to_bytes(content: str | bytes) -> bytes:
    if isinstance(content, str):
        return content.encode()
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"content is text or bytes, not {type(content).__name__}")
    return bytes(content)


def chunks(data: bytes) -> Iterator[bytes]:
    """`data` in parts that each fit in a message."""
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))
