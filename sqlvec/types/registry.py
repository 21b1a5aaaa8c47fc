"""The one table of built-in types, casts, operators and functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple, TypeVar

from sqlvec.types.base import Type, Value

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=Type)


class Form(Enum):
    """What an implementation takes and returns."""

    VALUES = auto()  # one value for each argument; returns one, or None for NULL
    # Numpy arrays, never empty and without NULLs, of which some may have length 1 and broadcast.
    # A function without parameters is given the number of rows instead.
    ARRAYS = auto()
    COLUMNS = auto()  # whole `Column`s of equal length, NULLs included; returns a `Column`
    SET = auto()  # as VALUES, but returns an iterable; of tuples if it has `columns`
    AGGREGATE = auto()  # a `Groups`, then a `Column` for each argument; returns a row a group
    WINDOW = auto()  # a window function that is not an aggregate; see `executor/window.py`


class Volatility(IntEnum):
    IMMUTABLE = 0
    STABLE = 1  # reads settings, the catalog or the transaction's time
    VOLATILE = 2
    EFFECTS = 3  # volatile, and it changes the session or takes a lock
    WRITES = 4  # it has effects, and its statement must commit


class CastContext(IntEnum):
    """The places where a cast is applied. Each includes those before it."""

    IMPLICIT = 0
    ASSIGNMENT = 1
    EXPLICIT = 2


class Bulk(NamedTuple):
    """A quicker way through many rows of a VALUES function, where only one argument varies."""

    argument: int  # which comes as a `Column` without NULLs; the others come as single values
    run: Callable[..., Any]  # returns a `Column`, or None to leave the rows to the function


@dataclass(frozen=True, eq=False)
class Function:
    """One overload of a function, or of an operator when the name is its symbol."""

    name: str
    parameters: tuple[Type, ...]
    result: Type
    run: Callable[..., Any]
    _: KW_ONLY
    form: Form = Form.VALUES
    strict: bool = True  # NULL in gives NULL out (no rows for a SET; skipped by an AGGREGATE)
    volatility: Volatility = Volatility.IMMUTABLE
    variadic: bool = False  # the last parameter repeats, and each arrives as its own argument
    typed: bool = False  # `run` first takes the tuple of the arguments' actual types
    names: tuple[str, ...] = ()  # of the parameters, for `name => value`
    defaults: tuple[Value, ...] = ()  # of the last parameters
    columns: tuple[tuple[str, Type], ...] = ()  # OUT parameters, which name its columns in FROM
    single: Callable[..., Any] | None = None  # a short cut for one row: Form.VALUES, never typed
    bulk: Bulk | None = None
    # A short cut for an AGGREGATE: it takes the arguments' types, then a list of each one's values.
    one_group: Callable[..., Any] | None = None
    compares: bool = False  # it is `=`, `<` or the like, in the order of its arguments' types
    costly: bool = False  # so it is called only for the rows that reach it, and on each run
    when_stored: Function | None = None  # what a view or an SQL function calls in its place

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.parameters))})"


@dataclass(frozen=True)
class Cast:
    function: Function | None  # None when the two types share a representation
    context: CastContext


TYPES: dict[str, Type] = {}  # by pg_type name; the parser maps `integer` and the like
FUNCTIONS: defaultdict[str, list[Function]] = defaultdict(list)
CASTS: dict[tuple[int, int], Cast] = {}  # by source and target oid


def register_type(type: T) -> T:
    TYPES[type.name] = type
    return type


def function(
    names: str, /, parameters: Sequence[Type], result: Type, **options: Any
) -> Callable[[F], F]:
    """Register the decorated implementation under each of the space-separated `names`.

    Names that begin with `$` are the binder's, for syntax such as `ARRAY[...]`.
    """

    def register(run: F) -> F:
        for name in names.split():
            FUNCTIONS[name].append(Function(name, tuple(parameters), result, run, **options))
        return run

    return register


def cast(source: Type, target: Type, context: CastContext, **options: Any) -> Callable[[F], F]:
    """Register the decorated implementation as a cast.

    One that is `typed` is first given the source and the target, with their modifiers.
    """

    def register(run: F) -> F:
        converter = Function(target.name, (source,), target, run, **options)
        CASTS[source.oid, target.oid] = Cast(converter, context)
        return run

    return register


def relabel(source: Type, target: Type, context: CastContext) -> None:
    """Register a cast that leaves values as they are."""
    CASTS[source.oid, target.oid] = Cast(None, context)
