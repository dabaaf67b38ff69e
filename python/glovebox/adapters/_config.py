"""A sandbox's options as a Pydantic model, for the frameworks that save and load them."""

from pydantic import BaseModel

from .._requests import Limits
from ._sandbox import SandboxOptions


class SandboxConfig(BaseModel, frozen=True, extra="forbid"):
    language: str | None = None
    limits: Limits | None = None
    network: str = ""
    snapshot: str | None = None
    idle_seconds: float | None = None

    def options(self) -> SandboxOptions:
        return {
            "language": self.language,
            "limits": self.limits,
            "network": self.network,
            "snapshot": self.snapshot,
            "idle_seconds": self.idle_seconds,
        }
