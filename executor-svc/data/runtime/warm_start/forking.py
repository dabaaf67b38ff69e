"""The fork server. It puts a copy of this interpreter in each cell, confined as a program is.

supervisor/src/cell/fork_server.rs has the protocol. The cell's supervisor checks the confinement
before the copy gets a caller's code.
"""

import _socket
import ctypes
import os
import struct
import sys
from types import ModuleType

from native import c
from preloading import WORK_DIR

CONTROL = 3
PID_NAMESPACE = 0x20000000
#: The user, mount, network, IPC, UTS and cgroup namespaces.
OTHER_NAMESPACES = 0x5E020000
PR_SET_SECCOMP = 22
PR_CAPBSET_DROP = 24
SECCOMP_MODE_FILTER = 2
FILTER_INSTRUCTION_BYTES = 8
CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
NO_CAPABILITIES = bytes(24)
#: Stdin, stdout, stderr, requests and replies.
STANDBY_DESCRIPTORS = 5

# Looked up once, and not in every child.
fork, setns, prctl, capset = c.fork, c.setns, c.prctl, c.capset


def serve() -> None:
    """Returns only in a copy that is inside a cell."""
    sys.stdout.flush()
    sys.stderr.flush()
    # Libraries such as OpenBLAS stop their threads at the first fork.
    wait_for_child(fork() or os._exit(0))
    while True:
        os.write(CONTROL, b"r")
        seccomp_filter, (cell, supervisor) = receive(CONTROL)
        # This changes only where our children are born.
        child = fork() if setns(cell, PID_NAMESPACE) == 0 else -1
        if child == 0:
            try:
                return enter(seccomp_filter, cell, supervisor)
            except BaseException:  # noqa: BLE001 - a child must never go on as a second server
                os._exit(1)
        os.close(cell)
        os.close(supervisor)
        wait_for_child(child)


def enter(seccomp_filter: bytes, cell: int, supervisor: int) -> None:
    require(setns(cell, OTHER_NAMESPACES))
    confine(seccomp_filter)
    # Our parent is outside the cell. An orphan of ours becomes a child of the cell's PID 1.
    if os.fork():
        os._exit(0)
    os.setsid()
    # Descriptors 0 to 4 are taken, so none of those that arrive is overwritten.
    _, pipes = receive(supervisor)
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
    os.closerange(STANDBY_DESCRIPTORS, max(supervisor, *pipes) + 1)
    os.chdir(WORK_DIR)


def confine(seccomp_filter: bytes) -> None:
    capability = 0
    while prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0:
        capability += 1
    require(capset(CAPABILITY_HEADER, NO_CAPABILITIES))
    address = ctypes.cast(ctypes.c_char_p(seccomp_filter), ctypes.c_void_p).value
    program = struct.pack("HP", len(seccomp_filter) // FILTER_INSTRUCTION_BYTES, address)
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0))


def reseed(modules: dict[str, ModuleType]) -> None:
    """Gives this copy random numbers of its own. The standard library does that by itself."""
    if generator := modules.get("numpy.random"):
        generator.seed()


def receive(descriptor: int) -> tuple[bytes, list[int]]:
    """The next message on a socket, and the descriptors that came with it."""
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, descriptor)
    data, extras, _, _ = socket.recvmsg(4096, _socket.CMSG_SPACE(4 * STANDBY_DESCRIPTORS))
    socket.detach()
    if not data:
        os._exit(1)
    return data, list(memoryview(extras[0][2]).cast("i"))


def wait_for_child(pid: int) -> None:
    """A fork fails if the run's limit on processes has no room for it. The run then starts anew."""
    if pid > 0:
        os.waitpid(pid, 0)


def require(status: int) -> None:
    if status != 0:
        raise OSError("a system call failed")
