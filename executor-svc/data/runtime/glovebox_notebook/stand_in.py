"""What notebooks import from IPython, for an image that does not have it."""

import base64
import functools
import html
import importlib
import json
import mimetypes
import os
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .forms import METHODS

SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8": "image/jpeg", b"GIF8": "image/gif"}


class DisplayObject:
    """Content of one media type. It is given as it is, or as the name of a file."""

    media_type = "text/plain"
    binary = False

    def __init__(
        self, data: Any = None, url: str | None = None, filename: Any = None, **options: Any
    ) -> None:
        if isinstance(data, str) and data.startswith(("http://", "https://")) and self.binary:
            data, url = None, data
        elif isinstance(data, os.PathLike) or (isinstance(data, str) and self.names_file(data)):
            filename = data
        if filename is not None:
            data = Path(filename).read_bytes() if self.binary else Path(filename).read_text("utf-8")
        self.data, self.url, self.filename, self.options = data, url, filename, options

    def names_file(self, text: str) -> bool:
        return os.path.isfile(text)

    def __repr__(self) -> str:
        return f"<IPython.core.display.{type(self).__name__} object>"

    def _repr_mimebundle_(self, **_filters: object) -> dict[str, object]:
        if self.data is None and self.url:
            return {"text/html": element("iframe", self.url, self.options)}
        return {self.media_type: self.data}


class Pretty(DisplayObject):
    pass


class HTML(DisplayObject):
    media_type = "text/html"

    def _repr_html_(self) -> object:
        return self.data


class Markdown(DisplayObject):
    media_type = "text/markdown"


class Latex(DisplayObject):
    media_type = "text/latex"


class Math(Latex):
    def _repr_mimebundle_(self, **_filters: object) -> dict[str, object]:
        return {self.media_type: f"$\\displaystyle {self.data.strip('$')}$"}


class SVG(DisplayObject):
    media_type = "image/svg+xml"


class Javascript(DisplayObject):
    media_type = "application/javascript"


class Code(DisplayObject):
    pass


class JSON(DisplayObject):
    media_type = "application/json"

    def _repr_mimebundle_(self, **_filters: object) -> dict[str, object]:
        data = json.loads(self.data) if isinstance(self.data, str) else self.data
        return {self.media_type: json.dumps(data, default=str)}


class Image(DisplayObject):
    binary = True

    def names_file(self, text: str) -> bool:
        """Other text is Base64, which has no dots."""
        return "." in text or os.path.isfile(text)

    def _repr_mimebundle_(self, **_filters: object) -> dict[str, object]:
        if self.data is None:
            return {"text/html": element("img", self.url or "", self.options)}
        data = base64.b64decode(self.data) if isinstance(self.data, str) else bytes(self.data)
        known = (name for start, name in SIGNATURES.items() if data.startswith(start))
        return {next(known, f"image/{self.options.get('format') or 'png'}"): data}


class Video(DisplayObject):
    binary = True
    tag = "video"

    def names_file(self, text: str) -> bool:
        return True

    def _repr_mimebundle_(self, **_filters: object) -> dict[str, object]:
        address = self.url or ""
        if self.data is not None:
            media_type = mimetypes.guess_type(self.filename or "")[0] or ""
            address = f"data:{media_type};base64,{base64.b64encode(self.data).decode()}"
        return {"text/html": element(self.tag, address, self.options)}


class Audio(Video):
    tag = "audio"

    def __init__(self, data: Any = None, filename: Any = None, **options: Any) -> None:
        if not isinstance(data, bytes | str | os.PathLike | None):
            raise TypeError("audio from samples needs the real IPython; give a file instead")
        super().__init__(data, filename=filename, **options)


class IFrame(DisplayObject):
    def __init__(self, src: str, width: object = None, height: object = None, **_: object) -> None:
        super().__init__(url=src, width=width, height=height)


class YouTubeVideo(IFrame):
    def __init__(self, id: str, width: object = 400, height: object = 300, **_: object) -> None:
        super().__init__(f"https://www.youtube.com/embed/{id}", width, height)


class FileLink(HTML):
    def __init__(self, path: Any, **_options: object) -> None:
        name = html.escape(os.fspath(path))
        super().__init__(f'<a href="{name}">{name}</a>')


class InteractiveShell:
    """Notebooks set this to "all", to see the value of every expression."""

    ast_node_interactivity = "last_expr"


CLASSES = (
    *(DisplayObject, Pretty, HTML, Markdown, Latex, Math, SVG, Javascript, Code, JSON),
    *(Image, Video, Audio, IFrame, YouTubeVideo, FileLink),
)


def element(tag: str, address: str, options: Mapping[str, object]) -> str:
    attributes = {"src": address} | {name: options.get(name) for name in ("width", "height")}
    text = " ".join(f'{name}="{html.escape(str(it))}"' for name, it in attributes.items() if it)
    if tag == "img":
        return f"<img {text}>"
    return f"<{tag} {text}{'' if tag == 'iframe' else ' controls'}></{tag}>"


def display_as(
    display: Callable[..., object], media_type: str, *values: object, raw: bool = False, **_: object
) -> None:
    for value in values:
        display({media_type: value} if raw else value, raw=raw, include=[media_type])


def fill(module: types.ModuleType, functions: Mapping[str, Any]) -> None:
    """Gives one of the modules its content."""
    names = vars(module)
    names["__file__"] = __file__
    if module.__name__ == "IPython":
        # matplotlib and other libraries ask any IPython that is loaded for these two.
        names.update(get_ipython=lambda: None, version_info=(8, 24, 0, ""), __version__="8.24.0")
        for name in ("display", "core.display", "core.interactiveshell"):
            importlib.import_module(f"IPython.{name}")
    elif module.__name__.endswith(".interactiveshell"):
        names.update(InteractiveShell=InteractiveShell)
    elif module.__name__.endswith(".display"):
        names.update(functions, **{kind.__name__: kind for kind in CLASSES})
        for media_type, method in {**METHODS, "text/plain": "_repr_pretty_"}.items():
            name = f"display_{method.split('_')[2]}"
            names[name] = functools.partial(display_as, functions["display"], media_type)
        names["set_matplotlib_formats"] = lambda *_, **__: None
