"""The forms in which a value can be shown, by media type."""

import binascii
import contextlib
import io
import json
import sys
from collections.abc import Mapping
from typing import Any

METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "image/svg+xml": "_repr_svg_",
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
    "application/pdf": "_repr_pdf_",
}
# A notebook's file holds these in Base64, so a method may return them that way.
BINARY_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
MAX_SOURCE_AS_TEXT = 10_000


def forms_of(value: object) -> dict[str, bytes]:
    """The text comes first. A richer form that fails is left out."""
    if is_figure(value):
        return {**encode({"text/plain": repr(value)}), "image/png": draw(value)}
    bundle = call(value, "_repr_mimebundle_", include=None, exclude=None)
    forms = encode(bundle) if isinstance(bundle, Mapping) else {}
    for media_type, method in METHODS.items():
        # Pillow offers both, of the same picture.
        repeats = media_type == "image/jpeg" and "image/png" in forms
        if media_type not in forms and not repeats:
            forms |= encode({media_type: call(value, method)})
    if "text/plain" not in forms:
        forms |= encode({"text/plain": text_of(value, forms)})
    return text_first(forms)


def text_first(forms: dict[str, bytes]) -> dict[str, bytes]:
    return {"text/plain": f"<{', '.join(forms)}>".encode(), **forms}


def text_of(value: object, forms: dict[str, bytes]) -> str:
    """The repr of `Markdown("...")` and its kin names only the class, so their source is used."""
    text = repr(value)
    if not text.startswith("<IPython.") or any(name.startswith("image/") for name in forms):
        return text
    source = forms.get("application/json", b"").decode() or getattr(value, "data", None)
    return source if isinstance(source, str) and len(source) <= MAX_SOURCE_AS_TEXT else text


def call(value: object, method: str, **arguments: object) -> object:
    """Looks at the type, since a mock or a proxy claims to have every method."""
    with contextlib.suppress(Exception):
        if hasattr(type(value), method):
            form = getattr(value, method)(**arguments)
            with_metadata = isinstance(form, tuple) and len(form) == 2
            return form[0] if with_metadata else form
    return None


def encode(bundle: Mapping[str, object]) -> dict[str, bytes]:
    forms = {}
    for media_type, form in bundle.items():
        with contextlib.suppress(TypeError, ValueError):
            if isinstance(form, bytes):
                forms[media_type] = form
            elif isinstance(form, str) and media_type in BINARY_TYPES:
                forms[media_type] = binascii.a2b_base64(form)
            elif isinstance(form, str):
                forms[media_type] = form.encode(errors="backslashreplace")
            elif form is not None and str(media_type).endswith("json"):
                forms[media_type] = json.dumps(form, default=str).encode()
    return {name: data for name, data in forms.items() if isinstance(name, str)}


def is_figure(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def draw(figure: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", bbox_inches="tight")
    return image.getvalue()
