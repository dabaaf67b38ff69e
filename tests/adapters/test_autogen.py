"""AutoGen's CodeExecutorAgent."""

import asyncio

import glovebox
import pytest
from autogen_agentchat.agents import CodeExecutorAgent
from autogen_agentchat.messages import TextMessage
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, CodeExecutor
from glovebox.adapters.autogen import GloveboxCodeExecutor
from support import SLEEP, eventually, is_sleeping

pytestmark = [pytest.mark.usefixtures("client"), pytest.mark.filterwarnings("ignore:No approval")]


async def reply(executor: CodeExecutor, text: str, token: CancellationToken | None = None) -> str:
    agent = CodeExecutorAgent("runner", code_executor=executor)
    message = TextMessage(content=text, source="coder")
    return (await agent.on_messages([message], token or CancellationToken())).chat_message.content


async def test_an_agent_runs_blocks_until_one_fails() -> None:
    async with GloveboxCodeExecutor() as executor:
        saved = "```python\n# filename: answer.py\nVALUE = 42\n```"
        used = "```python\nimport answer\nprint(answer.VALUE)\n```\n```sh\nls\n```"
        assert await reply(executor, f"{saved}\n{used}") == "42\nanswer.py\n"

        told = await reply(executor, "```sh\necho why >&2; exit 3\n```\n```sh\necho never\n```")
        assert "exit code: 3" in told
        assert told.endswith("why\n")
        assert "cannot save" in await reply(executor, "```sh\n# filename: /etc/a\n```")
        unknown = await executor.execute_code_blocks([CodeBlock("", "cobol")], CancellationToken())
        assert unknown.exit_code != 0
        assert "cobol" in unknown.output

        await executor.restart()
        assert executor.session.list_files() == []


async def test_cancelling_kills_the_block_and_keeps_the_session() -> None:
    async with GloveboxCodeExecutor(timeout=0) as executor:
        token = CancellationToken()
        task = asyncio.create_task(reply(executor, f"```sh\ntouch began; {SLEEP}\n```", token))
        await asyncio.to_thread(eventually, lambda: is_sleeping(executor.session))
        token.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        eventually(lambda: not is_sleeping(executor.session))

        with pytest.raises(asyncio.CancelledError):
            await reply(executor, "```sh\ntouch too-late\n```", token)
        assert await reply(executor, "```sh\nls\n```") == "began\n"


async def test_a_saved_executor_has_the_same_limits() -> None:
    saved = GloveboxCodeExecutor(timeout=1, limits=glovebox.Limits(processes=40)).dump_component()
    executor = CodeExecutor.load_component(saved.model_dump(mode="json"))
    assert "exit code: 124" in await reply(executor, f"```sh\n{SLEEP}\n```")
    assert executor.session.info().limits.processes == 40
    await executor.stop()
