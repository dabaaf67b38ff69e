"""The installed package, with pickle, copy and multiprocessing."""

import asyncio
import copy
import multiprocessing
import pickle

import glovebox
import pytest

# Reaching it is a hang, not slowness.
HANG_TIMEOUT = 90


@pytest.fixture(params=[copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def duplicate(request):
    return request.param


def test_an_error_can_be_pickled_and_copied(duplicate):
    with pytest.raises(glovebox.GloveboxError) as caught:
        glovebox.run("1", language="cobol")
    caught.value.add_note("while grading")
    error = duplicate(caught.value)
    assert type(error) is glovebox.GloveboxError and str(error) == str(caught.value)
    assert (error.code.name, error.reason) == ("INVALID_ARGUMENT", "INVALID_ARGUMENT")
    assert (error.never_started, error.retry_after) == (True, None)
    assert error.__notes__ == ["while grading"]


def test_results_clients_and_sessions_can_be_pickled_and_copied(duplicate):
    limits = glovebox.Limits(wall_seconds=80)
    with glovebox.Client() as client, client.session() as session:
        result = session.run("n = 6; n * 7", limits=limits)
        review = client.review({"a.py": "x = 1"})
        for value in (limits, result, result.displays[0], review):
            assert duplicate(value) == value
        assert duplicate(result).value == "42"
        assert duplicate(session).run("n").value == "6"
    with pytest.raises(ValueError, match="nowhere"):
        duplicate(glovebox.Client(executor="nowhere")).run("1")

    async def use():
        async with duplicate(glovebox.AsyncClient()) as client:
            return await client.run("print(1)")

    assert asyncio.run(use()).stdout == "1\n"


def run_in(language):
    return glovebox.run("print(6 * 7)", language=language)


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_a_pool_gives_results_and_raises_refusals(method):
    # The parent has used gRPC before it forks, and goes on using it.
    assert run_in("python").stdout == "42\n"
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(run_in, ["python"] * 3).get(HANG_TIMEOUT)
        assert [result.stdout for result in results] == ["42\n"] * 3
        with pytest.raises(glovebox.GloveboxError, match="unknown language"):
            pool.map_async(run_in, ["pyhton"]).get(HANG_TIMEOUT)
    assert run_in("python").stdout == "42\n"


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_pool_can_be_given_a_client_that_is_in_use(method):
    with glovebox.Client() as client:
        assert client.run("print(1)").stdout == "1\n"
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply_async(client.run, ["print(2)"]).get(HANG_TIMEOUT).stdout == "2\n"
        assert client.run("print(3)").stdout == "3\n"
