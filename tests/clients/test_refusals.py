"""Refusals of the installed package's streamed calls. The executor takes one call at a time."""

import os

import glovebox
import pytest
from both_forms import BASH, FOREVER, FORMS, connect
from glovebox._retries import Retries

pytestmark = [
    pytest.mark.parametrize("form", FORMS),
    pytest.mark.parametrize("method", ["batch", "judge", "interact"]),
]


@pytest.fixture
def holder():
    with connect("blocking") as client, client.interact(FOREVER, **BASH) as program:
        yield program


def echo(client, method, text):
    # The executor refuses a call before it reads any of it, and so while this is being sent.
    options = BASH | {"files": {"padding": bytes(2 << 20)}}
    if method != "interact":
        result = getattr(client, method)("cat", cases=[glovebox.Case(text)], **options)
        return result.cases[0].stdout
    with client.interact("cat", stdin=text[:5], **options) as program:
        program.write(text[5:])
        program.close_stdin()
        return program.result().stdout


def test_a_refusal_keeps_its_reason(form, method, holder):
    with connect(form, patience=0) as client:
        # Whether the refusal interrupts a send is a matter of chance.
        for _ in range(20):
            with pytest.raises(glovebox.GloveboxError) as caught:
                echo(client, method, "text")
            assert caught.value.reason == "CONCURRENCY_LIMITED" and caught.value.never_started


def test_a_refused_call_is_sent_again_whole(form, method, holder, monkeypatch):
    text, refusals, pause_after = os.urandom(8).hex(), [], Retries.pause_after

    def make_room(retries, failure):
        refusals.append(failure)
        holder.close()
        return pause_after(retries, failure)

    monkeypatch.setattr(Retries, "pause_after", make_room)
    with connect(form) as client:
        assert echo(client, method, text) == text
    assert refusals
