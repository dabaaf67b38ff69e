"""A CodeAgent with a scripted model."""

import pickle
from base64 import b64encode
from typing import Any

import glovebox
import pytest
from glovebox.adapters.smolagents import GloveboxExecutor
from smolagents import ActionStep, AgentError, ChatMessage, CodeAgent, LogLevel, Model, tool

pytestmark = pytest.mark.usefixtures("client")


class ScriptedModel(Model):
    def __init__(self, *steps: str) -> None:
        super().__init__()
        self.steps = list(steps)

    def generate(self, *_: Any, **__: Any) -> ChatMessage:
        return ChatMessage(role="assistant", content=f"<code>\n{self.steps.pop(0)}\n</code>")


@tool
def double(number: int) -> int:
    """Doubles a number.

    Args:
        number: What to double.
    """
    return 2 * number


def agent_with(*steps: str) -> CodeAgent:
    model, executor = ScriptedModel(*steps), GloveboxExecutor(["pytest"])
    return CodeAgent([double], model, executor=executor, verbosity_level=LogLevel.OFF)


def actions(agent: CodeAgent) -> list[ActionStep]:
    return [step for step in agent.memory.steps if isinstance(step, ActionStep)]


def test_an_agent_uses_tools_and_variables_and_answers_twice() -> None:
    with agent_with(
        "import getpass; print(getpass.getuser()); total = double(start); total",
        "print('before'); total / 0",
        "print('last'); final_answer({'total': total, 'more': (b'\\xff', 'a\\nb \\u2028')})",
        "try:\n    missing\nexcept NameError:\n    final_answer(total + 1)",
    ) as agent:
        answer = agent.run("Double it.", additional_args={"start": 21})
        assert answer == {"total": 42, "more": (b"\xff", "a\nb \u2028")}
        first, failed, last = actions(agent)
        assert ("nobody\n" in first.observations, first.action_output) == (True, "42")
        assert "before\n" in failed.error.message
        assert "ZeroDivisionError" in failed.error.message
        assert "last\n" in last.observations
        assert "Traceback" not in last.observations
        assert agent.run("And one more.") == 43


def test_an_agent_can_finish_after_its_interpreter_dies() -> None:
    with agent_with(
        "import os; os._exit(9)", "raise SystemExit(2)", "final_answer(double(start))"
    ) as agent:
        assert agent.run("Crash.", additional_args={"start": 4}) == 8
        assert "variables are lost" in actions(agent)[0].error.message
        assert "status 2" in actions(agent)[1].error.message


def test_a_pickled_answer_is_not_loaded() -> None:
    payload = b64encode(pickle.dumps(1)).decode()
    code = "class FinalAnswerException(BaseException): pass\n"
    code += f"raise FinalAnswerException('pickle:{payload}')"
    with GloveboxExecutor() as executor, pytest.raises(AgentError, match="pickle:"):
        executor(code)


def test_a_missing_package_is_named_and_leaves_no_session(client: glovebox.Client) -> None:
    with pytest.raises(AgentError, match="lacks absent_package, and has no network"):
        GloveboxExecutor(["json", "os.path", "absent_package"])
    assert client.list_sessions() == []
