"""The magics that measure code."""

import ast
import dataclasses
import re
import resource
import statistics
import time
import timeit

from .calls import Call

OPTION = re.compile(r"-(?:([nrpls]) *(\d+|(?<=s )\w+)|([oq]+))(?:\s+|$)")
DEFAULT_RUNS = 7
LOOP = """
def _loop(_steps, _clock):
    _start = _clock()
    for _step in _steps:
        pass
    return _clock() - _start
"""


@dataclasses.dataclass(repr=False)
class Timings:
    """What `%timeit -o` gives. The times are seconds for one loop."""

    loops: int
    timings: list[float]

    def __post_init__(self) -> None:
        self.repeat = len(self.timings)
        self.best, self.worst = min(self.timings), max(self.timings)
        self.average, self.stdev = statistics.fmean(self.timings), statistics.pstdev(self.timings)

    def __repr__(self) -> str:
        return (
            f"{duration(self.average)} ± {duration(self.stdev)} per loop "
            f"(mean ± std. dev. of {self.repeat} runs, {self.loops:,} loops each)"
        )


def time_once(call: Call) -> object:
    if call.is_cell and call.line and not call.line.startswith("#"):
        raise call.error("the code goes on the lines below")
    tree = call.parse("" if call.is_cell else call.line)
    before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    value = call.run(tree)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    user, system = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
    print(
        f"CPU times: user {duration(user)}, sys: {duration(system)}, "
        f"total: {duration(user + system)}\nWall time: {duration(wall)}"
    )
    return value


def time_repeatedly(call: Call) -> Timings | None:
    """In a cell, the rest of the magic's line is run before each series of loops."""
    options, statement = split_options(call.line)
    line = call.parse(statement).body if statement else []
    setup, body = (line, call.parse().body) if call.is_cell else ([], line)
    if not body:
        raise call.error("give the code to time")
    timer = timeit.Timer()
    vars(timer)["inner"] = compile_loop(call, setup, body)
    loops = int(options.get("n", 0)) or timer.autorange()[0]
    runs = timer.repeat(int(options.get("r", 0)) or DEFAULT_RUNS, loops)
    result = Timings(loops, [seconds / loops for seconds in runs])
    if "q" not in options:
        print(result)
    return result if "o" in options else None


def compile_loop(call: Call, setup: list[ast.stmt], body: list[ast.stmt]) -> object:
    """Makes the function that `timeit.Timer` calls. The code keeps its place in the snippet."""
    tree = ast.parse(LOOP)
    for node in ast.walk(tree):
        vars(node).update(lineno=call.line_number, end_lineno=call.line_number)
        vars(node).update(col_offset=0, end_col_offset=0)
    function = tree.body[0]
    assert isinstance(function, ast.FunctionDef) and isinstance(function.body[1], ast.For)
    function.body[1].body = body
    function.body[:0] = setup
    scope = dict(call.variables)
    eval(compile(tree, call.file, "exec"), scope)  # glovebox:ignore python.code-injection its job
    return scope["_loop"]


def profile(call: Call) -> None:
    import cProfile
    import pstats

    options, statement = split_options(call.line)
    tree = call.parse("" if call.is_cell else statement)
    with cProfile.Profile() as profiler:
        call.run(tree)
    limit = [int(options["l"])] if "l" in options else []
    pstats.Stats(profiler).strip_dirs().sort_stats(options.get("s", "time")).print_stats(*limit)


def split_options(line: str) -> tuple[dict[str, str], str]:
    """The code that follows the options is Python, which a shell's rules would spoil."""
    options: dict[str, str] = {}
    while option := OPTION.match(line):
        options |= {option[1]: option[2]} if option[1] else dict.fromkeys(option[3], "")
        line = line[option.end() :]
    return options, line


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("μs", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{float(f'{seconds * 1e9:.3g}'):g} ns"
