"""The content of a file, and the digest by which a `Judge` call names it."""

import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

_CHUNK_BYTES = 256 << 10


class TestData:
    """Text, bytes or a file, hashed once so that any number of calls can name it.

    Of a file it keeps only the path, so the file must not change while this is in use. Creating
    it reads the file through; in a coroutine, use `await asyncio.to_thread(TestData, path)`.
    """

    __test__ = False  # Or pytest would collect it from a module that imports it.

    def __init__(self, content: str | bytes | os.PathLike[str]) -> None:
        self._source = (
            Path(content).absolute() if isinstance(content, os.PathLike) else read(content)
        )
        with self._open() as file:
            self._sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            self._size_bytes = file.seek(0, os.SEEK_END)

    @property
    def sha256(self) -> str:
        return self._sha256

    @property
    def size_bytes(self) -> int:
        return self._size_bytes

    def chunks(self) -> Iterator[bytes]:
        """The content, a part at a time. Raises `OSError` if the file has changed its size."""
        with self._open() as file:
            left = self._size_bytes
            has_its_size = file.seek(0, os.SEEK_END) == left
            file.seek(0)
            while has_its_size and (chunk := file.read(min(left, _CHUNK_BYTES))):
                left -= len(chunk)
                yield chunk
            if left or not has_its_size:
                raise OSError(f"{self._source!s} has changed since it was hashed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TestData) and other._sha256 == self._sha256

    def __hash__(self) -> int:
        return hash(self._sha256)

    def __repr__(self) -> str:
        path = f" at {self._source}" if isinstance(self._source, Path) else ""
        return f"<TestData of {self._size_bytes} bytes{path}, SHA-256 {self._sha256}>"

    def _open(self) -> io.BufferedReader | io.BytesIO:
        if isinstance(self._source, Path):
            return self._source.open("rb")
        return io.BytesIO(self._source)


#: A `str` is always text, which is sent as UTF-8. Give a file as a `pathlib.Path`.
Content: TypeAlias = str | bytes | os.PathLike[str] | TestData


class Hasher:
    """Hashes each file once, however many cases name it."""

    def __init__(self) -> None:
        self._files: dict[Path, TestData] = {}

    def hash(self, content: Content) -> TestData:
        if isinstance(content, TestData):
            return content
        if not isinstance(content, os.PathLike):
            return TestData(content)
        if (path := Path(content)) not in self._files:
            self._files[path] = TestData(path)
        return self._files[path]


def read(content: Content) -> bytes:
    """All of `content`, for a request that holds it."""
    match content:
        case str():
            return content.encode()
        case bytes():
            return content
        case TestData():
            return b"".join(content.chunks())
        case os.PathLike():
            return Path(content).read_bytes()
    raise TypeError(f"content is text, bytes, a path or TestData, not {type(content).__name__}")
