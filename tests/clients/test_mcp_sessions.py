"""The tools of `glovebox mcp` for sessions, files and processes."""

import base64
import re
from urllib.parse import urlsplit

import anyio
import pytest
from mcp_calls import (
    EMBEDDED,
    HANG_TIMEOUT,
    REMOTE,
    Session,
    call,
    connect,
    eventually,
    open_session,
    refusal,
)

pytestmark = pytest.mark.anyio

PATIENT = {"wait_seconds": HANG_TIMEOUT}


@pytest.fixture(scope="module", params=[REMOTE, EMBEDDED], ids=["remote", "embedded"])
async def session(request):
    async with connect(request.param, "--trim", "1KiB", "--forward-ports") as client:
        yield Session(client, await open_session(client))


def encoded(data):
    return base64.b64encode(data).decode()


async def test_sending_files_runs_nothing(session):
    for files in [{"sent/table.csv": "a,b\n"}, {"sent/tidy.py": "open('sent/ran', 'w')"}]:
        (text,) = await session.call("run", files=files)
        assert text.startswith("wrote 1 file; nothing was run")
    assert await session.bash("ls", working_directory="sent") == "table.csv\ntidy.py\n"


async def test_files_are_written_listed_moved_and_deleted(session):
    files = {"/tmp/t/go": "#!/bin/sh\necho went", "/tmp/t/d/é\n": ""}
    assert await session.call("write_files", files=files) == ["wrote 2 files"]
    assert await session.bash("ln -s go link; ./link", working_directory="/tmp/t") == "went\n"
    (listed,) = await session.call("list_files", path="/tmp/t", depth=2)
    assert listed.splitlines() == [
        "files:",
        "/tmp/t/d/",
        "/tmp/t/d/é\\n (0 bytes)",
        "/tmp/t/go (19 bytes, executable)",
        "/tmp/t/link -> go",
    ]
    move = {"source": "/tmp/t/go", "destination": "/tmp/t/link"}
    assert "(ALREADY_EXISTS)" in await session.refusal("move_file", **move)
    await session.call("move_file", overwrite=True, **move)
    error = await session.refusal("delete_files", paths=["/tmp/t/link", "/tmp/t/d", "/tmp/t/go"])
    assert re.fullmatch(r'1 of 3 deleted.*\n"/tmp/t/d": .*\n"/tmp/t/go": .*\(NOT_FOUND\)', error)
    await session.call("delete_files", paths=["/tmp/t/d"], recursive=True)
    assert await session.call("list_files", path="/tmp/t") == ["no files"]

    await session.bash("touch /tmp/t/{100..299}")
    listed, note = await session.call("list_files", path="/tmp/t")
    assert note.startswith(f"[glovebox: {200 - listed.count('bytes')} more not shown")


async def test_a_long_file_is_read_in_pages_of_lines_or_of_bytes(session):
    text = "".join(f"line {number:04}\n" for number in range(1, 251))
    data = bytes(range(256)) * 4
    await session.call("write_files", files={"~/log": text}, base64_files={"~/bin": encoded(data)})
    assert await session.call("read_file", path="~/log") == [
        'file "~/log", lines 1 to 102 of 250:\n' + text[:1020],
        "[glovebox: no more fits; go on with first_line 103]",
    ]
    assert await session.call("read_file", path="~/log", first_line=-2, line_count=1) == [
        'file "~/log", lines 249 to 249 of 250:\nline 0249\n'
    ]
    first, note = await session.call("read_file", path="~/bin", base64=True)
    assert note.endswith("offset 768]")
    (rest,) = await session.call("read_file", path="~/bin", base64=True, offset=768)
    assert base64.b64decode(first.split("\n")[1] + rest.split("\n")[1]) == data
    assert "set base64" in await session.refusal("read_file", path="~/bin")

    await session.call("write_files", files={"large": "x" * (5 << 20)})
    assert await session.bash("wc -c < large") == f"{5 << 20}\n"
    edit = {"path": "large", "old_text": "x", "new_text": "y"}
    assert "larger than the 4 MiB" in await session.refusal("edit_file", **edit)


async def test_edits_keep_the_rest_of_a_file_and_none_is_lost(session):
    def saved(word):
        return "".join(f"é {word} {number}\r\n" for number in range(6)).encode("utf-16")

    async def edit(number):
        change = {"old_text": f"old {number}\n", "new_text": f"new {number}\n"}
        assert await session.call("edit_file", path="e.txt", **change) == [
            f"1 replacement, on line {number + 1}"
        ]

    await session.call("write_files", base64_files={"e.txt": encoded(saved("old"))})
    await session.bash("chmod 740 e.txt")
    for old_text, words in [("old", "more than once, on lines 1, 2, 3"), ("odd", "not in the")]:
        error = await session.refusal("edit_file", path="e.txt", old_text=old_text, new_text="")
        assert error.startswith('"e.txt" was not changed') and words in error
    async with anyio.create_task_group() as edits:
        for number in range(6):
            edits.start_soon(edit, number)
    assert await session.bash("stat -c %a e.txt; base64 -w0 e.txt") == "740\n" + encoded(
        saved("new")
    )


async def test_bad_calls_name_the_cause_and_keep_the_session(session):
    await session.call("write_files", files={"one": "1"})
    for tool, arguments, words in [
        ("write_files", {}, "nothing to write"),
        ("write_files", {"base64_files": {"a": "not base64!"}}, '"a" is not base64'),
        ("write_files", {"files": {"a": ""}, "base64_files": {"a": ""}}, "in both"),
        ("write_files", {"files": {"/usr/a": "", "a": ""}}, "1 of 2 written"),
        ("read_file", {"path": "absent"}, "(NOT_FOUND)"),
        ("read_file", {"path": "/work"}, "(IS_DIRECTORY)"),
        ("read_file", {"path": "/usr/bin/env"}, "(OUTSIDE)"),
        ("read_file", {"path": "one", "first_line": 2}, "the last line is 1"),
        ("read_file", {"path": "one", "offset": 0}, "only for base64"),
        ("list_files", {"path": "one"}, "(NOT_DIRECTORY)"),
        ("run", {"code": "1", "working_directory": "absent"}, "working_directory"),
        ("start_process", {}, "nothing to start"),
        ("read_process", {"process_id": "none", "offset": -1}, "PROCESS_NOT_FOUND"),
        ("read_process", {"process_id": "none", "wait_seconds": 601}, "from 0 to 600"),
        ("signal_process", {"process_id": "none", "signal": "DIE"}, "TERM"),
        ("forward_port", {"port": 8999}, "PORT_CLOSED"),
    ]:
        assert words in await session.refusal(tool, **arguments), (tool, arguments)
    assert await session.bash("cat one") == "1"


async def test_commands_run_at_once(session):
    async with anyio.create_task_group() as runs:
        for own, other in ["xy", "yx"]:
            runs.start_soon(session.bash, f"touch {own}; until [ -e {other} ]; do sleep .05; done")


async def test_a_process_takes_input_and_is_read_from_an_offset(session):
    code = "import sys\nfor line in sys.stdin: print(eval(line), flush=True)\nsys.exit('bye')"
    process = {"process_id": await session.start(code=code)}
    assert await session.call("read_process", wait_seconds=0.05, **process) == [
        "running\nnext offset: 0"
    ]
    await session.call("send_input", text="'€' * 400 + '!'\n", **process)
    first, stdout = await session.call("read_process", wait_for="!\n", **process, **PATIENT)
    assert first == "running\nnext offset: 1023\n179 more bytes are there to read"
    assert stdout == "stdout:\n" + "€" * 341
    await session.call("send_input", close=True, **process)
    assert await session.call("read_process", offset=1023, **process, **PATIENT) == [
        "exit code 1\nnext offset: 1206",
        "stdout:\n" + "€" * 59 + "!\n",
        "stderr:\nbye\n",
    ]
    assert (await session.call("read_process", offset=-2, **process))[1] == "stderr:\ne\n"
    [late] = await session.call("signal_process", **process)
    assert late.startswith("it had already ended: exit code 1;")

    flood = await session.start(command=["head", "-c", "3M", "/dev/zero"])
    first, _ = await session.call("read_process", process_id=flood, **PATIENT)
    assert "bytes before this output are no longer kept" in first


async def test_the_user_reaches_a_server_until_its_session_is_deleted(session):
    own = Session(session.client, await open_session(session.client))
    await own.call("write_files", files={"site/index.html": "hello"})
    command = ["python3", "-u", "-m", "http.server", "8000", "--bind", "127.0.0.1"]
    process = {"process_id": await own.start(command=command, working_directory="site")}
    await own.call("read_process", wait_for="Serving", **process, **PATIENT)
    (text,) = await own.call("forward_port", port=8000)
    assert await own.call("forward_port", port=8000) == [text]
    url = urlsplit(text.removeprefix("url: "))
    assert url.hostname == "127.0.0.1"
    async with await anyio.connect_tcp(url.hostname, url.port) as stream:
        await stream.send(b"GET / HTTP/1.0\r\n\r\n")
        assert b"".join([part async for part in stream]).endswith(b"\r\n\r\nhello")

    assert (await own.call("list_processes"))[0].endswith("; running")
    await own.call("signal_process", signal="sigkill", **process)
    assert (await own.call("read_process", **process, **PATIENT))[0].startswith("signaled")

    async def is_closed():
        sockets = await anyio.Path("/proc/net/tcp").read_text()
        return f"0100007F:{url.port:04X} 00000000:0000 0A" not in sockets

    assert not await is_closed()
    await own.call("delete_session")
    await eventually(is_closed)


async def test_a_snapshot_starts_a_session_with_the_same_files_and_limits(session):
    client = session.client
    first = Session(client, await open_session(client, memory_mib=600, processes=99))
    await first.bash("head -c 100M /dev/zero > big && rm big; echo kept > ~/a")
    saved, _ = await first.call("create_snapshot")
    snapshot = {"snapshot_id": saved.removeprefix("snapshot_id: ")}
    await first.call("delete_session")
    copy = Session(client, await open_session(client, disk_mib=70, **snapshot))
    assert await copy.bash("cat ~/a") == "kept\n"
    (listed,) = await call(client, "list_sessions")
    limits = "600 MiB of memory, 70 MiB of disk, up to 99 processes"
    assert f"session {copy.id}: python, live, {limits}" in listed
    assert snapshot["snapshot_id"] in listed and first.id not in listed
    await call(client, "delete_snapshot", **snapshot)
    assert "SNAPSHOT_NOT_FOUND" in await refusal(client, "create_session", **snapshot)
    await copy.call("delete_session")


async def test_a_session_outlasts_its_idle_timeout_only_while_a_job_runs():
    async with connect(REMOTE) as client:
        working, idle = [Session(client, await open_session(client)) for _ in range(2)]
        process = {"process_id": await working.start(command=["cat"])}
        await working.call("extend_session", idle_seconds=12)
        await idle.call("extend_session", idle_seconds=13)

        async def has_ended(session):
            return session.id not in (await call(client, "list_sessions"))[0]

        await eventually(lambda: has_ended(idle))
        assert await working.call("read_process", **process) == ["running\nnext offset: 0"]
        await working.call("send_input", close=True, **process)
        await working.call("extend_session", idle_seconds=1)
        await eventually(lambda: has_ended(working))
        assert "idle_seconds" in await working.refusal("run", code="1")
