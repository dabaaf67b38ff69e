"""Why a call on a session's file failed, as a value and as an exception."""

import errno
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar, cast

import grpc

from ._enums import value_name
from ._errors import GloveboxError
from .v1 import executor_pb2

T = TypeVar("T")

#: `outside` is a path that leads out of the writable directories, and `not_regular` is a pipe or a
#: socket. `unknown` is a reason that is newer than this package.
FileFailureReason: TypeAlias = Literal[
    "not_found",
    "permission_denied",
    "is_directory",
    "not_directory",
    "already_exists",
    "not_empty",
    "outside",
    "not_regular",
    "invalid_path",
    "disk_full",
    "too_large",
    "other",
    "unknown",
]


@dataclass(frozen=True, kw_only=True)
class FileFailure:
    """One path that a call could not serve."""

    #: As the call spelled it.
    path: str
    reason: FileFailureReason
    #: The cause, for people. It does not repeat the path.
    message: str

    def error(self) -> "FileError":
        """The exception that a call on this one file raises."""
        return _CLASSES.get(self.reason, FileError)(self)


class FileError(GloveboxError, OSError):
    """A call on a file failed. Where Python has an error for the cause, this is one of those too.

    For example, `except FileNotFoundError` catches the error for a missing file.
    """

    failure: FileFailure

    def __init__(self, failure: FileFailure) -> None:
        number = _NUMBERS.get(failure.reason, errno.EIO)
        OSError.__init__(self, number, failure.message, failure.path)
        self.code, self.reason = grpc.StatusCode.FAILED_PRECONDITION, "FILE_FAILED"
        self.never_started, self.retry_after, self.failure = True, None, failure

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.failure,), self.__dict__


class SessionFileNotFoundError(FileError, FileNotFoundError):
    pass


class SessionPermissionError(FileError, PermissionError):
    pass


class SessionIsADirectoryError(FileError, IsADirectoryError):
    pass


class SessionNotADirectoryError(FileError, NotADirectoryError):
    pass


class SessionFileExistsError(FileError, FileExistsError):
    pass


_CLASSES: dict[FileFailureReason, type[FileError]] = {
    "not_found": SessionFileNotFoundError,
    "permission_denied": SessionPermissionError,
    "outside": SessionPermissionError,
    "is_directory": SessionIsADirectoryError,
    "not_directory": SessionNotADirectoryError,
    "already_exists": SessionFileExistsError,
}
_NUMBERS: dict[FileFailureReason, int] = {
    "not_found": errno.ENOENT,
    "permission_denied": errno.EACCES,
    "outside": errno.EACCES,
    "is_directory": errno.EISDIR,
    "not_directory": errno.ENOTDIR,
    "already_exists": errno.EEXIST,
    "not_empty": errno.ENOTEMPTY,
    "not_regular": errno.EINVAL,
    "invalid_path": errno.EINVAL,
    "disk_full": errno.ENOSPC,
    "too_large": errno.EFBIG,
}


def decode_failure(message: executor_pb2.FileFailure) -> FileFailure:
    reason = cast(FileFailureReason, value_name("FileError", message.error))
    return FileFailure(path=message.path, reason=reason, message=message.message)


def checked(results: Iterable[T | FileFailure]) -> list[T]:
    """The results, if none of them is a failure. Otherwise it raises the first failure."""
    served: list[T] = []
    for result in results:
        if isinstance(result, FileFailure):
            raise result.error()
        served.append(result)
    return served
