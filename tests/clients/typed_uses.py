"""For mypy to check, and never to run. A line that it must reject ends with the error's code."""

from datetime import datetime
from typing import assert_never, assert_type

import glovebox
from glovebox.v1 import executor_pb2


def outcomes(result: glovebox.Result, process: glovebox.ProcessInfo) -> None:
    print(result.outcome == "exited", result.outcome == glovebox.Outcome.MEMORY_LIMIT)
    print(result.outcome in ("exited", "signaled"), result.outcome.upper())
    counts: dict[str, int] = {result.outcome: 1}
    print(counts, process.outcome == "exited")
    print(result.outcome == "timeout")  # error: comparison-overlap
    print(process.outcome == "timeout")  # error: comparison-overlap
    print(result.isolation == "vm")  # error: comparison-overlap


def usage(result: glovebox.Result) -> None:
    assert_type(result.wall_seconds + result.cpu_seconds, float)
    assert_type(result.peak_memory + result.other_processes_killed, int)
    assert_type(result.details.usage.wall_time.seconds, int)
    result.details.usage.wall_time.minutes = 1  # error: attr-defined


def stubs(client: glovebox.Client, error: glovebox.GloveboxError) -> None:
    answer = client.executor().ListLanguages(executor_pb2.ListLanguagesRequest())
    assert_type(answer.languages[0].name, str)
    assert_type(error.code.name, str)
    client.executor().ListLanguages(executor_pb2.Limits())  # error: arg-type


def sessions(client: glovebox.Client) -> None:
    with client.session(live=True) as session:
        assert_type(session.run(command=["ls"], cwd="/tmp"), glovebox.Result)
        assert_type(client.session(snapshot=session.snapshot()).info().expire_time, datetime)
        assert_type(client.attach_session(session.id).read_file("a"), bytes)
        assert_type(session.try_read_files(["a"])["a"], bytes | glovebox.FileFailure)
        with session.forward(80) as forward, session.connect(80) as connection:
            connection.send(forward.url)
        client.run("1", timeout=3)  # error: call-arg
        client.run("1", cwd="/tmp")  # error: call-arg
        session.write_file("a", 5)  # error: arg-type
        print(session.stat("a").kind == "folder")  # error: comparison-overlap
        print(session.try_delete_files(["a"])[0].reason == "missing")  # error: comparison-overlap


async def processes(client: glovebox.AsyncClient) -> None:
    async with await client.session(live=True) as session:
        process = await session.start_process(command=["make"], cwd="src")
        async for event in process.follow():
            match event:
                case glovebox.OutputChunk():
                    assert_type(event.data, bytes)
                case glovebox.DroppedOutput():
                    assert_type(event.size_bytes, int)
                case glovebox.ProcessInfo():
                    assert_type(event.exit_code, int | None)
                case _:
                    assert_never(event)
        process.kill()  # error: unused-coroutine
