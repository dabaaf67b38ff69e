"""The installed package's detached processes."""

import hashlib
import os
import signal
from contextlib import closing

import glovebox
import pytest
from both_forms import FOREVER, FORMS, HANG_TIMEOUT, connect, live_session, shell
from relay import Relay


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="module")
def session(form):
    with live_session(form) as session:
        yield session


def test_a_process_is_fed_followed_and_read_from_an_offset(session):
    script = "pwd; read line; echo $line >&2; cat; exit 3"
    process = session.start_process(**shell(script), cwd="/tmp", keep_stdin_open=True)
    with closing(process.follow()) as events:
        assert next(events) == glovebox.OutputChunk(stream="stdout", data=b"/tmp\n", next_offset=5)
        process.write("one\n")
        assert next(events) == glovebox.OutputChunk(stream="stderr", data=b"one\n", next_offset=9)
    with pytest.raises(TimeoutError):
        process.wait(timeout=0.05)
    assert process.info().running and process.info().exit_code is None
    again = session.process(process.id)
    again.write(b"two")
    again.close_stdin()
    ended = again.wait(timeout=HANG_TIMEOUT)
    assert (ended.running, ended.exit_code, ended.outcome) == (False, 3, "exited")
    assert ended in session.list_processes() and list(process.follow(12)) == [ended]
    rest = process.read(5)
    assert (rest.stdout, rest.stderr, rest.output) == ("two", "one\n", "one\ntwo")
    assert (rest.next_offset, rest.dropped_bytes, rest.process) == (12, 0, ended)
    with pytest.raises(glovebox.GloveboxError, match="STDIN_CLOSED"):
        process.write("three")


def test_long_input_arrives_whole_and_dropped_output_is_counted(session):
    data = os.urandom(3 << 20)
    script = "head -c 100000 /dev/zero; sha256sum"
    process = session.start_process(**shell(script), keep_stdin_open=True, kept_output_bytes=4096)
    process.write(data)
    process.close_stdin()
    ended, output = process.wait(), process.read()
    assert output.stdout.endswith(f"{hashlib.sha256(data).hexdigest()}  -\n")
    assert output.dropped_bytes == ended.first_offset == ended.end_offset - len(output.stdout) > 0
    size, (first, *_) = output.dropped_bytes, process.follow()
    assert first == glovebox.DroppedOutput(size_bytes=size, next_offset=size)


def test_a_process_is_signalled_or_killed(session):
    first, second = (session.start_process(command=FOREVER.split()) for _ in range(2))
    assert session.info().running_processes == 2
    first.signal(signal.SIGTERM)
    assert first.wait().result.signal == signal.SIGTERM
    assert second.kill().result.signal == second.kill().result.signal == signal.SIGKILL
    for wrong in 0, "INT":
        with pytest.raises(ValueError, match="from 1 to 64"):
            first.signal(wrong)
    with pytest.raises(TypeError, match="TerminalSize"):
        session.start_process("1", terminal=True)
    for method in ("info", "read", "wait", "kill"):
        with pytest.raises(glovebox.GloveboxError, match="PROCESS_NOT_FOUND"):
            getattr(session.process("none"), method)()


def test_a_process_can_have_a_terminal(session):
    process = session.start_process(command=["stty", "size"], terminal=glovebox.TerminalSize(3, 9))
    process.wait()
    assert process.read().stdout == "3 9\r\n"


def test_following_resumes_after_a_dropped_connection(form, session):
    process = session.start_process(command=["cat"], keep_stdin_open=True)
    with closing(Relay()) as relay, connect(form, executor=relay.address) as client:
        events = client.attach_session(session.id).process(process.id).follow()
        for letter in b"a", b"b", b"c":
            process.write(letter)
            assert next(events).data == letter
            relay.cut()
        process.close_stdin()
        assert [event.exit_code for event in events] == [0]


def test_following_gives_up_on_an_executor_that_stays_away(form, session):
    process = session.start_process(**shell(f"echo began; {FOREVER}"))
    with closing(Relay()) as relay, connect(form, patience=0.5, executor=relay.address) as client:
        events = client.attach_session(session.id).process(process.id).follow()
        assert next(events).data == b"began\n"
        relay.close()
        with pytest.raises(glovebox.GloveboxError, match="UNAVAILABLE"):
            next(events)
    assert process.info().running
    process.kill()
