"""The error for an adapter whose framework is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Surrounds a framework's imports. One that is too old fails in the same way."""
    try:
        yield
    except ImportError as error:
        raise type(error)(
            f"this adapter needs the extra {extra!r} ({error}). In a checkout of Glovebox, run: "
            f"pip install './python/client[{extra}]'",
            name=error.name,
        ) from error
