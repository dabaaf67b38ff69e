"""The installed package's live sessions: their runs, their lifetime and their snapshots."""

import hashlib
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import glovebox
import pytest
from both_forms import FOREVER, FORMS, LONG, connect, shell


@pytest.fixture(scope="module", params=FORMS)
def client(request):
    with connect(request.param) as client:
        yield client


@pytest.fixture(scope="module")
def session(client):
    with client.session(live=True, limits=LONG, labels={"task": "7"}) as session:
        yield session


def test_runs_are_served_at_once(session):
    # None of them can end until all have begun.
    meet = 'touch met.$0; until [ "$(ls met.* | wc -l)" = 4 ]; do sleep 0.05; done; echo $0'
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda n: session.run(command=["sh", "-c", meet, n]), "abcd")
        assert [result.stdout for result in results] == ["a\n", "b\n", "c\n", "d\n"]


def test_a_run_has_a_directory_and_executable_files(session):
    assert session.run(command=["pwd"], cwd="/usr/bin").stdout == "/usr/bin\n"
    files = {"go": "#!/bin/sh\ntest -x plain || echo ran", "plain": ""}
    assert session.run(command=["./go"], files=files, executable=["go"]).stdout == "ran\n"
    with pytest.raises(ValueError, match="not among the files"):
        session.run(command=["./go"], files=files, executable=["gone"])
    with pytest.raises(glovebox.GloveboxError) as caught:
        session.run(command=["pwd"], cwd="/nowhere")
    assert (caught.value.reason, caught.value.field) == ("INVALID_ARGUMENT", "working_directory")


def test_a_result_has_its_usage_and_a_plain_string_for_its_outcome(session):
    result = session.run(command=["python3", "-c", "data = b'x' * (20 << 20); sum(range(10**6))"])
    assert type(result.outcome) is str and result.outcome == glovebox.Outcome.EXITED == "exited"
    usage = result.details.usage
    assert result.wall_seconds == usage.wall_time.ToNanoseconds() / 1e9 > 0
    assert result.cpu_seconds == usage.cpu_time.ToNanoseconds() / 1e9 > 0
    assert result.peak_memory == usage.peak_memory_bytes > 20 << 20


def test_stdin_above_the_size_of_a_request_is_streamed(session):
    data = os.urandom(50 << 20)
    options = {"labels": {"a": "b"}, "collect": ["sum"], "cwd": "/work", "limits": LONG}
    events = list(session.stream(**shell("sha256sum | tee sum"), stdin=data, **options))
    assert glovebox.Result.gather(events).stdout[:64] == hashlib.sha256(data).hexdigest()
    assert {it.WhichOneof("event") for it in events} == {
        "started",
        "stdout",
        "file_chunk",
        "result",
    }
    assert session.run(command=["head", "-c3"], stdin=data).stdout_bytes == data[:3]
    # Its stdin alone would fit, so this is first sent in one request.
    padded = {"stdin": data[: 31 << 20], "files": {"padding": data[: 2 << 20]}}
    assert session.run(command=["wc", "-c"], **padded).stdout == f"{31 << 20}\n"


def test_an_attached_session_is_deleted_only_on_request(client):
    with client.session(live=True, delete_on_close=False) as first:
        first.run("n = 42", limits=LONG)
    with connect("blocking") as other, other.attach_session(first.id) as again:
        assert again.live and again.run("n", limits=LONG).value == "42"
        pickle.loads(pickle.dumps(again)).close()
    with client.attach_session(first.id) as again:
        pass
    assert again.info().id == first.id
    again.delete()
    with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_FOUND"):
        client.attach_session(first.id)


def test_a_session_is_described_listed_and_extended(client, session):
    info = client.get_session(session.id)
    assert (info.language, info.live, info.labels) == ("python", True, {"task": "7"})
    assert info.limits.wall_seconds == LONG.wall_seconds and info.limits.memory_bytes > 0
    assert session.run(**shell("echo $HOME")).stdout == info.home_directory + "\n"
    assert session.id in [it.id for it in client.list_sessions()]
    longer = session.extend(info.idle_seconds + 600)
    assert longer.idle_seconds == session.extend().idle_seconds == info.idle_seconds + 600
    assert longer.expire_time > info.expire_time + timedelta(seconds=500) > info.create_time


def test_a_snapshot_starts_new_sessions(client):
    with client.session("bash", live=True) as session:
        session.write_file("~/kept", "before")
        snapshot = session.snapshot(lifetime_seconds=600, labels={"step": "setup"})
        session.write_file("~/kept", "after")
    assert (snapshot.language, snapshot.live, snapshot.labels) == ("bash", True, {"step": "setup"})
    assert snapshot in client.list_snapshots()
    with client.session(snapshot=snapshot.id) as copy:
        assert copy.live and copy.info().snapshot_id == snapshot.id
        assert copy.run("cat ~/kept").stdout == "before"
    client.delete_snapshot(snapshot)
    with pytest.raises(glovebox.GloveboxError, match="SNAPSHOT_NOT_FOUND"):
        client.session(snapshot=snapshot)
    with pytest.raises(ValueError, match="empty"):
        client.session(snapshot="")


def test_a_session_that_is_not_live_says_what_it_lacks_and_what_it_killed(client):
    with client.session("bash") as plain:
        for attempt in (
            lambda: plain.run("pwd", cwd="/tmp"),
            lambda: plain.start_process("true"),
            lambda: plain.try_write_files({"a": ""}),
            lambda: plain.connect(80),
            lambda: plain.forward(80),
        ):
            with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_LIVE"):
                attempt()
        plain.write_file("a", "text")
        assert plain.read_file("a") == b"text"
        assert plain.run(f"{FOREVER} >/dev/null 2>&1 &", limits=LONG).other_processes_killed == 0
        late = plain.run(FOREVER, limits=glovebox.Limits(wall_seconds=0.2))
        assert (late.outcome, late.other_processes_killed) == ("wall_time_limit", 1)
    with pytest.raises(TypeError, match="unknown option: cwd"):
        client.run("1", cwd="/tmp")
