"""What a two-way call's responses are put in, in either form of the client."""

from typing import Protocol, TypeVar

import grpc

Response_contra = TypeVar("Response_contra", contravariant=True)


class Inbox(Protocol[Response_contra]):
    def add(self, message: Response_contra) -> None: ...

    def has_room(self) -> bool:
        """Whether to receive more. It must be true once `fail` has been called."""

    def fail(self, error: grpc.RpcError | None = None) -> None:
        """Records the end of the call. Only the first time counts."""
