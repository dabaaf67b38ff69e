"""How a run's stdin is sent: in the request, or streamed through `Interact` if it does not fit.

The client knows neither the executor's limit on a request nor whether the policy grants `Interact`.
So it begins with what the default limit calls for, and takes the other way if that is refused.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ._errors import GloveboxError
from ._requests import chunks
from .v1.executor_pb2 import ExecuteRequest, InteractRequest, InteractResponse, InteractStart

_DEFAULT_REQUEST_BYTES = 32 << 20


@dataclass
class RunAttempt:
    request: ExecuteRequest
    is_streamed: bool
    #: Whether there is any stdin that could be streamed.
    has_stdin: bool
    #: Why the attempt before this one was refused.
    earlier: GloveboxError | None = None
    failure: GloveboxError | None = None

    def start(self) -> InteractRequest:
        fields = {field.name: value for field, value in self.request.ListFields()}
        del fields["stdin"]
        return InteractRequest(start=InteractStart(request=ExecuteRequest(**fields)))

    def stdin(self) -> Iterator[InteractRequest]:
        yield from (InteractRequest(stdin=part) for part in chunks(self.request.stdin))
        yield InteractRequest(close_stdin=True)

    def give_way(self, error: GloveboxError) -> None:
        """Raises `error`, unless the next attempt may succeed where this one was refused."""
        if not self._is_about_the_way(error):
            raise error
        if self.earlier:
            denied, large = (error, self.earlier) if self.is_streamed else (self.earlier, error)
            large.add_note(f"Streaming stdin was refused too: {denied}")
            raise large from None
        if not self.has_stdin:
            raise error
        self.failure = error

    def _is_about_the_way(self, error: GloveboxError) -> bool:
        is_refused = error.reason == "RPC_DENIED" if self.is_streamed else error.field == "request"
        return error.never_started and is_refused


def attempts(request: ExecuteRequest) -> Iterator[RunAttempt]:
    size = 0 if request.seekable_stdin else len(request.stdin)
    first = RunAttempt(request, is_streamed=size >= _DEFAULT_REQUEST_BYTES, has_stdin=size > 0)
    yield first
    yield RunAttempt(request, not first.is_streamed, has_stdin=True, earlier=first.failure)


def is_event(message: InteractResponse) -> bool:
    """False for the empty `compile_output` that only `Interact` sends."""
    return bool(message.response.compile_output) or not message.response.HasField("compile_output")
