"""Running and reviewing through `glovebox mcp`, and its flags."""

import base64
import re
import struct

import anyio
import pytest
from mcp import MCPError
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

INJECTION = "import os\nfrom flask import request\nos.system(request.args['host'])\n"
# A made-up key, in two halves so that no scanner takes it for one here.
KEY = "AKIA" + "Q3RT7ZK2MW5XB4NV"
WITHOUT_SESSIONS = {"run", "review", "list_languages"}
IN_SESSIONS = {
    *("create_session", "list_sessions", "extend_session", "delete_session"),
    *("create_snapshot", "delete_snapshot"),
    *("write_files", "edit_file", "read_file", "read_files"),
    *("list_files", "move_file", "delete_files"),
    *("start_process", "list_processes", "read_process", "send_input", "signal_process"),
}


@pytest.fixture(scope="module")
async def client():
    async with connect(REMOTE) as client:
        yield client


async def test_every_tool_is_described(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools.keys() == WITHOUT_SESSIONS | IN_SESSIONS
    assert all(tool.description for tool in tools.values())
    assert "python-data" in tools["run"].input_schema["properties"]["language"]["description"]


async def test_a_run_gives_its_ending_and_each_output(client):
    blocks = await call(
        client,
        "run",
        language="bash",
        code='cat - a.txt; echo "$1 $X" >&2; cp a.txt b.out; printf "\\0" > c.out; exit 3',
        files={"a.txt": "é\t\x1b[2J"},
        args=["one"],
        env={"X": "two"},
        stdin="in ",
        collect=["*.out"],
        timeout_seconds=HANG_TIMEOUT,
    )
    assert blocks == [
        "exit code 3",
        "stdout:\nin é\t\\u{1b}[2J",
        "stderr:\none two\n",
        'file "b.out":\né\t\\u{1b}[2J',
        'file "c.out": 1 binary bytes, not shown',
    ]
    (ending,) = await call(client, "run", code="while True: pass", timeout_seconds=0.2)
    assert ending.startswith("wall_time_limit: ")


async def test_long_output_is_trimmed_with_a_note(client):
    code = "print('first' + '.' * 500_000 + 'last')\nfor n in range(35): open(f'{n}.txt', 'w')"
    _, stdout, *files, note = await call(client, "run", code=code, collect=["*.txt"])
    start, cut, end = stdout.removeprefix("stdout:\n").split("\n", 2)
    assert (start, end) == ("first" + "." * 8187, "." * 8187 + "last\n")
    assert cut == "[glovebox: 483626 of 500010 bytes left out here]"
    assert len(files) == 10 and note.startswith("[glovebox: 25 more not shown")


async def test_plots_come_back_as_images_and_values_in_one_form(client):
    session_id = await open_session(client, language="python-data")
    draw = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\n"
    patient = {"session_id": session_id, "timeout_seconds": 2 * HANG_TIMEOUT}
    result = await client.call_tool("run", {"code": draw + "plt.show()", **patient})
    assert result.content[0].text == "exit code 0", result.content
    (image,) = (block for block in result.content if block.type == "image")
    assert image.mime_type == "image/png"
    assert min(struct.unpack(">II", base64.b64decode(image.data)[16:24])) > 300

    table = "import pandas\ndisplay(pandas.DataFrame({'a': [7]}))\n"
    marked_up = "class A:\n    def _repr_html_(self): return '<b>A</b>'\nA()"
    assert await call(client, "run", code=table + marked_up, **patient) == [
        "exit code 0",
        "value:\n   a\n0  7",
        "value:\n<b>A</b>",
    ]

    await call(client, "run", code=draw + "plt.savefig('a.jpg'); plt.close()", **patient)
    title, jpeg = await call(client, "read_files", session_id=session_id, globs=["*.jpg"])
    assert title == 'file "a.jpg":' and jpeg.endswith(b"\xff\xd9")
    await call(client, "delete_session", session_id=session_id)


async def test_saved_pictures_come_back_unasked_if_they_are_pictures(client):
    code = r"""
start = b'\x89PNG\r\n\x1a\n'
for name, data in [('a', start), ('b', start + bytes(4 << 20)), ('c', b'text')]:
    with open(name + '.png', 'wb') as file: file.write(data)
"""
    assert await call(client, "run", code=code) == [
        "exit code 0",
        'file "a.png":',
        b"\x89PNG\r\n\x1a\n",
        'file "b.png": an image of 4194312 bytes, not shown; the most is 3145728',
        'file "c.png":\ntext',
    ]


async def test_bad_calls_are_errors_that_name_the_cause(client):
    for arguments, words in [
        ({"code": "1", "language": "cobol"}, "unknown language"),
        ({"code": "1", "timeout": 5}, "unknown field `timeout`"),
        ({"code": "1", "timeout_seconds": -1}, "timeout_seconds"),
        ({"code": "1", "timeout_seconds": 1e6}, "above the ceiling"),
        ({"code": "1", "files": {"../a": ""}}, "files[0].path"),
        ({"files": {"a.py": "", "b.py": ""}}, "entrypoint"),
        ({"code": "1", "session_id": "none"}, "SESSION_NOT_FOUND"),
        ({"code": "1", "working_directory": "/tmp"}, "only a run in a session"),
        ({}, "nothing to run"),
    ]:
        assert words in await refusal(client, "run", **arguments)


async def test_outside_a_session_even_a_lone_file_runs_only_if_it_is_named(client):
    files = {"a.py": "print(1)"}
    assert "entrypoint" in await refusal(client, "run", files=files)
    named = await call(client, "run", files=files, entrypoint="a.py")
    assert named == ["exit code 0", "stdout:\n1\n"]


async def test_a_long_run_sends_progress_and_cancelling_it_kills_its_program(client):
    session = Session(client, await open_session(client))
    code = "echo $$ > pid; echo four; sleep 280"
    run = {"language": "bash", "code": code, "timeout_seconds": 290, "session_id": session.id}
    seen = []

    async def note(progress, _total, message):
        if message == "running, with 5 bytes of output so far":
            seen.append(progress)
        if len(seen) == 2:
            scope.cancel()

    with anyio.fail_after(HANG_TIMEOUT), anyio.CancelScope() as scope:
        await client.call_tool("run", run, progress_callback=note)
    assert 0 < seen[0] < seen[1]
    await session.bash("pid=$(< pid) && while [ -e /proc/$pid ]; do sleep 0.1; done")
    await session.call("delete_session")


async def test_sessions_and_snapshots_end_with_the_server_that_made_them(client):
    async with connect(REMOTE, mode="legacy") as other:
        session_id = await open_session(other)
        assert await call(other, "run", code="1", session_id=session_id) == [
            "exit code 0",
            "value:\n1",
        ]
        saved, _ = await call(other, "create_snapshot", session_id=session_id)
        assert session_id not in (await call(client, "list_sessions"))[0]
    snapshot_id = saved.removeprefix("snapshot_id: ")
    assert "SNAPSHOT_NOT_FOUND" in await refusal(client, "create_session", snapshot_id=snapshot_id)
    assert "SESSION_NOT_FOUND" in await refusal(client, "run", code="1", session_id=session_id)


async def test_an_embedded_executor_keeps_containers_ready_from_first_use_to_exit():
    # Every embedded executor uses one label, so this one's containers are told by their memory.
    async def containers():
        listing = ["docker", "ps", "--all", "--quiet", "--filter=label=dev.glovebox.instance"]
        ids = (await anyio.run_process(listing)).stdout.decode().split()
        inspect = ["docker", "inspect", "--format={{.HostConfig.Memory}}", *ids]
        sizes = (await anyio.run_process(inspect, check=False)).stdout.split()
        return sum(777 <= int(size) >> 20 < 800 for size in sizes)

    async def two_are_ready():
        return await containers() >= 2

    async def none_is_left():
        return await containers() == 0

    memory = {"GLOVEBOX_EXECUTOR__LANGUAGES__PYTHON__LIMITS__MEMORY": "777MiB"}
    async with connect(EMBEDDED | memory) as client:
        await call(client, "review", files={"a.py": "print(1)"})
        assert "unknown language" in await refusal(client, "run", code="1", language="cobol")
        assert await none_is_left()
        await call(client, "run", code="1", language="bash", timeout_seconds=HANG_TIMEOUT)
        await eventually(two_are_ready)
        await Session(client, await open_session(client)).start(command=["sleep", "999"])
    await eventually(none_is_left)


async def test_review_needs_no_engine_and_masks_secrets(tmp_path):
    async with connect({"DOCKER_HOST": f"unix://{tmp_path}/none"}) as client:
        files = {"app.py": f"{INJECTION}key = '{KEY}'\n"}
        (report,) = await call(client, "review", files=files)
        assert "python.command-injection" in report and "os.system(request" in report
        assert "key = '" in report and KEY not in report and "Review failed" in report
        assert "Docker" in await refusal(client, "run", code="1")


async def test_waiting_for_an_image_sends_progress(tmp_path):
    async def note(_progress, _total, message):
        if message.startswith('preparing the image for "go"'):
            scope.cancel()

    # An engine that never answers.
    async with (
        await anyio.create_unix_listener(tmp_path / "engine"),
        connect({"DOCKER_HOST": f"unix://{tmp_path}/engine"}) as client,
    ):
        with anyio.fail_after(HANG_TIMEOUT), anyio.CancelScope() as scope:
            await client.call_tool("create_session", {"language": "go"}, progress_callback=note)
    assert scope.cancelled_caught


async def test_a_review_that_is_too_long_lists_fewer_places_of_a_cause():
    commands = "".join(f"os.system('tool{number} ' + host)\n" for number in range(600))
    files = {
        "many.py": f"import os, flask\nhost = flask.request.args['host']\n{commands}",
        "one.py": INJECTION,
    }
    async with connect(EMBEDDED) as client:
        (report,) = await call(client, "review", files=files)
        assert "600 findings have this cause" in report and "and 589 more" in report
        assert "--> one.py:3:" in report


@pytest.mark.parametrize("env", [REMOTE, EMBEDDED], ids=["remote", "embedded"])
async def test_with_review_only_what_passes_runs(env):
    async with connect(env, "--review") as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == WITHOUT_SESSIONS
        for tool in IN_SESSIONS | {"forward_port"}:
            with pytest.raises(MCPError, match="tool not found"):
                await client.call_tool(tool, {"session_id": "any"})
        for program in [{"code": "1"}, {"files": {"a.py": ""}}]:
            assert "no sessions" in await refusal(client, "run", session_id="any", **program)
        assert "python.command-injection" in await refusal(client, "run", code=INJECTION)
        blocks = await call(client, "run", code="print(1)", timeout_seconds=HANG_TIMEOUT)
        assert blocks == ["exit code 0", "stdout:\n1\n"]


async def test_the_operator_names_the_network_of_every_sandbox():
    async with connect(REMOTE, "--network", "undefined") as client:
        assert "proxy" in client.instructions
        for tool, arguments in [("run", {"code": "1"}), ("create_session", {})]:
            assert 'no network is called "undefined"' in await refusal(client, tool, **arguments)


async def test_languages_are_listed_with_their_versions(client):
    (text,) = await call(client, "list_languages")
    assert re.search(r"^python: Python 3\.", text, re.MULTILINE)
