"""One executor for all the tests, which the environment variables lead to."""

import os
from collections.abc import Iterator

import glovebox
import pytest
from support import PER_CALLER, executor


@pytest.fixture(scope="session", autouse=True)
def shared_executor(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    directory = tmp_path_factory.mktemp("executor")
    config = f"""
        sessions.per_caller = {PER_CALLER}
        networks.unused = {{ callers = ['*'], allow = ['unused.invalid'] }}
    """
    with executor(directory, config) as settings:
        os.environ.update({f"GLOVEBOX_{name.upper()}": it for name, it in settings.items()})
        # Inspect would keep its traces in the user's home.
        os.environ["XDG_DATA_HOME"] = str(directory)
        yield


@pytest.fixture
def client() -> Iterator[glovebox.Client]:
    """A test that uses this must also leave no session and no snapshot behind."""
    with glovebox.Client() as client:
        before = {it.id for it in client.list_sessions()}
        yield client
        assert {it.id for it in client.list_sessions()} <= before
        assert client.list_snapshots() == []
