"""Starts executors, and waits for what happens in their sessions."""

import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import glovebox

PER_CALLER = 3
#: A command that does not end by itself, and that `is_sleeping` finds.
SLEEP = "sleep 86400"


@contextmanager
def executor(directory: Path, config: str) -> Iterator[dict[str, str]]:
    """Yields the settings of a client."""
    binaries = Path(os.environ["GLOVEBOX_BINARIES"])
    certs = [binaries / "glovebox", "certs", "init", "--dir", directory]
    subprocess.run(certs, capture_output=True, check=True)
    (directory / "executor.toml").write_text(f"""
        server.listen = '127.0.0.1:0'
        server.tls = {{ ca = 'ca.pem', cert = 'executor.pem', key = 'executor.key' }}
        engine.instance = 'adapters-{uuid.uuid4().hex}'
        pool = {{ min_ready = 0, max_ready = 0 }}
        {config}
    """)
    command = [binaries / "glovebox-executor", "--config", "executor.toml"]
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            _, _, port = server.stdout.readline().decode().strip().rpartition(":")
            assert port, (directory / "log").read_text()
            files = {"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}
            paths = {name: str(directory / file) for name, file in files.items()}
            yield {"executor": f"localhost:{port}", **paths}
        finally:
            server.terminate()


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_sleeping(session: glovebox.Session) -> bool:
    return session.run(command=["pgrep", "--full", "--exact", SLEEP]).succeeded
