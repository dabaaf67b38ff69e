"""A deep agent with a scripted model."""

import asyncio
from collections.abc import Iterator
from typing import Any, Self

import pytest
from deepagents import create_deep_agent
from glovebox.adapters.deepagents import GloveboxSandbox
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from support import SLEEP, eventually, is_sleeping


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self


@pytest.fixture(scope="module")
def sandbox() -> Iterator[GloveboxSandbox]:
    with GloveboxSandbox() as sandbox:
        yield sandbox


def test_an_agent_writes_edits_and_runs_a_program(sandbox: GloveboxSandbox) -> None:
    calls = [
        ("write_file", {"file_path": "/work/app/main.py", "content": "print(6 * 6)\n"}),
        ("edit_file", {"file_path": "/work/app/main.py", "old_string": "* 6", "new_string": "* 7"}),
        ("execute", {"command": "python app/main.py; echo two >&2; echo three", "timeout": 3600}),
        ("execute", {"command": SLEEP, "timeout": 1}),
        ("execute", {"command": "seq 100000"}),
        ("read_file", {"file_path": "/tmp/deepagents/large_tool_results/4", "offset": 99_999}),
    ]
    messages = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(number)}])
        for number, (name, arguments) in enumerate(calls)
    ]
    model = ScriptedModel(messages=iter([*messages, AIMessage("Done.")]))
    state = create_deep_agent(model, backend=sandbox.backend()).invoke({"messages": "Go."})

    told = [it for it in state["messages"] if isinstance(it, ToolMessage)]
    _, _, ran, stopped, large, paged = told
    assert ran.text.startswith("42\ntwo\nthree\n")
    assert (ran.artifact["exit_code"], stopped.artifact["exit_code"]) == (0, 124)
    assert "glovebox: " in stopped.text
    assert "/tmp/deepagents/large_tool_results/4" in large.text
    assert len(large.text) < 10_000
    assert "100000" in paged.text


def test_each_file_has_its_own_error(sandbox: GloveboxSandbox) -> None:
    paths = ["/etc/new", "/tmp/new", "new", "/tmp"]
    uploaded = sandbox.upload_files([(path, b"\xff") for path in paths])
    assert [it.error for it in uploaded] == [
        "permission_denied",
        None,
        "invalid_path",
        "is_directory",
    ]
    for path in ("/tmp/" + "long/" * 1000, "/tmp/\0", "/tmp/\ud800"):
        assert sandbox.upload_files([(path, b"")])[0].error == "invalid_path"
        assert sandbox.download_files([path])[0].error == "invalid_path"
    missing, written, system = sandbox.download_files(["/etc/new", "/tmp/new", "/etc/passwd"])
    assert (missing.error, written.content) == ("file_not_found", b"\xff")
    assert b"nobody" in system.content


@pytest.mark.parametrize("timeout", [0, 300])
async def test_cancelling_kills_the_command(sandbox: GloveboxSandbox, timeout: int) -> None:
    task = asyncio.create_task(sandbox.aexecute(f"{SLEEP} & wait", timeout=timeout))
    await asyncio.to_thread(eventually, lambda: is_sleeping(sandbox.session))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    eventually(lambda: not is_sleeping(sandbox.session))
