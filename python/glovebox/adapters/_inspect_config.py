"""The forms in which an Inspect task can configure its sandbox."""

import tomllib
from pathlib import Path

from pydantic import BaseModel

from ._config import SandboxConfig


class GloveboxConfig(SandboxConfig, frozen=True):
    """The configuration in `SandboxEnvironmentSpec("glovebox", ...)`."""

    #: A Bash script that runs once. Every sample starts with the files that it leaves.
    setup: str = ""
    #: The network that `setup` has, if it is not `network`.
    setup_network: str | None = None
    #: How long the next sample waits for a session to become free.
    wait_seconds: float = 3600


def resolve(config: BaseModel | str | None) -> GloveboxConfig:
    """Text is a language's name, or the path of a TOML file."""
    if isinstance(config, GloveboxConfig):
        return config
    if not config:
        return GloveboxConfig()
    if isinstance(config, str):
        path = Path(config)
        if path.suffix == ".toml":
            return _load(path)
        # Inspect makes a path of any text that names something in the task's directory.
        if path.is_dir() or (path.name == config and not path.is_file()):
            return GloveboxConfig(language=path.name)
    raise ValueError(
        "the glovebox sandbox takes a language's name, a .toml file or a GloveboxConfig, "
        f"and builds no image from a Dockerfile or a Compose file; it was given {config!r}"
    )


def _load(path: Path) -> GloveboxConfig:
    try:
        return GloveboxConfig.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
