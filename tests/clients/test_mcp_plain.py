"""`glovebox mcp` under a policy that denies live sessions, and grants only the first RPCs."""

import anyio
import pytest
from mcp_calls import HANG_TIMEOUT, REMOTE, Session, call, connect

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def session():
    async with connect(REMOTE) as client:
        opened, note = await call(client, "create_session", memory_mib=600)
        assert "a plain session, because the executor's policy denies live ones" in note
        yield Session(client, opened.removeprefix("session_id: "))


@pytest.fixture(scope="module")
async def visitor(session):
    """The same session, through a server that did not open it and may not ask what kind it is."""
    async with connect(REMOTE) as client:
        yield Session(client, session.id)


async def test_calls_wait_for_their_turn(session, visitor):
    async with anyio.create_task_group() as calls:
        for caller in [session, visitor, session, visitor]:
            calls.start_soon(caller.bash, "sleep 0.3; echo >> turns")
            calls.start_soon(lambda it=caller: it.call("write_files", files={"a": ""}))
    assert await session.bash("wc -l < turns") == "4\n"


async def test_files_are_written_edited_and_read(session, visitor):
    for caller in [session, visitor]:
        await caller.call("write_files", files={"/work/[a]*.sh": "#!/bin/sh\r\necho 1"})
        await caller.call("edit_file", path="[a]*.sh", old_text="1", new_text="2\n")
        (text,) = await caller.call("read_file", path="/work/[a]*.sh", first_line=2)
        assert text.endswith("lines 2 to 2 of 2:\necho 2\n")
        await caller.bash("test -x '[a]*.sh'")
        assert '"absent"' in await caller.refusal("read_file", path="absent")


async def test_what_needs_more_says_so(session, visitor):
    for caller in [session, visitor]:
        for tool, arguments in [
            ("run", {"code": "1", "working_directory": "/tmp"}),
            ("start_process", {"code": "1"}),
            ("write_files", {"files": {"/tmp/a": ""}}),
        ]:
            assert "needs a live session" in await caller.refusal(tool, **arguments)
    assert "RPC_DENIED" in await session.refusal("list_files")
    assert session.id in (await call(session.client, "list_sessions"))[0]


async def test_disk_follows_memory_unless_that_is_above_the_ceiling(session):
    await session.bash("head -c 100M /dev/zero > big && rm big")
    opened, _ = await call(session.client, "create_session", memory_mib=1100)
    larger = Session(session.client, opened.removeprefix("session_id: "))
    assert await larger.call("run", code="1", timeout_seconds=HANG_TIMEOUT) == [
        "exit code 0",
        "value:\n1",
    ]
