"""The installed package's interactions. The executor has one slot and no queue."""

import os
import signal

import glovebox
import pytest
from both_forms import BASH, FOREVER, FORMS, HANG_TIMEOUT, LONG, connect


@pytest.fixture(params=FORMS)
def form(request):
    return request.param


@pytest.fixture
def client(form):
    with connect(form) as client:
        yield client


def test_a_program_is_answered_line_by_line(client):
    code = "while read n; do echo $((n * 2)); done; printf 'no end'; echo bye >&2; exit 3"
    with client.interact(code, stdin="1\n", **BASH) as program:
        assert program.read_line() == "2\n"
        with pytest.raises(TimeoutError):
            program.read_line(timeout=0.01)
        with pytest.raises(TimeoutError):
            program.result(timeout=0)
        program.write("2\n3")
        program.write(b"0\n")
        assert [program.read_line(), program.read_line(timeout=HANG_TIMEOUT)] == ["4\n", "60\n"]
        program.close_stdin()
        assert [program.read_line(), program.read_line()] == ["no end", ""]
        events = list(program)
        assert program.read_event() is None
    result = program.result()
    assert (result.stdout, result.stderr, result.exit_code) == ("2\n4\n60\nno end", "bye\n", 3)
    assert glovebox.Result.gather(events) == result


def test_long_writes_do_not_deadlock_with_the_output_or_the_end(client):
    part, limits = os.urandom(1 << 20), glovebox.Limits(wall_seconds=280, output_bytes=8 << 20)
    with client.interact("head -c 6M", **(BASH | {"limits": limits})) as program:
        for _ in range(24):
            program.write(part)
        assert program.result().stdout_bytes == part * 6


def test_a_terminal_is_resized_and_a_signal_arrives(client):
    code = "while stty size; printf '> '; do read; done"
    with client.interact(code, terminal=glovebox.TerminalSize(30, 100), **BASH) as program:
        assert program.read_until("> ") == "30 100\r\n> "
        program.resize(40, 120)
        program.write("\n")
        assert program.read_until(b"> ") == "\r\n40 120\r\n> "
        program.signal(signal.SIGUSR1)
        assert program.result().details.signal == signal.SIGUSR1


def test_a_mistake_leaves_the_program_running_and_leaving_kills_it(client):
    with pytest.raises(glovebox.GloveboxError, match="unknown language"):
        client.interact("1", language="cobol")
    with client.interact(f"cat; echo alive; {FOREVER}", **BASH) as program:
        with pytest.raises(ValueError, match="no terminal"):
            program.resize(1, 1)
        with pytest.raises(ValueError, match="from 1 to 64"):
            program.signal(0)
        program.close_stdin()
        with pytest.raises(ValueError, match="stdin is closed"):
            program.write("late")
        assert program.read_line() == "alive\n"
    with pytest.raises(ValueError, match="closed before the run ended"):
        program.result()
    assert client.run("echo 1", **BASH).stdout == "1\n"


def test_a_session_can_be_talked_to_until_it_is_deleted(client):
    with client.session() as session:
        with session.interact("name = input('who? ')", limits=LONG) as program:
            assert program.read_until("? ") == "who? "
            program.write("Ada\n")
            assert program.result().succeeded
        with session.interact("print(name); input()", limits=LONG) as program:
            assert program.read_line() == "Ada\n"
            session.close()
            with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_FOUND") as caught:
                program.read_line()
            assert not caught.value.never_started


def test_an_idle_interaction_does_not_keep_its_own_client_retrying(form, client):
    # Once this has run, the slot is free.
    client.run("true", **BASH)
    with (
        connect(form, patience=0.2) as hasty,
        hasty.interact(FOREVER, **BASH),
        pytest.raises(glovebox.GloveboxError, match="QUEUE_FULL"),
    ):
        hasty.run("true", **BASH)
