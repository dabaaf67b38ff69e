"""The contract's enums. Each member has the name of the contract's value, without its prefix."""

from enum import StrEnum, auto
from typing import Any, TypeVar

from .v1 import executor_pb2

E = TypeVar("E", bound=StrEnum)


class _Enum(StrEnum):
    def __init__(self, value: str) -> None:
        """Stands in for `Enum`'s, whose untyped `**kwds` the list of public names cannot read."""


class Verdict(_Enum):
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


class Outcome(_Enum):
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


class TestStatus(_Enum):
    """How one test of a suite ended."""

    __test__ = False  # Or pytest would collect it from a module that imports it.

    PASSED = auto()
    FAILED = auto()
    #: The test could not be loaded, set up or cleaned up, or it did not finish.
    ERROR = auto()
    SKIPPED = auto()
    UNKNOWN = auto()


class Comparison(_Enum):
    """How a case's output is compared with the expected output."""

    #: Ignores line-end style, trailing spaces and trailing blank lines.
    LINES = auto()
    TOKENS = auto()
    EXACT = auto()


class CheckerConvention(_Enum):
    """How a checker or an interactor is called, and how it answers."""

    GLOVEBOX = auto()
    TESTLIB = auto()
    KATTIS = auto()


class VerdictAggregation(_Enum):
    """How a group's verdict follows from those of its members."""

    FIRST_ERROR = auto()
    WORST_ERROR = auto()
    ALWAYS_ACCEPT = auto()


class ScoreAggregation(_Enum):
    """How a group's score follows from those of its members."""

    SUM = auto()
    MIN = auto()
    MAX = auto()
    AVERAGE = auto()
    #: The group's `max_score` if every member is accepted, and otherwise 0.
    PASS_FAIL = auto()


def decode(kind: type[E], number: int) -> E:
    """The member that the contract's `number` stands for, or else `UNKNOWN`."""
    value = executor_pb2.DESCRIPTOR.enum_types_by_name[kind.__name__].values_by_number.get(number)
    name = value.name.removeprefix(_prefix(kind)) if value else ""
    return kind.__members__.get(name, kind["UNKNOWN"])


def encode(kind: type[E], member: E) -> Any:
    """The contract's name for `member`, which a message takes in place of the number.

    The stubs admit only numbers, each enum's with a type of its own, so this is not typed `str`.
    """
    name = kind(member).name
    return _prefix(kind) + ("UNSPECIFIED" if member == CheckerConvention.GLOVEBOX else name)


def _prefix(kind: type[E]) -> str:
    # The first value of each of the contract's enums is PREFIX_UNSPECIFIED.
    first: str = executor_pb2.DESCRIPTOR.enum_types_by_name[kind.__name__].values[0].name
    return first.removesuffix("UNSPECIFIED")
