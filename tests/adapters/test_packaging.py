"""The package beside its frameworks, and without them."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import glovebox
import pytest

REPOSITORY = Path(__file__).parents[2]
EXTRAS = {
    "inspect_ai": "inspect",
    "deepagents": "deepagents",
    "smolagents": "smolagents",
    "autogen": "autogen",
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The Python of an environment with no extra, and the requirement of the first release."""
    directory = tmp_path_factory.mktemp("plain")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    requirements = [f"glovebox @ {(REPOSITORY / 'python').as_uri()}"]
    install = ["uv", "pip", "install", "--quiet", "--reinstall-package=glovebox"]
    subprocess.run([*install, "--python", directory, *requirements], check=True)
    return directory / "bin/python"


@pytest.mark.parametrize(("module", "extra"), EXTRAS.items())
def test_a_missing_extra_is_named(plain: Path, module: str, extra: str) -> None:
    code = f"import glovebox.adapters; print('imported'); import glovebox.adapters.{module}"
    ran = subprocess.run([plain, "-c", code], capture_output=True, text=True, check=False)
    assert ran.stdout == "imported\n"
    error = ran.stderr.splitlines()[-1]
    assert error.startswith(f"ModuleNotFoundError: this adapter needs the extra '{extra}'")
    assert error.endswith(f"pip install './python/client[{extra}]'")


def test_both_names_give_the_same_package(plain: Path) -> None:
    site = next(plain.parents[1].glob("lib/*/site-packages"))
    (first,) = importlib.metadata.distributions(name="glovebox", path=[str(site)])
    second = importlib.metadata.distribution("glovebox-client")
    assert (first.version, first.requires) == (second.version, second.requires)

    def files(distribution: importlib.metadata.Distribution) -> dict[str, str]:
        listed = [it for it in distribution.files if it.parts[0] == "glovebox" and it.hash]
        return {str(it): it.hash.value for it in listed}

    assert "glovebox/adapters/autogen.py" in files(first)
    assert files(first) == files(second)


def test_the_stubs_are_what_the_oldest_protobuf_would_generate(tmp_path: Path) -> None:
    """The build lowers the version that the stubs ask for, which is safe only while this holds."""
    assert importlib.metadata.version("protobuf").startswith("5.29.")
    sources = [it.relative_to(REPOSITORY / "proto") for it in REPOSITORY.glob("proto/*/v1/*.proto")]
    # This generator has wheels up to Python 3.13.
    generator = [
        "uv",
        "run",
        "--quiet",
        "--no-project",
        "--isolated",
        "--with=grpcio-tools==1.71.0",
    ]
    protoc = ["python", "-m", "grpc_tools.protoc", "-I.", f"--python_out={tmp_path}"]
    subprocess.run([*generator, *protoc, *sources], cwd=REPOSITORY / "proto", check=True)

    def code(stub: Path) -> str:
        return re.sub(r"(?m)^#.*|\s", "", stub.read_text())

    generated = {it.name: code(it) for it in tmp_path.rglob("*_pb2.py")}
    assert "executor_pb2.py" in generated
    installed = Path(glovebox.__file__).parent.rglob("*_pb2.py")
    assert {it.name: code(it) for it in installed} == generated
