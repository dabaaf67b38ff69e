#!/bin/sh
# Gives back to Python's standard library the names that programs for Python 3.8 often import.
set -eu

# extend MODULE: appends stdin to the module's source, and compiles it again.
extend() {
  source=$(python3 -c "import $1; print($1.__file__)")
  cat >>"$source"
  python3 -m py_compile "$source"
}

extend collections <<'END'


def __getattr__(name):
    if name in _collections_abc.__all__:
        return getattr(_collections_abc, name)
    raise AttributeError(f"module 'collections' has no attribute {name!r}")
END

extend fractions <<'END'


def gcd(a, b):
    """The greatest common divisor. It has the sign of b, unless that is 0."""
    while b:
        a, b = b, a % b
    return a
END
