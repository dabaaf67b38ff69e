"""Describes a call to the executor without making it, so that both clients can share the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import grpc
from google.protobuf.message import Message

from ._errors import GloveboxError
from .v1 import executor_pb2

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_RPCS = executor_pb2.DESCRIPTOR.services_by_name["ExecutorService"].methods_by_name
_LOCATED = executor_pb2.CreateSessionResponse, executor_pb2.Session, executor_pb2.Snapshot
#: If every executor fails, the failure that comes first here is the one to report.
_TRY_ANOTHER = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.NOT_FOUND, grpc.StatusCode.UNIMPLEMENTED


@dataclass(frozen=True)
class Call(Generic[T_co]):
    """Each request is sent in turn and retried on its own, and `read` gets all the responses."""

    rpc: str
    #: For an upload, each is a function that gives the messages, anew for each attempt.
    requests: Sequence[object]
    read: Callable[[list[Any]], T_co]

    @property
    def is_upload(self) -> bool:
        return bool(_RPCS[self.rpc].client_streaming)

    @property
    def is_answered_by_stream(self) -> bool:
        return bool(_RPCS[self.rpc].server_streaming)

    def argument(self, request: object) -> object:
        return cast(Callable[[], object], request)() if self.is_upload else request


def nothing(_: Sequence[Message]) -> None:
    """The `read` of a call whose responses are empty."""


def located(responses: list[Message], address: str) -> list[Message]:
    """Gives `address` to each session and snapshot whose executor has not named itself."""
    for response in responses:
        inner = (getattr(response, name, None) for name in ("session", "snapshot"))
        for part in response, *inner:
            # An empty part is one that the response does not have.
            if isinstance(part, _LOCATED) and part.ByteSize():
                part.executor_address = part.executor_address or address
    return responses


class Search:
    """The failures of a call that is made at one executor after another."""

    def __init__(self) -> None:
        self._failures: list[GloveboxError] = []

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Swallows a failure that leaves it open whether another executor has what is sought."""
        try:
            yield
        except GloveboxError as error:
            if error.code not in _TRY_ANOTHER:
                raise
            self._failures.append(error)

    def failure(self) -> GloveboxError:
        # An executor that did not answer may have it, so that is no proof that it is gone.
        return min(self._failures, key=lambda it: _TRY_ANOTHER.index(it.code))


def in_groups(items: Iterable[T], size: int) -> list[list[T]]:
    listed = list(items)
    return [listed[start : start + size] for start in range(0, len(listed), size)]
