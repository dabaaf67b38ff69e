"""The installed package. The executor has one slot and no queue."""

import asyncio
import codecs
import os
import threading
from contextlib import closing
from pathlib import Path

import glovebox
import grpc
import pytest

INJECTION = "import os\nfrom flask import request\nos.system(request.args['host'])\n"
FOREVER = "import time\nprint('began', flush=True)\ntime.sleep(250)"
LONG = glovebox.Limits(wall_seconds=280)
# Longer than any wait on a loaded machine, and shorter than FOREVER.
HANG_TIMEOUT = 90


@pytest.fixture
def client():
    with glovebox.Client(patience=HANG_TIMEOUT) as client:
        yield client


def test_the_usual_job_is_three_lines():
    result = glovebox.run("print(6 * 7)")
    assert (result.stdout, result.exit_code, result.outcome) == ("42\n", 0, "exited")
    findings = glovebox.review({"app.py": INJECTION}).findings
    assert [it.rule_id for it in findings] == ["python.command-injection"]


def test_a_run_can_ask_for_a_cell(client):
    assert client.run("pass").isolation == "container"
    assert client.run("pass", isolation="cell").isolation == "cell"
    with pytest.raises(ValueError, match="'cells'"):
        client.run("pass", isolation="cells")


def test_the_wheel_has_its_types():
    package = Path(glovebox.__file__).parent
    assert package.parent.name == "site"
    assert (package / "py.typed").is_file() and (package / "v1/executor_pb2.pyi").is_file()


def test_every_option_reaches_the_program(client):
    result = client.run(
        language="bash",
        files={"a.txt": "é", "go.sh": 'cat - a.txt; echo "$1 $X" >&2; cp a.txt b.out; exit 3'},
        entrypoint="go.sh",
        args=["one"],
        env={"X": "two"},
        stdin=b"\xff",
        collect=["*.out"],
        limits=LONG,
    )
    assert result.stdout_bytes == b"\xff\xc3\xa9"
    assert (result.stderr, result.exit_code, result.succeeded) == ("one two\n", 3, False)
    assert result.files == {"b.out": "é".encode()}


def test_a_source_can_include_another(client):
    files = {"answer.c": "int answer() { return 42; }"}
    code = '#include "answer.c"\nint main() { return answer(); }'
    assert client.run(code, language="c", files=files).outcome == "compile_failed"
    result = client.run(code, language="c", files=files, compile_entrypoint_only=True)
    assert result.exit_code == 42


def test_run_files_do_not_compile_the_program_again(client):
    code = '#include <stdio.h>\nint main() { putchar(fgetc(fopen("data.txt", "r"))); }'
    code += f"// Not compiled before: {os.urandom(8).hex()}"
    first, second = (
        client.run(code, language="c", run_files={"data.txt": data}, isolation="cell")
        for data in "ab"
    )
    assert (first.stdout, second.stdout) == ("a", "b")
    assert first.details.compile_usage.cpu_time.ToNanoseconds() > 0
    assert second.details.compile_usage.cpu_time.ToNanoseconds() == 0


def test_stdin_buffering_the_stack_and_strict_compiling_can_be_chosen(client):
    code = """import os, resource, sys
print(sys.stdin.seekable(), resource.getrlimit(resource.RLIMIT_STACK)[0] == 3 << 20)
os.write(1, b"direct\\n")"""
    assert client.run(code, isolation="cell").stdout == "False False\ndirect\n"
    limits = glovebox.Limits(stack_bytes=3 << 20)
    chosen = {"seekable_stdin": True, "buffered_output": True, "limits": limits}
    assert client.run(code, isolation="cell", **chosen).stdout == "direct\nTrue True\n"
    assert client.run("(", isolation="cell").outcome == "exited"
    assert client.run("(", isolation="cell", strict_compile=True).outcome == "compile_failed"


def test_a_suite_reports_each_test(client):
    tests = """import pytest
def test_right(): pass
def test_wrong(): assert 1 + 1 == 3
def test_later(): pytest.skip()
def test_broken(no_such_fixture): pass"""
    suite = {"files": {"test_a.py": tests}, "test_framework": "pytest", "limits": LONG}
    result = client.run(isolation="cell", **suite)
    assert [(test.suite, test.name, test.status) for test in result.tests] == [
        ("test_a.py", "test_right", glovebox.TestStatus.PASSED),
        ("test_a.py", "test_wrong", glovebox.TestStatus.FAILED),
        ("test_a.py", "test_later", glovebox.TestStatus.SKIPPED),
        ("test_a.py", "test_broken", glovebox.TestStatus.ERROR),
    ]
    right, wrong, *_ = result.tests
    assert right.passed and not wrong.passed and not result.succeeded
    assert "== 3" in wrong.message and "def test_wrong" in wrong.details and wrong.seconds > 0
    assert result.test_summary == glovebox.TestSummary(
        passed=1, failed=1, errors=1, skipped=1, complete=True, message=""
    )
    plain = client.run("pass", isolation="cell")
    assert (plain.tests, plain.test_summary) == ((), None)


def test_a_limit_is_an_outcome_and_a_refusal_is_an_error(client):
    result = client.run(FOREVER, limits=glovebox.Limits(wall_seconds=0.2))
    assert (result.outcome, result.exit_code) == ("wall_time_limit", None)
    with pytest.raises(glovebox.GloveboxError, match="unknown language") as caught:
        client.run("1", language="cobol")
    error = caught.value
    assert (error.code, error.reason) == (grpc.StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT")
    assert error.never_started


def test_mistakes_are_named_before_anything_is_sent(client, monkeypatch):
    with pytest.raises(TypeError, match="unknown option: timeout"):
        client.run("1", timeout=1)
    with pytest.raises(TypeError, match="args takes a list"):
        client.run("1", args="one")
    with pytest.raises(ValueError, match="HOST:PORT"):
        glovebox.Client(executor="localhost").run("1")
    monkeypatch.delenv("GLOVEBOX_KEY")
    with pytest.raises(ValueError, match="GLOVEBOX_KEY"):
        glovebox.run("1")


def test_a_full_executor_is_tried_again_and_closing_a_stream_kills_its_program(client):
    with closing(client.stream(FOREVER, limits=LONG)) as events:
        next(event for event in events if event.stdout)
        with glovebox.Client(patience=0) as hasty, pytest.raises(glovebox.GloveboxError) as caught:
            hasty.run("1")
        assert caught.value.reason == "QUEUE_FULL" and caught.value.retry_after > 0
        closer = threading.Timer(0.5, events.close)
        closer.start()
        assert client.run("print(1)").stdout == "1\n"
        closer.join()


def test_a_session_keeps_variables_and_files(client):
    large = os.urandom(1_200_000)
    with client.session() as session:
        session.write_files({"in/large": large, "in/empty": b""})
        session.run("import os; n = os.path.getsize('in/large'); os.symlink('large', 'in/link')")
        assert session.run("n + 1").value == "1200001"
        with pytest.warns(UserWarning, match="in/link"):
            assert session.read_files("in/*") == {"in/large": large, "in/empty": b""}
    with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_FOUND"):
        session.run("n")
    session.close()


def test_a_clearance_covers_one_program(client):
    clearance = client.review_program("print(1)").clearance
    assert client.run("print(1)", clearance=clearance).stdout == "1\n"
    with pytest.raises(glovebox.GloveboxError, match="CLEARANCE_REFUSED"):
        client.run("print(2)", clearance=clearance)


def test_the_executor_cannot_pose_as_the_reviewer():
    with (
        glovebox.Client(reviewer=os.environ["GLOVEBOX_EXECUTOR"]) as client,
        pytest.raises(glovebox.GloveboxError, match=r"(?i)verif|peer name"),
    ):
        client.review({"a.py": "1"})


def test_credentials_saved_on_windows_and_a_list_of_addresses(tmp_path):
    saved = {}
    for name, mark, encoding in [("ca", codecs.BOM_UTF8, "utf-8"), ("key", b"", "utf-16")]:
        text = Path(os.environ[f"GLOVEBOX_{name.upper()}"]).read_text().replace("\n", "\r\n")
        saved[name] = tmp_path / name
        saved[name].write_bytes(mark + text.encode(encoding))
    address = os.environ["GLOVEBOX_REVIEWER"]
    with glovebox.Client(reviewer=f"{address}, {address}\r", **saved) as client:
        assert client.review({"a.py": "x = 1"}).summary.passed


def test_the_async_client_does_the_same():
    async def use():
        async with glovebox.AsyncClient(patience=HANG_TIMEOUT) as client:
            results = await asyncio.gather(*(client.run(f"print({n})") for n in range(3)))
            assert [result.stdout for result in results] == ["0\n", "1\n", "2\n"]
            assert not (await client.review({"app.py": INJECTION})).summary.passed
            assert (await client.review_program("print(1)")).clearance
            async with await client.session() as session:
                await session.write_files({"a": "text"})
                assert (await session.run("open('a').read()")).value == "'text'"
                assert await session.read_files("*") == {"a": b"text"}
            with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_FOUND"):
                await session.run("1")

    asyncio.run(use())


def test_cancelling_a_task_kills_its_program():
    async def use():
        async with glovebox.AsyncClient(patience=HANG_TIMEOUT) as client:
            began = asyncio.Event()

            async def follow():
                async for event in client.stream(FOREVER, limits=LONG):
                    if event.stdout:
                        began.set()

            task = asyncio.create_task(follow())
            await asyncio.wait_for(began.wait(), HANG_TIMEOUT)
            task.cancel()
            assert (await client.run("print(1)")).stdout == "1\n"

    asyncio.run(use())
