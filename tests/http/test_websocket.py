"""Piston's WebSocket, through a general client."""

import json
import os

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

URL = os.environ["SERVICE_URL"].replace("http", "ws", 1) + "/api/v2/connect"
HANG_TIMEOUT = 90


@pytest.fixture
def socket():
    with connect(URL, additional_headers={"Authorization": os.environ["SERVICE_TOKEN"]}) as socket:
        yield socket


def init(language, code):
    return json.dumps(
        {"type": "init", "language": language, "version": "*", "files": [{"content": code}]}
    )


def read(socket, until=None):
    """Gives the messages up to the data `until` or the close code. Adjacent data is joined."""
    messages = []
    try:
        while not messages or until is None or messages[-1][-1] != until:
            message = json.loads(socket.recv(HANG_TIMEOUT))
            keys = ("type", "language", "stage", "code", "signal", "message", "stream", "data")
            parts = [message[key] for key in keys if key in message]
            if parts[0] == "data" and messages and messages[-1][:2] == parts[:2]:
                messages[-1][2] += parts[2]
            else:
                messages.append(parts)
    except ConnectionClosed as closed:
        messages.append(closed.rcvd.code)
    return messages


def test_a_compiled_program_prompts_reads_and_exits(socket):
    code = '#include <stdio.h>\nint main() { int n; printf("n? "); scanf("%d", &n); return n; }'
    socket.send(init("c", code))
    assert read(socket, until="n? ") == [
        ["runtime", "c"],
        ["stage", "compile"],
        ["exit", "compile", 0, None],
        ["stage", "run"],
        ["data", "stdout", "n? "],
    ]
    socket.send(json.dumps({"type": "data", "stream": "stdin", "data": "7\n"}))
    assert read(socket) == [["exit", "run", 7, None], 4999]


def test_a_failed_compile_has_no_run_stage(socket):
    socket.send(init("c", "int main() { x; }"))
    *_, output, ending, close = read(socket)
    assert "undeclared" in output[2]
    assert (ending, close) == (["exit", "compile", 1, None], 4999)


def test_a_signal_reaches_the_program(socket):
    socket.send(init("bash", "printf up; exec sleep 300"))
    read(socket, until="up")
    socket.send(json.dumps({"type": "signal", "signal": "SIGTERM"}))
    assert read(socket) == [["exit", "run", None, "SIGTERM"], 4999]


def test_a_character_that_is_split_between_writes_arrives_whole(socket):
    socket.send(init("bash", r"printf '\303'; sleep 0.2; printf '\251'"))
    assert ["data", "stdout", "é"] in read(socket)


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([], 4001),
        (['{"type": "data", "stream": "stdin", "data": ""}'], 4003),
        (["not JSON"], 4002),
        ([init("cobol", "x")], 4002),
        ([init("bash", "sleep 300")] * 2, 4000),
        ([init("bash", "sleep 300"), '{"type": "data", "stream": "stdout", "data": ""}'], 4004),
        ([init("bash", "sleep 300"), '{"type": "signal", "signal": "SIGNOTHING"}'], 4005),
    ],
)
def test_a_fault_closes_with_pistons_code(socket, messages, code):
    for message in messages:
        socket.send(message)
    assert read(socket)[-1] == code


def test_a_token_is_needed():
    with pytest.raises(InvalidStatus, match="401"):
        connect(URL)
