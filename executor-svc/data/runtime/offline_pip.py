"""In a sandbox with no network, makes pip say so at once instead of trying again.

pip's own error is that the package has no versions. The Python image's `sitecustomize` runs this
file in every process whose command line mentions pip, so it also serves virtual environments.
"""

import os
import sys

PROGRAMS = ("pip", "pip3", f"pip3.{sys.version_info.minor}", "__pip-runner__.py")
ADVICE = (
    "WARNING: This sandbox has no network, so pip cannot reach {host}. To install a package, "
    "upload its wheels and run `pip install --no-index --find-links DIRECTORY NAME`, "
    "or use a sandbox that has a network."
)

refused: set[str] = set()


def is_pip() -> bool:
    if sys.argv[0] == "-m":
        # Python has not yet put the module's path in `argv`.
        return sys.orig_argv[-len(sys.argv)] in ("pip", "-mpip")
    return os.path.basename(sys.argv[0]) in PROGRAMS


def has_network() -> bool:
    try:
        with open("/proc/net/route", "rb") as routes:
            return len(routes.readlines()) > 1
    except OSError:
        return True


def refuse_other_hosts(event: str, arguments: tuple[object, ...]) -> None:
    """An audit hook. An index that the sandbox itself serves is still allowed."""
    if event != "socket.getaddrinfo":
        return
    host = str(arguments[0])
    if host in ("localhost", "sandbox", "0.0.0.0", "::1") or host.startswith("127."):
        return
    if host not in refused:
        refused.add(host)
        print(ADVICE.format(host=host), file=sys.stderr)
    raise OSError("this sandbox has no network")


if __name__ == "__main__" and is_pip() and not has_network():
    os.environ.setdefault("PIP_RETRIES", "0")
    sys.addaudithook(refuse_other_hosts)
