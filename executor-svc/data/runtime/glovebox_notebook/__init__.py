"""The parts of a session's Python interpreter. docs/notebooks.md describes what they offer.

The name is one that no snippet's own module is likely to have. The code must also run on PyPy.
"""

# The builtin through which a translated snippet calls its magics.
MAGICS_NAME = "__magics__"


class UsageError(Exception):
    """A magic is unknown, was used wrongly, or has failed."""

    # A traceback then shows the bare name.
    __module__ = "builtins"
