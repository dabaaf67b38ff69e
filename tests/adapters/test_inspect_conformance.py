"""Inspect's own checks of a sandbox."""

from collections.abc import AsyncIterator

import pytest
import pytest_asyncio
from glovebox.adapters.inspect_ai import GloveboxSandboxEnvironment
from inspect_ai.util import SandboxEnvironment, SandboxUserUnsupportedError
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

NEED_ROOT = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


def test_the_suite_has_the_documented_size() -> None:
    assert len(self_check.__all__) == 50
    assert set(self_check.__all__) > NEED_ROOT


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_sandbox() -> AsyncIterator[SandboxEnvironment]:
    environments = await GloveboxSandboxEnvironment.sample_init("checks", None, {})
    yield environments["default"]
    await GloveboxSandboxEnvironment.sample_cleanup("checks", None, environments, False)


@pytest.fixture
def sandbox_env(
    request: pytest.FixtureRequest, shared_sandbox: SandboxEnvironment
) -> SandboxEnvironment:
    if request.node.originalname in NEED_ROOT:
        reason = "it adds a user as root, and a sandbox has only the user nobody"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=SandboxUserUnsupportedError))
    return shared_sandbox
