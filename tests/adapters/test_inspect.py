"""Evaluations that Inspect runs with a scripted model."""

import gc
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import anyio
import glovebox
import inspect_ai
import pytest
from glovebox.adapters.inspect_ai import GloveboxConfig, GloveboxSandboxEnvironment
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log
from inspect_ai.model import ChatMessageTool, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, use_tools
from inspect_ai.tool import Tool, bash, bash_session, python, text_editor
from inspect_ai.util import SandboxEnvironmentSpec, SandboxUnavailableError, sandbox
from support import PER_CALLER, SLEEP, eventually, is_sleeping

MODEL = "mockllm/model"
INSPECT = Path(sys.executable).with_name("inspect")
TASK_FILE = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample

@task
def only():
    return Task([Sample("hello", setup={setup!r})], sandbox="glovebox")
"""

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def evaluate(samples: list[Sample], steps: Any, config: Any = None, **options: Any) -> EvalLog:
    task = inspect_ai.Task(
        samples, solver=steps, sandbox=SandboxEnvironmentSpec("glovebox", config)
    )
    return inspect_ai.eval(task, display="none", **{"model": MODEL, **options})[0]


def replies(sample: Sample, tools: list[Tool], *calls: tuple[str, Any]) -> list[ChatMessageTool]:
    """What the model is told after each of its calls."""
    outputs = [ModelOutput.for_tool_call(MODEL, name, arguments) for name, arguments in calls]
    outputs.append(ModelOutput.from_content(MODEL, "done"))
    for output in outputs:
        # Without this, Inspect downloads a tokenizer to count with.
        output.usage = ModelUsage()
    model = get_model(MODEL, custom_outputs=outputs)
    log = evaluate([sample], [use_tools(tools), generate()], model=model)
    assert log.status == "success", log.error
    return [it for it in log.samples[0].messages if isinstance(it, ChatMessageTool)]


@solver
def shell(script: str) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.metadata["stdout"] = (await sandbox().exec(["sh", "-c", script])).stdout
        return state

    return solve


def test_a_model_works_with_the_bash_and_python_tools() -> None:
    files = {"numbers.txt": "20\n22\n", "/tmp/in/note.txt": "kept"}
    total, served, fetched, flood, nul, last = replies(
        Sample("Add them.", files=files, setup="echo ready > state"),
        [bash(), python(timeout=3600)],
        ("python", {"code": "print(sum(map(int, open('numbers.txt'))))"}),
        ("bash", {"command": "python -m http.server 8000 -d /tmp/in & echo started"}),
        ("bash", {"command": "until curl -s localhost:8000/note.txt; do sleep 0.1; done"}),
        ("bash", {"command": "yes"}),
        ("bash", {"command": "echo \0"}),
        ("bash", {"command": "cat state; curl -s localhost:8000/note.txt"}),
    )
    assert (total.text, fetched.text, last.text) == ("42\n", "kept", "ready\nkept")
    assert "started" in served.text
    assert (flood.error.type, nul.error.type) == ("limit", "parsing")


def test_the_tools_that_inspect_installs_in_the_sandbox_work() -> None:
    edit = {"command": "str_replace", "path": "/work/a.txt", "old_str": "old", "new_str": "new"}
    wait = "until [ -s seen ]; do sleep 0.1; done; cat seen"
    told = replies(
        Sample("Edit it.", files={"a.txt": "old text\n"}),
        [text_editor(), bash_session(wait_for_output=1), bash(timeout=120)],
        ("text_editor", edit),
        ("bash_session", {"action": "type_submit", "input": "word=$(cat /work/a.txt)"}),
        ("bash_session", {"action": "type_submit", "input": "echo $word > /work/seen"}),
        ("bash", {"command": wait}),
    )
    assert [it.error for it in told] == [None] * 4
    assert told[-1].text == "new text\n"


def test_setup_runs_once_and_more_samples_than_sessions_wait_their_turn() -> None:
    setup = "printenv http_proxy; cat /proc/sys/kernel/random/uuid > ~/id"
    config = GloveboxConfig(setup=setup, setup_network="unused")
    crowd = anyio.Event()
    arrived = []

    @solver
    def fill_the_executor() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            arrived.append(state.sample_id)
            if len(arrived) == PER_CALLER:
                # Inspect starts each sample within a second, so the others are refused meanwhile.
                await anyio.sleep(1.5)
                crowd.set()
            await crowd.wait()
            return state

        return solve

    steps = [fill_the_executor(), shell("echo tried >> ~/id; cat ~/id; printenv http_proxy")]
    log = evaluate([Sample("Try.")], steps, config, epochs=PER_CALLER + 2)
    assert log.status == "success", log.error
    (seen,) = {sample.metadata["stdout"] for sample in log.samples}
    assert (len(log.samples), seen.splitlines()[1:]) == (PER_CALLER + 2, ["tried"])
    assert read_eval_log(log.location).eval.sandbox.config == config


async def test_setup_runs_again_if_its_snapshot_is_gone(client: glovebox.Client) -> None:
    provider, config = GloveboxSandboxEnvironment, GloveboxConfig(setup="echo made > file")
    await provider.task_init("task", config)
    client.delete_snapshot(*client.list_snapshots())
    environment = (await provider.sample_init("task", config, {}))["default"]
    assert await environment.read_file("file") == "made\n"

    environment.session.delete()
    with pytest.raises(SandboxUnavailableError):
        await environment.exec(["true"])
    await provider.task_cleanup("task", config, True)


async def test_a_sample_stops_waiting_for_a_session() -> None:
    provider, config = GloveboxSandboxEnvironment, GloveboxConfig(wait_seconds=0.1)
    for _ in range(PER_CALLER):
        await provider.sample_init("task", config, {})
    with pytest.raises(glovebox.GloveboxError, match="TOO_MANY_SESSIONS"):
        await provider.sample_init("task", config, {})
    await provider.task_cleanup("task", config, True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("compose.yaml", "services: {}", "builds no image"),
        ("Dockerfile", "FROM scratch", "builds no image"),
        ("a.toml", "limits.memory = 1", r"(?s)a\.toml.*limits\.memory"),
        ("a.toml", "setup = 'echo why; false; true'", "ended with code 1:\nwhy"),
    ],
)
async def test_a_bad_configuration_fails_first(name: str, content: str, cause: str) -> None:
    Path(name).write_text(content)
    with pytest.raises((ValueError, RuntimeError), match=cause):
        await GloveboxSandboxEnvironment.task_init("task", name)


def test_ctrl_c_deletes_the_sessions_and_the_snapshot(client: glovebox.Client) -> None:
    Path("glovebox-sandbox.toml").write_text("setup = 'true'")
    Path("task.py").write_text(TASK_FILE.format(setup=SLEEP))
    # A script's background jobs inherit an ignored SIGINT.
    command = ["env", "--default-signal=INT", INSPECT, "eval", "task.py"]
    with subprocess.Popen([*command, "--model=none", "--display=none"]) as running:
        try:
            eventually(lambda: any(it.snapshot_id for it in client.list_sessions()))
            (session,) = client.list_sessions()
            eventually(lambda: is_sleeping(client.attach_session(session.id)))
            running.send_signal(signal.SIGINT)
            eventually(lambda: running.poll() is not None)
        finally:
            running.kill()
    assert (client.list_sessions(), client.list_snapshots()) == ([], [])


def test_sessions_are_kept_on_request_and_cleaned_up_later(client: glovebox.Client) -> None:
    log = evaluate([Sample("Try.")], shell("echo 1 > kept"), "python", sandbox_cleanup=False)
    assert log.status == "success", log.error
    gc.collect()
    (kept,) = client.list_sessions()
    assert client.attach_session(kept.id).read_file("kept") == b"1\n"

    with client.session() as unrelated:
        anyio.run(GloveboxSandboxEnvironment.cli_cleanup, None)
        assert [it.id for it in client.list_sessions()] == [unrelated.id]
