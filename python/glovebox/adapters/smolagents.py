"""A Python executor for the `CodeAgent` of smolagents."""

import json
import re
from typing import Any, Self, Unpack, cast

from .._results import Result
from .._sync_session import Session
from ._commands import Command, with_notice
from ._extras import needs_extra
from ._sandbox import Sandbox, SandboxOptions

with needs_extra("smolagents"):
    from smolagents import AgentError, AgentLogger, FinalAnswerTool, LogLevel, Tool
    from smolagents.local_python_executor import CodeOutput
    from smolagents.remote_executors import RemotePythonExecutor
    from smolagents.tools import get_tools_definition_code
    from smolagents.utils import truncate_content

__all__ = ["GloveboxExecutor"]

#: `final_answer` raises an exception that holds the answer as JSON, so it ends the traceback.
_FINAL_ANSWER = re.compile(r"\S*\bFinalAnswerException: (safe:.*)")
_TRACEBACK = "Traceback (most recent call last):\n"
#: Prints the arguments that name neither a module nor a distribution.
_FIND_MISSING = """
import importlib.metadata, importlib.util, json, sys
def is_missing(name):
    package = name.partition(".")[0]
    if package.isidentifier() and importlib.util.find_spec(package):
        return False
    return not any(importlib.metadata.distributions(name=name))
print(json.dumps(list(filter(is_missing, sys.argv[1:]))))
"""
_FIND_SECONDS = 60
#: `final_answer` works without these, yet smolagents requires them and imports them first of all.
_OPTIONAL_IN_FINAL_ANSWER = {"numpy", "PIL"}
_OPTIONAL_IMPORT = re.compile(r"^import (numpy|PIL)$", re.MULTILINE)
_DISTRIBUTIONS = {"PIL": "pillow"}


class GloveboxExecutor(RemotePythonExecutor):
    """Runs each step in a live session's interpreter. `cleanup` deletes the session.

    It never unpickles what the sandbox sends, since that would run the sandbox's code here.
    """

    def __init__(
        self,
        additional_imports: list[str] | None = None,
        logger: AgentLogger | None = None,
        **options: Unpack[SandboxOptions],
    ) -> None:
        super().__init__(additional_imports or [], logger or AgentLogger(LogLevel.OFF))
        self._tool_definitions = ""
        self._variables: dict[str, Any] = {}
        self._sandbox = Sandbox("smolagents", options)
        try:
            self.installed_packages = self.install_packages(self.additional_imports)
        except BaseException:
            self.cleanup()
            raise

    @property
    def session(self) -> Session:
        return self._sandbox.session

    def __call__(self, code_action: str) -> CodeOutput:
        result = self.session.run(code_action or "pass")
        if result.state_lost:
            # The model cannot define these again, and could not finish without `final_answer`.
            super().send_variables(self._variables)
            self.run_code_raise_errors(self._tool_definitions)
        return self._output(result)

    def run_code_raise_errors(self, code: str) -> CodeOutput:
        return self._output(self.session.run(code or "pass"))

    def send_tools(self, tools: dict[str, Tool]) -> None:
        if agents := [name for name, tool in tools.items() if not isinstance(tool, Tool)]:
            raise ValueError(f"code in a sandbox cannot call managed agents: {', '.join(agents)}")
        needed: set[str] = set()
        for name, tool in tools.items():
            # Each run of an agent sends its tools again, and a second patch would break the first.
            if name == "final_answer" and not hasattr(tool, "_forward"):
                self._patch_final_answer_with_exception(cast(FinalAnswerTool, tool))
            optional = _OPTIONAL_IN_FINAL_ANSWER if name == "final_answer" else set()
            needed |= set(tool.to_dict()["requirements"]) - optional
        needed -= {"smolagents", *self.installed_packages}
        self.installed_packages += self.install_packages(sorted(needed))
        self._tool_definitions = _OPTIONAL_IMPORT.sub(
            r"try: \g<0>\nexcept ImportError: pass", get_tools_definition_code(tools)
        )
        self.run_code_raise_errors(self._tool_definitions)

    def send_variables(self, variables: dict[str, Any]) -> None:
        super().send_variables(variables)
        self._variables.update(variables)

    def install_packages(self, additional_imports: list[str]) -> list[str]:
        """Installs those that the image lacks, which takes a network."""
        if not additional_imports:
            return []
        find = Command(["python3", "-c", _FIND_MISSING, *additional_imports], _FIND_SECONDS)
        if missing := json.loads(self._succeed(find)):
            if not self._sandbox.info.network:
                raise AgentError(
                    f"The sandbox lacks {', '.join(missing)}, and has no network to install from. "
                    "Pass a `network`, or a `language` or a `snapshot` that has what is missing.",
                    self.logger,
                )
            names = [_DISTRIBUTIONS.get(name, name) for name in missing]
            self._succeed(Command(["python3", "-m", "pip", "install", "--", *names]))
        return list(additional_imports)

    def cleanup(self) -> None:
        self._sandbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def _succeed(self, command: Command) -> str:
        result = self._sandbox.run(command)
        if result.exit_code != 0:
            raise AgentError(f"Installing packages failed:\n{result.transcript}", self.logger)
        return result.stdout

    def _output(self, result: Result) -> CodeOutput:
        has_notice = (
            result.outcome != "exited" or result.state_lost or result.other_processes_killed
        )
        logs = with_notice(result.stdout + result.stderr, result.message if has_notice else "")
        if result.succeeded:
            return CodeOutput(output=result.value, logs=logs, is_final_answer=False)
        last_line = result.stderr.removesuffix("\n").rpartition("\n")[2]
        if result.outcome == "exited" and (found := _FINAL_ANSWER.fullmatch(last_line)):
            logs = result.stdout + result.stderr.rpartition(_TRACEBACK)[0]
            answer = self._deserialize_final_answer(found[1], allow_pickle=False)
            return CodeOutput(output=answer, logs=logs, is_final_answer=True)
        message = truncate_content(logs) or f"The code exited with status {result.exit_code}."
        raise AgentError(message, self.logger)
