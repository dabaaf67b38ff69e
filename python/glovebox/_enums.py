"""The contract's enums. Each member has the name of the contract's value, without its prefix."""

from enum import StrEnum, auto
from typing import Any, Literal, TypeAlias, TypeVar

from .v1 import executor_pb2

E = TypeVar("E", bound=StrEnum)


class Verdict(StrEnum):
    """What was decided about a case, a group or a whole batch."""

    ACCEPTED = auto()
    WRONG_ANSWER = auto()
    #: CPU time or wall time.
    TIME_LIMIT = auto()
    MEMORY_LIMIT = auto()
    OUTPUT_LIMIT = auto()
    RUNTIME_ERROR = auto()
    COMPILE_ERROR = auto()
    #: The checker, interactor or grader failed. It says nothing of the program.
    JUDGE_ERROR = auto()
    #: Of a group that was not run.
    SKIPPED = auto()
    #: The executor gave no verdict, or one that is newer than this package.
    UNKNOWN = auto()


class Outcome(StrEnum):
    """How a program ended. Each member equals the string that `Result.outcome` has for it."""

    EXITED = auto()
    SIGNALED = auto()
    COMPILE_FAILED = auto()
    WALL_TIME_LIMIT = auto()
    CPU_TIME_LIMIT = auto()
    MEMORY_LIMIT = auto()
    OUTPUT_LIMIT = auto()
    PROCESS_LIMIT = auto()
    DISK_LIMIT = auto()
    UNKNOWN = auto()


#: The type of `Result.outcome`, which is a plain string. A type checker lets any string be compared
#: with an `Outcome`, and no `Outcome` with a literal string, so this lists both spellings. It
#: leaves out `Outcome.UNKNOWN`, because mypy would take the full set of members for `Outcome`.
OutcomeName: TypeAlias = Literal[
    "exited",
    "signaled",
    "compile_failed",
    "wall_time_limit",
    "cpu_time_limit",
    "memory_limit",
    "output_limit",
    "process_limit",
    "disk_limit",
    "unknown",
    Outcome.EXITED,
    Outcome.SIGNALED,
    Outcome.COMPILE_FAILED,
    Outcome.WALL_TIME_LIMIT,
    Outcome.CPU_TIME_LIMIT,
    Outcome.MEMORY_LIMIT,
    Outcome.OUTPUT_LIMIT,
    Outcome.PROCESS_LIMIT,
    Outcome.DISK_LIMIT,
]


class TestStatus(StrEnum):
    """How one test of a suite ended."""

    __test__ = False  # Or pytest would collect it from a module that imports it.

    PASSED = auto()
    FAILED = auto()
    #: The test could not be loaded, set up or cleaned up, or it did not finish.
    ERROR = auto()
    SKIPPED = auto()
    UNKNOWN = auto()


class Comparison(StrEnum):
    """How a case's output is compared with the expected output."""

    #: Ignores line-end style, trailing spaces and trailing blank lines.
    LINES = auto()
    TOKENS = auto()
    EXACT = auto()


class CheckerConvention(StrEnum):
    """How a checker or an interactor is called, and how it answers."""

    GLOVEBOX = auto()
    TESTLIB = auto()
    KATTIS = auto()


class VerdictAggregation(StrEnum):
    """How a group's verdict follows from those of its members."""

    FIRST_ERROR = auto()
    WORST_ERROR = auto()
    ALWAYS_ACCEPT = auto()


class ScoreAggregation(StrEnum):
    """How a group's score follows from those of its members."""

    SUM = auto()
    MIN = auto()
    MAX = auto()
    AVERAGE = auto()
    #: The group's `max_score` if every member is accepted, and otherwise 0.
    PASS_FAIL = auto()


def decode(kind: type[E], number: int) -> E:
    """The member that the contract's `number` stands for, or else `UNKNOWN`."""
    return kind.__members__.get(value_name(kind.__name__, number).upper(), kind["UNKNOWN"])


def value_name(enum: str, number: int) -> str:
    """The name of a value of the contract's `enum`, in lower case, or else `unknown`."""
    value = executor_pb2.DESCRIPTOR.enum_types_by_name[enum].values_by_number.get(number)
    return value.name.removeprefix(_prefix(enum)).lower() if value and number else "unknown"


def encode(kind: type[E], member: E) -> Any:
    """The contract's name for `member`, which a message takes in place of the number.

    The stubs admit only numbers, each enum's with a type of its own, so this is not typed `str`.
    """
    name = kind(member).name
    name = "UNSPECIFIED" if member == CheckerConvention.GLOVEBOX else name
    return _prefix(kind.__name__) + name


def _prefix(enum: str) -> str:
    # The first value of each of the contract's enums is PREFIX_UNSPECIFIED.
    first: str = executor_pb2.DESCRIPTOR.enum_types_by_name[enum].values[0].name
    return first.removesuffix("UNSPECIFIED")
