"""Generates the stubs from proto/ into the wheel, so that they cannot fall behind the contract."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Stubs(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        out, proto = Path(self._scratch.name), Path(self.root, "proto")
        outputs = [f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
        sources = sorted(str(path.relative_to(proto)) for path in proto.glob("glovebox/v1/*.proto"))
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources]
        subprocess.run(protoc, cwd=proto, check=True)
        (out / "glovebox/v1/__init__.py").touch()
        build_data["force_include"][str(out / "glovebox/v1")] = "glovebox/v1"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
