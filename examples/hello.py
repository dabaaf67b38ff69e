"""A first program for `glovebox run`."""

import getpass
import platform

print(f"Hello from Python {platform.python_version()}, as {getpass.getuser()}")
