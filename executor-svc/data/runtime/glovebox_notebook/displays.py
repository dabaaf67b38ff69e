"""Shows values and matplotlib's figures."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .forms import draw, encode, forms_of, is_figure, text_first
from .replies import Replies


class Displays:
    def __init__(self, replies: Replies) -> None:
        self.send: Callable[[dict[str, bytes]], None] = replies.display
        # The hash of each figure's picture as it was last displayed, by the figure's id.
        self.drawn: dict[int, int] = {}

    def display(
        self,
        *values: Any,
        raw: bool = False,
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
        display_id: object = None,
        **_options: object,
    ) -> "DisplayHandle | None":
        """Shows each value as text, and then in its richer forms, such as HTML or a picture.

        With `raw`, each value is a dictionary from media types to content.
        """
        for value in values:
            if raw:
                self.publish(value)
            else:
                self.show(value, include or (), exclude or ())
        return DisplayHandle(self.display, display_id) if display_id else None

    def show(
        self, value: Any, include: Collection[str] = (), exclude: Collection[str] = ()
    ) -> None:
        forms = forms_of(value)
        if len(forms) == 1 and callable(getattr(type(value), "_ipython_display_", None)):
            value._ipython_display_()
            return
        if is_figure(value):
            self.drawn[id(value)] = hash(forms["image/png"])
        wanted = {"text/plain", *(set(include or forms) - set(exclude))}
        self.send({name: data for name, data in forms.items() if name in wanted})

    def show_last(self, value: object) -> None:
        """Shows the value with which a snippet ends."""
        self.show(value)
        if is_figure(value) and "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(value)

    def publish(self, data: Mapping[str, object], *_rest: object, **_options: object) -> None:
        if not isinstance(data, Mapping):
            raise TypeError("a raw display is a dictionary from media types to content")
        if forms := encode(data):
            self.send(text_first(forms))

    def show_plots(self) -> None:
        """Shows and closes pyplot's figures. None is repeated unless it has changed."""
        drawn, self.drawn = self.drawn, {}
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None:
            return
        try:
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                picture = draw(figure)
                if drawn.get(id(figure)) != hash(picture):
                    self.send({"image/png": picture})
        finally:
            pyplot.close("all")

    @contextmanager
    def diverted(self, send: Callable[[dict[str, bytes]], None]) -> Iterator[None]:
        usual, self.send = self.send, send
        try:
            yield
        finally:
            self.send = usual

    def ipython_functions(self) -> dict[str, object]:
        """What replaces IPython's functions. A display that was sent cannot be taken back."""
        return {
            "display": self.display,
            "update_display": lambda value, **options: self.display(
                value, **options | {"display_id": None}
            ),
            "publish_display_data": self.publish,
            "clear_output": lambda wait=False: None,
        }


class DisplayHandle:
    """In a notebook an update replaces the display. Here it adds another."""

    def __init__(self, display: Callable[..., object], display_id: object) -> None:
        self.display = self.update = display
        self.display_id = display_id
