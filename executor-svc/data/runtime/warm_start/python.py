"""Starts Python ahead of a run, and then runs the program as `python3 FILE` would.

Usage: python.py [--fork MODULE...]

With --fork it imports the modules and becomes a fork server, and each fork waits for a program.
"""

import sys

import preloading

# Whatever is imported in here is hidden from the program until it imports that too.
with preloading.Recorder() as recorder:
    import os

    import launching
    import teardown

    ending = teardown.Teardown()
    if sys.argv[1:2] == ["--fork"]:
        import forking

        for name in sys.argv[2:]:
            __import__(name)

REQUESTS = 3
REPLIES = 4


def read_command_line() -> list[str]:
    os.write(REPLIES, b"r")
    request = b"".join(iter(lambda: os.read(REQUESTS, 1 << 16), b""))
    os.close(REQUESTS)
    return os.fsdecode(request).split("\0")


def main() -> None:
    own_directory = sys.path.pop(0)
    sys.path_importer_cache.pop(own_directory, None)
    sys.path_importer_cache.pop(__file__, None)
    preloaded = recorder.hide(own_directory)
    sys.meta_path.insert(0, preloaded)
    ending.begin(preloaded.modules)
    if sys.argv[1:2] == ["--fork"]:
        forking.serve()
        forking.reseed(preloaded.modules)

    argv = read_command_line()
    if not launching.can_run(argv, preloaded):
        os._exit(1)
    os.write(REPLIES, b"a")
    os.close(REPLIES)
    launching.prepare(argv)
    raise launching.Run


main()
