"""`glovebox mcp`, whose binary is in SERVER, through the official client."""

import base64
import os
import re
import struct
import time

import anyio
import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.anyio

REMOTE = {name: value for name, value in os.environ.items() if name.startswith("GLOVEBOX_")}
EMBEDDED = {name: value for name, value in os.environ.items() if name == "DOCKER_HOST"}
INJECTION = "import os\nfrom flask import request\nos.system(request.args['host'])\n"
# A made-up key, in two halves so that no scanner takes it for one here.
KEY = "AKIA" + "Q3RT7ZK2MW5XB4NV"
HANG_TIMEOUT = 90


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def client():
    async with connect(REMOTE) as client:
        yield client


def connect(env, *flags, **options):
    server = StdioServerParameters(command=os.environ["SERVER"], args=["mcp", *flags], env=env)
    return Client(server, read_timeout_seconds=3 * HANG_TIMEOUT, **options)


async def call(client, tool, **arguments):
    """The blocks of a call that must succeed: text as str, and images as bytes."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return [it.text if it.type == "text" else base64.b64decode(it.data) for it in result.content]


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


async def open_session(client, **arguments):
    (text,) = await call(client, "create_session", **arguments)
    return text.removeprefix("session_id: ")


async def test_every_tool_is_described(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    sessions = {"create_session", "read_files", "delete_session"}
    assert tools.keys() == {"run", "review", "list_languages"} | sessions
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


async def test_plots_come_back_as_images(client):
    session_id = await open_session(client, language="python-data")
    draw = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\n"
    patient = {"session_id": session_id, "timeout_seconds": 2 * HANG_TIMEOUT}
    result = await client.call_tool("run", {"code": draw + "plt.show()", **patient})
    assert result.content[0].text == "exit code 0", result.content
    (image,) = (block for block in result.content if block.type == "image")
    assert image.mime_type == "image/png"
    assert min(struct.unpack(">II", base64.b64decode(image.data)[16:24])) > 300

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
        ({}, "nothing to run"),
    ]:
        assert words in await refusal(client, "run", **arguments)


async def test_cancelling_a_call_kills_its_program(client):
    session = {"session_id": await open_session(client)}
    code = "import time; open('began', 'w').close(); time.sleep(250)"
    give_up = time.monotonic() + HANG_TIMEOUT
    wait = 0.5
    while True:
        with anyio.move_on_after(wait):
            await client.call_tool("run", {"code": code, "timeout_seconds": 280, **session})
        await anyio.sleep(wait / 2)
        # Until the program is dead, its session is busy.
        read = await client.call_tool("read_files", {"globs": ["began"], **session})
        if not read.is_error and any('file "began"' in it.text for it in read.content):
            break
        assert time.monotonic() < give_up
        wait *= 2
    await call(client, "delete_session", **session)


async def test_a_session_left_open_ends_with_the_server(client):
    async with connect(REMOTE, mode="legacy") as other:
        session_id = await open_session(other)
        assert await call(other, "run", code="1", session_id=session_id) == [
            "exit code 0",
            "value:\n1",
        ]
    assert "SESSION_NOT_FOUND" in await refusal(client, "run", code="1", session_id=session_id)


async def test_with_no_address_both_services_are_embedded():
    async with connect(EMBEDDED) as client:
        session = {"session_id": await open_session(client), "timeout_seconds": HANG_TIMEOUT}
        await call(client, "run", code="n = 6", **session)
        assert await call(client, "run", code="n * 7", **session) == ["exit code 0", "value:\n42"]
        await call(client, "delete_session", session_id=session["session_id"])
        assert "unknown language" in await refusal(client, "run", code="1", language="cobol")


async def test_review_needs_no_engine_and_masks_secrets(tmp_path):
    async with connect({"DOCKER_HOST": f"unix://{tmp_path}/none"}) as client:
        files = {"app.py": f"{INJECTION}key = '{KEY}'\n"}
        (report,) = await call(client, "review", files=files)
        assert "python.command-injection" in report and "os.system(request" in report
        assert "key = '" in report and KEY not in report and "Review failed" in report
        assert "Docker" in await refusal(client, "run", code="1")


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
        assert not any("session" in tool.name for tool in (await client.list_tools()).tools)
        assert "no sessions" in await refusal(client, "run", code="1", session_id="any")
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
