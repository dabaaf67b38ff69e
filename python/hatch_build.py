"""Generates the stubs from proto/ into the wheel, so that they cannot fall behind the contract."""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

PROJECT = Path(__file__).resolve().parent

# A stub refuses a runtime older than its generator, and AutoGen requires protobuf 5.29. The
# generator of that version has no wheels for new Pythons. It writes the same stubs as ours but for
# the version that they name, which tests/adapters/test_packaging.py checks.
OLDEST_PROTOBUF = "5, 29, 0,"
GENERATOR_VERSION = re.compile(r"(?<=Domain\.PUBLIC,)(\s*\d+,){3}")


class Stubs(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        out, proto = Path(self._scratch.name), PROJECT / "proto"
        outputs = [f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
        sources = sorted(str(path.relative_to(proto)) for path in proto.glob("glovebox/v1/*.proto"))
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources]
        subprocess.run(protoc, cwd=proto, check=True)
        for stub in out.glob("glovebox/v1/*_pb2.py"):
            source = stub.read_text(encoding="utf-8")
            stub.write_text(GENERATOR_VERSION.sub(OLDEST_PROTOBUF, source), encoding="utf-8")
        (out / "glovebox/v1/__init__.py").touch()
        build_data["force_include"][str(out / "glovebox/v1")] = "glovebox/v1"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


class SharedMetadata(MetadataHookInterface):
    """Gives client/ everything but its name from this directory's pyproject.toml."""

    def update(self, metadata: dict[str, Any]) -> None:
        project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        metadata.update(project, name=metadata["name"])
