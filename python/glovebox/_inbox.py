"""What a two-way call's responses are put in, in either form of the client."""

from typing import Protocol, TypeVar

import grpc

Response_contra = TypeVar("Response_contra", contravariant=True)


class Inbox(Protocol[Response_contra]):
    def add(self, message: Response_contra) -> None: ...

    def has_room(self) -> bool:
        """Whether to receive more. It must be true once the call has ended."""

    def finish(self) -> None:
        """Records that the service ended the call with the status OK."""

    def fail(self, error: grpc.RpcError | None = None) -> None:
        """Records that the call failed with `error`, or was closed, unless it had ended."""
