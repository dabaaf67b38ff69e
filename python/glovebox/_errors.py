"""The error that a failed call raises."""

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]


class GloveboxError(Exception):
    """The call was refused, or the service failed. A program that fails is not an error."""

    code: grpc.StatusCode
    #: Such as QUEUE_FULL; empty if the failure did not come from a Glovebox service.
    reason: str
    #: Whether the service guarantees that none of the code ran, so that a retry is safe.
    never_started: bool
    #: Seconds after which the same call may succeed, if the service said.
    retry_after: float | None
    #: For INVALID_ARGUMENT, the field of the request that is at fault.
    field: str = ""

    def __init__(self, error: grpc.RpcError) -> None:
        trailers: dict[str, str | bytes] = dict(tuple(error.trailing_metadata() or ()))  # type: ignore[arg-type]
        self.code, self.reason, self.retry_after = error.code(), "", None
        self.never_started = trailers.get("glovebox-started") == "false"
        details = trailers.get("grpc-status-details-bin")
        status = status_pb2.Status.FromString(details if isinstance(details, bytes) else b"")
        for detail in status.details:
            info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
            invalid = error_details_pb2.BadRequest()
            if detail.Unpack(info):
                self.reason = info.reason
            elif detail.Unpack(retry):
                self.retry_after = retry.retry_delay.ToTimedelta().total_seconds()
            elif detail.Unpack(invalid) and invalid.field_violations:
                self.field = invalid.field_violations[0].field
        message = error.details()
        if self.code == grpc.StatusCode.UNIMPLEMENTED and not message:
            message = "the service is too old to know this call"
        super().__init__(f"{message} ({self.reason or self.code.name})")

    def __reduce__(self) -> tuple[object, ...]:
        # By default, pickle and copy would give the message to __init__, in place of gRPC's error.
        return _restore, (type(self), self.args), self.__dict__


def refusal(code: grpc.StatusCode, reason: str, message: str) -> GloveboxError:
    """An error like the service's, for a call that the client knows cannot succeed."""
    error = _restore(GloveboxError, (f"{message} ({reason})",))
    error.code, error.reason, error.never_started, error.retry_after = code, reason, True, None
    return error


def too_old(feature: str) -> GloveboxError:
    message = f"the executor is too old for {feature}"
    return refusal(grpc.StatusCode.UNIMPLEMENTED, "UNIMPLEMENTED", message)


def _restore(kind: type[GloveboxError], args: tuple[object, ...]) -> GloveboxError:
    return kind.__new__(kind, *args)
