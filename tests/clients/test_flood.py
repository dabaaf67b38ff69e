"""More runs than the executor takes. It has one slot, and a short queue that soon times out."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import glovebox
import pytest

LONG = glovebox.Limits(wall_seconds=280)
# Each run outlasts the queue's timeout, and the first alone outlasts this.
HANG_TIMEOUT = 2
SCRIPTS = ["sleep 3; echo 0"] + [f"sleep 0.2; echo {number}" for number in range(1, 6)]
OUTPUTS = [f"{number}\n" for number in range(6)]


def test_gathered_runs_all_give_their_results():
    async def use():
        async with glovebox.AsyncClient(patience=HANG_TIMEOUT) as client:
            first = client.stream(SCRIPTS[0], language="bash", limits=LONG)
            started = await anext(first)

            async def finish():
                return glovebox.Result.gather([started] + [event async for event in first])

            others = (client.run(script, language="bash", limits=LONG) for script in SCRIPTS[1:])
            return await asyncio.gather(finish(), *others)

    assert [result.stdout for result in asyncio.run(use())] == OUTPUTS


def test_threads_all_get_their_results():
    with glovebox.Client(patience=HANG_TIMEOUT) as client, ThreadPoolExecutor(6) as threads:
        first = client.stream(SCRIPTS[0], language="bash", limits=LONG)
        next(first)
        results = [threads.submit(glovebox.Result.gather, first)]
        results += [threads.submit(client.run, it, language="bash") for it in SCRIPTS[1:]]
        assert [result.result().stdout for result in results] == OUTPUTS


def test_threads_that_keep_no_client_all_get_their_results():
    # There are more of them than the connections that one caller may have.
    with ThreadPoolExecutor(12) as threads:
        runs = [threads.submit(glovebox.run, f"echo {n}", language="bash") for n in range(12)]
        assert [run.result().stdout for run in runs] == [f"{n}\n" for n in range(12)]


def test_a_stuck_executor_is_an_error_and_a_deadline_holds():
    async def flood():
        async with glovebox.AsyncClient(patience=1) as client:
            runs = (client.run("1") for _ in range(50))
            return await asyncio.gather(*runs, return_exceptions=True)

    async def hurry():
        async with glovebox.AsyncClient(patience=3600) as client, asyncio.timeout(0.5):
            await client.run("1")

    with glovebox.Client(patience=90) as holder:
        with closing(holder.stream("sleep 270", language="bash", limits=LONG)) as events:
            next(events)
            errors = asyncio.run(flood())
            assert {error.reason for error in errors} <= {"QUEUE_FULL", "QUEUE_TIMEOUT"}
            assert all(error.never_started for error in errors)
            with pytest.raises(TimeoutError):
                asyncio.run(hurry())
        assert holder.run("print(1)").stdout == "1\n"
