"""Fixtures that several of the test files use."""

import pytest


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"
