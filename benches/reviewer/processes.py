"""Running commands and a reviewer, and reading what they cost."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

Word = str | Path

POLICY = """\
version = 1
[callers."spiffe://glovebox/client/*"]
rpcs = ["ReviewStream"]
"""

CONFIG = """\
policy.file = "{pki}/policy.toml"
audit = {{ dir = "{audit}", key = "{pki}/signing/reviewer-audit.key" }}
[server]
listen = "127.0.0.1:0"
tls = {{ ca = "{pki}/ca.pem", cert = "{pki}/reviewer.pem", key = "{pki}/reviewer.key" }}
"""


@dataclass
class Run:
    """What a command printed, and what it and the children that it waited for used."""

    wall: float
    cpu: float
    peak_bytes: int
    output: str


def pinned(cores: Iterable[int], command: Sequence[Word]) -> list[Word]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def run(
    command: Sequence[Word], directory: Path, variables: Mapping[str, str] | None = None
) -> Run:
    """Runs a command that exits with 0, or with 1 if it has findings."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=_environment() | dict(variables or {}),
            stdout=output,
            stderr=errors,
        )
        cpu, peak_bytes = _reap(process)
        wall = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, 1):
            raise RuntimeError(f"{command} failed: {errors.read()}")
        return Run(wall, cpu, peak_bytes, output.read())


def _environment() -> dict[str, str]:
    """Without the user's settings, and without their cache."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GLOVEBOX_")}
    return kept | {"GLOVEBOX_NO_CACHE": "1"}


@contextmanager
def empty_cache() -> Iterator[dict[str, str]]:
    """The variables that give the embedded reviewer a new cache on disk."""
    with tempfile.TemporaryDirectory() as directory:
        yield {"XDG_CACHE_HOME": directory, "GLOVEBOX_NO_CACHE": "0"}


def _reap(process: "subprocess.Popen[bytes]") -> tuple[float, int]:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


@dataclass
class Server:
    """A reviewer with mTLS, a policy and an audit trail."""

    pid: int
    client_variables: dict[str, str]
    #: Its own and its workers', known once it has stopped.
    cpu: float = 0.0

    def peak_bytes(self) -> int:
        """The sum of the peaks of the service and of each worker."""
        family = [it for it in statuses() if str(self.pid) in (it["Pid"], it["PPid"])]
        if len(family) < 2:
            raise RuntimeError("the reviewer's workers were not found in /proc")
        return sum(int(it["VmHWM"].split()[0]) * 1024 for it in family)


def statuses() -> Iterator[dict[str, str]]:
    for file in Path("/proc").glob("[0-9]*/status"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = (line.partition(":") for line in file.read_text().splitlines())
            yield {name: value.strip() for name, _, value in fields}


def make_certificates(binaries: Path, pki: Path) -> None:
    run([binaries / "glovebox", "certs", "init", "--dir", pki], pki.parent)
    (pki / "policy.toml").write_text(POLICY)


@contextmanager
def serve(binaries: Path, pki: Path, cores: Iterable[int]) -> Iterator[Server]:
    """Starts a new reviewer, which has no cache and no workers yet."""
    with tempfile.TemporaryDirectory() as name:
        config, log = Path(name, "reviewer.toml"), Path(name, "log")
        config.write_text(CONFIG.format(pki=pki, audit=Path(name, "audit")))
        with log.open("w") as errors:
            process = subprocess.Popen(
                pinned(cores, [binaries / "glovebox-review", "--config", config]),
                env=_environment(),
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        assert process.stdout is not None
        _, _, port = process.stdout.readline().decode().strip().rpartition(":")
        server = Server(
            process.pid,
            {
                "GLOVEBOX_REVIEWER": f"localhost:{port}",
                "GLOVEBOX_CA": str(pki / "ca.pem"),
                "GLOVEBOX_CERT": str(pki / "client.pem"),
                "GLOVEBOX_KEY": str(pki / "client.key"),
            },
        )
        try:
            if not port:
                raise RuntimeError(f"the reviewer did not start: {log.read_text()}")
            yield server
        finally:
            os.kill(process.pid, signal.SIGTERM)
            server.cpu, _ = _reap(process)
            process.stdout.close()
