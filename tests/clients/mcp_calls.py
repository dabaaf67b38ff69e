"""Calls to `glovebox mcp`, whose binary is in SERVER, through the official client."""

import base64
import os
import time

import anyio
from mcp import Client, StdioServerParameters

REMOTE = {name: value for name, value in os.environ.items() if name.startswith("GLOVEBOX_")}
EMBEDDED = {name: value for name, value in os.environ.items() if name == "DOCKER_HOST"}
HANG_TIMEOUT = 90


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


class Session:
    """Makes each call in one session."""

    def __init__(self, client, session_id):
        self.client, self.id = client, session_id

    async def call(self, tool, **arguments):
        return await call(self.client, tool, session_id=self.id, **arguments)

    async def refusal(self, tool, **arguments):
        return await refusal(self.client, tool, session_id=self.id, **arguments)

    async def bash(self, code, **arguments):
        """What a command that must succeed prints."""
        arguments |= {"language": "bash", "code": code, "timeout_seconds": HANG_TIMEOUT}
        ending, *outputs = await self.call("run", **arguments)
        assert ending == "exit code 0", outputs
        return "".join(outputs).removeprefix("stdout:\n")

    async def start(self, **arguments):
        (text,) = await self.call("start_process", **arguments)
        return text.removeprefix("process_id: ")


async def eventually(condition):
    give_up = time.monotonic() + HANG_TIMEOUT
    while not await condition():
        assert time.monotonic() < give_up
        await anyio.sleep(0.1)
