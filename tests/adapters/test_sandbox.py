"""What all the adapters share: commands beyond the ceilings, and the life of a session."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing

import glovebox
import pytest
from glovebox.adapters._commands import Command
from glovebox.adapters._sandbox import Sandbox
from support import SLEEP, eventually, executor

OUTPUT_CEILING = 64 << 10


@pytest.fixture(scope="module")
def cramped(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    """A sandbox on an executor whose ceilings are soon reached."""
    config = f"ceilings.wall_time = '1s'\nceilings.output = '{OUTPUT_CEILING}B'"
    with (
        executor(tmp_path_factory.mktemp("cramped"), config) as settings,
        glovebox.Client(**settings) as client,
        closing(Sandbox("test", {"client": client})) as sandbox,
    ):
        yield sandbox


@pytest.mark.parametrize("timeout", [None, 3600])
def test_a_command_outlasts_the_ceiling(cramped: Sandbox, timeout: int | None) -> None:
    result = cramped.run(Command(["sh", "-c", "sleep 1.5; cat; exit 3"], timeout, stdin="done"))
    assert (result.stdout, result.exit_code, result.notice) == ("done", 3, "")


def test_a_timeout_above_the_ceiling_kills_a_command_that_reads_no_input(cramped: Sandbox) -> None:
    result = cramped.run(Command(["sh", "-c", f"{SLEEP} & wait"], 2, stdin=bytes(20 << 20)))
    assert (result.timed_out, result.exit_code) == (True, 124)
    assert result.transcript == "glovebox: timed out after 2 s\n"
    assert cramped.run(Command(["pgrep", "sleep"])).exit_code == 1


def test_a_command_need_not_read_its_input(cramped: Sandbox) -> None:
    assert cramped.run(Command(["head", "-c2"], stdin="ab" * (10 << 20))).transcript == "ab"


def test_endless_output_stops_at_the_lower_ceiling_and_says_so(cramped: Sandbox) -> None:
    result = cramped.run(Command(["yes"], output_bytes=1 << 20))
    assert result.truncated
    assert len(result.stdout) == OUTPUT_CEILING
    assert "output" in result.notice


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (Command(["no-such-program"]), "no-such-program"),
        (Command(["true"], cwd="no-such-directory"), "no-such-directory"),
        (Command(["echo", "\0"]), "NUL"),
        (Command(["echo", "\ud800"]), "not valid text"),
        (Command(["echo", "x" * (128 << 10)]), "longer than"),
    ],
)
def test_a_bad_command_is_a_failed_result(cramped: Sandbox, command: Command, cause: str) -> None:
    result = cramped.run(command)
    assert result.exit_code != 0
    assert cause in result.notice


def test_a_script_may_be_longer_than_an_argument(cramped: Sandbox) -> None:
    script = f"text={'x' * 300_000}; echo ${{#text}}"
    assert cramped.run(Command.shell(script, None).merged()).transcript == "300000\n"


def test_more_commands_than_a_session_remembers(cramped: Sandbox) -> None:
    echoed = [cramped.run(Command(["echo", str(number)])).stdout for number in range(70)]
    assert echoed == [f"{number}\n" for number in range(70)]


def test_files_outside_the_writable_directories_are_read(client: glovebox.Client) -> None:
    with closing(Sandbox("test", {})) as sandbox:
        sandbox.run(Command(["sh", "-c", "ln -s /etc/passwd ~/link"]))
        expected = {
            "/etc/missing": "not_found",
            "/etc/shadow": "permission_denied",
            "/usr": "is_directory",
            "/etc/passwd/x": "not_directory",
            "/dev/zero": "too_large",
        }
        found = sandbox.read_files(["/etc/passwd", "~/link", *expected], max_bytes=100_000)
    assert b"nobody" in found["/etc/passwd"]
    assert found["~/link"] == found["/etc/passwd"]
    assert {path: found[path].reason for path in expected} == expected


def test_a_session_is_kept_alive_until_it_is_dropped(client: glovebox.Client) -> None:
    sandbox = Sandbox("test", {"idle_seconds": 24})
    session_id, first_expiry = sandbox.session.id, sandbox.info.expire_time
    eventually(lambda: client.get_session(session_id).expire_time > first_expiry)
    sandbox.session.extend(3600)
    del sandbox
    gc.collect()
    eventually(lambda: session_id not in [it.id for it in client.list_sessions()])


def test_a_session_of_the_users_own_is_not_deleted(client: glovebox.Client) -> None:
    with client.session(live=True) as session:
        Sandbox("test", {"session": session}).close()
        assert session.run("6 * 7").value == "42"
        with pytest.raises(TypeError, match="takes no network"):
            Sandbox("test", {"session": session, "network": "pypi"})
    with pytest.raises(TypeError, match="unknown option: langauge"):
        Sandbox("test", {"langauge": "bash"})


def test_a_session_is_deleted_when_python_exits(client: glovebox.Client) -> None:
    code = "from glovebox.adapters._sandbox import Sandbox; it = Sandbox('test', {}); 1 / 0"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ran.stderr.endswith("ZeroDivisionError: division by zero\n")
    assert client.list_sessions() == []
