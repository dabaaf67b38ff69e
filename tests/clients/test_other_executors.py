"""The installed package beside an executor that predates live sessions, which a stand-in plays."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import glovebox
import grpc
import pytest
from both_forms import FORMS, connect
from glovebox.v1 import executor_pb2, executor_pb2_grpc

pytestmark = pytest.mark.parametrize("form", FORMS)


class Older(executor_pb2_grpc.ExecutorServiceServicer):
    """Ignores the fields that it does not know, as protobuf makes an older executor do."""

    def __init__(self):
        self.sessions = set()

    def CreateSession(self, request, context):
        self.sessions.add("old")
        return executor_pb2.CreateSessionResponse(session_id="old")

    def DeleteSession(self, request, context):
        self.sessions.remove(request.session_id)
        return executor_pb2.DeleteSessionResponse()

    def GetSession(self, request, context):
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "")


@pytest.fixture
def older():
    certificates = Path(os.environ["GLOVEBOX_CA"]).parent
    pair = [(certificates / f"executor.{kind}").read_bytes() for kind in ("key", "pem")]
    server, older = grpc.server(ThreadPoolExecutor(1)), Older()
    executor_pb2_grpc.add_ExecutorServiceServicer_to_server(older, server)
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    older.address = f"127.0.0.1:{port}"
    server.start()
    yield older
    server.stop(None).wait()


def test_what_an_older_executor_would_ignore_is_refused(form, older):
    too_old = pytest.raises(glovebox.GloveboxError, match=r"too old.*UNIMPLEMENTED")
    with connect(form, executor=older.address) as client:
        for options in {"live": True}, {"snapshot": "id"}:
            with too_old:
                client.session(**options)
            assert not older.sessions
        with client.session() as session:
            for attempt in (
                lambda: session.run("1", cwd="/tmp"),
                lambda: session.read_file("a"),
                session.info,
            ):
                with too_old:
                    attempt()


def test_a_session_is_found_among_several_executors(form, older):
    both = f"{older.address},{os.environ['GLOVEBOX_EXECUTOR']}"
    with (
        connect("blocking") as creator,
        creator.session("bash") as session,
        connect(form, executor=both) as client,
    ):
        found = client.attach_session(session.id)
        # Calls that took turns between the two would fail.
        assert [found.run(f"echo {n}").stdout for n in range(3)] == ["0\n", "1\n", "2\n"]
        listed = client.list_sessions(executor_address=found.executor_address)
        assert {it.executor_address for it in listed} == {found.executor_address}
        with pytest.raises(glovebox.GloveboxError, match="SESSION_NOT_FOUND"):
            client.attach_session("none")
