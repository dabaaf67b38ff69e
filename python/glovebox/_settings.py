"""Where the services are, and the credentials for them."""

import codecs
import os
import socket
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

import grpc

Service = Literal["executor", "reviewer"]
ChannelOptions = list[tuple[str, str | int]]

_MAX_RESPONSE_BYTES = 256 << 20


class Settings(TypedDict, total=False):
    """Each setting defaults to an environment variable: `ca` to GLOVEBOX_CA, and so on."""

    #: HOST:PORT, or several with commas between.
    executor: str
    reviewer: str
    #: PEM files.
    ca: str | os.PathLike[str]
    cert: str | os.PathLike[str]
    key: str | os.PathLike[str]
    #: The DNS name that the service's certificate must carry.
    executor_name: str
    reviewer_name: str


class Endpoint(NamedTuple):
    """The address, server name and credentials of one connection."""

    target: str
    name: str
    ca: bytes
    cert: bytes
    key: bytes

    def channel_arguments(self) -> tuple[str, grpc.ChannelCredentials, ChannelOptions]:
        """What `secure_channel` takes."""
        options: ChannelOptions = [
            ("grpc.ssl_target_name_override", self.name),
            ("grpc.lb_policy_name", "round_robin"),
            ("grpc.max_receive_message_length", _MAX_RESPONSE_BYTES),
            # A call that waits for a quiet process must notice a connection that died silently.
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.http2.max_pings_without_data", 0),
        ]
        return self.target, grpc.ssl_channel_credentials(self.ca, self.key, self.cert), options


def endpoint(settings: Settings, service: Service, address: str = "") -> Endpoint:
    """The endpoint for `address`, or for every replica of `service` if that is empty."""
    target = _target(address or _setting(settings, service))
    ca, cert, key = (_read_pem(_setting(settings, name)) for name in ("ca", "cert", "key"))
    # grpcio cannot check a URI SAN. Each service's certificate also has a DNS name of its own, and
    # checking that keeps an executor from posing as the reviewer just the same.
    name = _setting(settings, f"{service}_name", default=f"{service}.glovebox.internal")
    return Endpoint(target, name, ca, cert, key)


def executors(settings: Settings) -> list[str]:
    """The address of each executor. If there is just one, it is empty, as `endpoint` takes it."""
    listed = _split(_setting(settings, "executor"))
    try:
        found = _resolve(listed)
    except socket.gaierror:
        # Connecting then either reports that, or succeeds over IPv6.
        return [""]
    return found if len(found) > 1 else [""]


def _setting(settings: Settings, name: str, default: str = "") -> str:
    variable = f"GLOVEBOX_{name.upper()}"
    given = settings.get(name)
    value = os.fspath(given) if isinstance(given, str | os.PathLike) else os.getenv(variable, "")
    if not (value := str(value).strip() or default):
        raise ValueError(f"pass `{name}`, or set {variable}")
    return value


def _target(addresses: str) -> str:
    """gRPC follows one DNS name as it changes, but takes a list only as fixed IP addresses."""
    listed = _split(addresses)
    return f"dns:///{listed[0]}" if len(listed) == 1 else "ipv4:" + ",".join(_resolve(listed))


def _split(addresses: str) -> list[str]:
    listed = addresses.replace(",", " ").split()
    for address in listed:
        host, _, port = address.rpartition(":")
        if not host or not port.isdecimal():
            raise ValueError(f"{address!r} is not an address of the form HOST:PORT")
    return listed


def _resolve(addresses: list[str]) -> list[str]:
    sockets: set[str] = set()
    for address in addresses:
        host, _, port = address.rpartition(":")
        found = socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_STREAM)
        sockets.update(f"{ip}:{port}" for *_, (ip, *_) in found)
    return sorted(sockets)


def _read_pem(path: str) -> bytes:
    """Reads a PEM file saved as UTF-8, or as UTF-16 with a byte-order mark."""
    saved = Path(path).read_bytes()
    wide = saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = saved.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return "".join(line.strip() + "\n" for line in text.splitlines()).encode()
