"""What the interpreter tells the executor."""

import _thread
import binascii
import contextlib
import fcntl
import json
import os
import sys
import termios
import time
from typing import BinaryIO

PART_BYTES = 32 * 1024
# A process in the background can keep a pipe from ever being empty.
ORDER_SECONDS = 1.0


class Replies:
    """Any thread may display. Between snippets there is no call to take a display."""

    def __init__(self, pipe: BinaryIO) -> None:
        self.pipe = pipe
        self.pid = os.getpid()
        self.lock = _thread.RLock()
        self.running = False

    def begin(self) -> None:
        self.running = True

    def end(self, exit_code: int) -> None:
        flush_output()
        if os.getpid() != self.pid:
            os._exit(exit_code)
        with self.lock:
            self.running = False
            # An interrupt may have cut the last line short.
            self.pipe.write(b"\n")
            self.send({"exit_code": exit_code})

    def display(self, forms: dict[str, bytes]) -> None:
        """Sends one value's forms, by media type. A forked process can only print the text."""
        if os.getpid() != self.pid:
            if "text/plain" in forms:
                print(forms["text/plain"].decode(errors="replace"), flush=True)
            return
        flush_output()
        with self.lock:
            if not self.running:
                return
            wait_until_read(1, 2)
            for media_type, data in forms.items():
                for start in range(0, max(len(data), 1), PART_BYTES):
                    end = start + PART_BYTES
                    part = binascii.b2a_base64(data[start:end], newline=False).decode()
                    self.send({"media_type": media_type, "data": part, "last": end >= len(data)})
            wait_until_read(self.pipe.fileno())

    def send(self, message: dict[str, object]) -> None:
        self.pipe.write(json.dumps(message).encode() + b"\n")
        self.pipe.flush()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def wait_until_read(*descriptors: int) -> None:
    """Output and displays go through separate pipes, and this keeps them in order."""
    deadline = time.monotonic() + ORDER_SECONDS
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            while any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4))):
                if time.monotonic() > deadline:
                    return
                time.sleep(0.0001)
