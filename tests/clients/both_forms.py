"""Lets one test drive the blocking client and the asyncio one."""

import asyncio
import inspect
import threading
from contextlib import closing, contextmanager

import glovebox

# Longer than any wait on a loaded machine, and shorter than FOREVER.
HANG_TIMEOUT = 90
FOREVER = "sleep 250"
LONG = glovebox.Limits(wall_seconds=280)
#: The quickest way to run something, with time for a loaded machine.
BASH = {"language": "bash", "isolation": "cell", "limits": LONG}
FORMS = ["blocking", "asyncio"]


@contextmanager
def connect(form, patience=HANG_TIMEOUT, **settings):
    if form == "blocking":
        with glovebox.Client(patience=patience, **settings) as client:
            yield client
        return
    with closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_forever, name="loop", daemon=True)
        thread.start()
        try:
            with Blocking(glovebox.AsyncClient(patience=patience, **settings), loop) as client:
                yield client
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@contextmanager
def live_session(form):
    with connect(form) as client, client.session(live=True, limits=LONG) as session:
        yield session


def shell(script):
    """The options that run `script` as a command."""
    return {"command": ["sh", "-c", script]}


class Blocking:
    """Calls the methods of an asynchronous object on its loop, and waits for them."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        method = getattr(self._target, "aclose" if self._is_stream(name) else name)
        if not callable(method):
            return method

        async def call(*args, **options):
            value = method(*args, **options)
            value = await value if inspect.isawaitable(value) else value
            is_async = hasattr(value, "__aenter__") or inspect.isasyncgen(value)
            is_async |= isinstance(value, glovebox.AsyncProcess)
            return Blocking(value, self._loop) if is_async else value

        return lambda *args, **options: asyncio.run_coroutine_threadsafe(
            call(*args, **options), self._loop
        ).result(2 * HANG_TIMEOUT)

    def _is_stream(self, name):
        return name == "close" and inspect.isasyncgen(self._target)

    def __enter__(self):
        return self.__getattr__("__aenter__")()

    def __exit__(self, *error):
        self.__getattr__("__aexit__")(*error)

    def __iter__(self):
        return self.__getattr__("__aiter__")()

    def __next__(self):
        try:
            return self.__getattr__("__anext__")()
        except StopAsyncIteration:
            raise StopIteration from None
