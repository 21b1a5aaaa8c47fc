"""The tree of a PL/pgSQL program. Names of variables are resolved to numbered slots."""

from __future__ import annotations

import typing
from collections.abc import Mapping

from sqlvec.sql.syntax import commands
from sqlvec.sql.syntax.base import Node, TypeName, node
from sqlvec.sql.syntax.expressions import Expr, Slice

Slots = Mapping[tuple[str, ...], int]  # by `name`, `label.name` and `$1`
Conflict = typing.Literal["error", "use_variable", "use_column"]


@node
class Sql(Node):
    """A statement within a program. An expression is the SELECT of it."""

    text: str
    slots: Slots  # the variables in sight
    words: frozenset[str]
    element: Element | None = None  # if its value is for a part of an array or a document


@node
class Element(Node):
    whole: Expr
    subscripts: tuple[Expr | Slice, ...]


@node
class Target(Node):
    slot: int
    field: str | None = None


@node
class Into(Node):
    targets: tuple[Target, ...]
    strict: bool = False


@node
class CopiedType(Node):
    """`table%ROWTYPE`, `table.column%TYPE`, or `variable%TYPE` if it has a `source`."""

    parts: tuple[str, ...]
    is_row: bool
    array: bool
    source: Target | None = None


@node
class Cursor(Node):
    """What a cursor variable is bound to. That of a plain `refcursor` has no query."""

    query: Sql | None = None
    parameters: range = range(0)  # their slots
    scrolls: bool = True


@node
class Variable(Node):
    name: str
    # None for one that the caller provides, and for one that takes the type of its value.
    type: TypeName | CopiedType | None = None
    constant: bool = False
    not_null: bool = False
    default: Sql | None = None
    line: int = 0
    cursor: Cursor | None = None


@node
class Step(Node):
    """A statement of PL/pgSQL. Its `place` is how the context of an error names it."""

    place: str


Steps = tuple[Step, ...]


@node
class Handler(Node):
    conditions: tuple[str, ...]  # names, and SQLSTATEs in upper case
    body: Steps


@node
class Block(Step):
    label: str | None
    declared: range  # the slots of its variables
    body: Steps
    handlers: tuple[Handler, ...] = ()
    error_slot: int = 0  # of SQLSTATE, which SQLERRM follows


@node
class Assign(Step):
    target: Target
    value: Sql


@node
class Choice(Step):
    """IF or CASE. The latter may have a `subject`, and fails where it lacks an `otherwise`."""

    branches: tuple[tuple[Sql, Steps], ...]
    otherwise: Steps | None
    subject: Assign | None = None


@node
class Loop(Step):
    """LOOP, or WHILE if it has a `condition`."""

    label: str | None
    body: Steps
    condition: Sql | None = None


@node
class ForRange(Step):
    label: str | None
    body: Steps
    slot: int
    first: Sql
    last: Sql
    by: Sql | None
    reverse: bool


@node
class Dynamic(Node):
    """`EXECUTE text USING arguments`."""

    text: Sql
    arguments: tuple[Sql, ...]


@node
class ForRows(Step):
    label: str | None
    body: Steps
    targets: tuple[Target, ...]
    query: Sql | Dynamic


@node
class ForEach(Step):
    label: str | None
    body: Steps
    targets: tuple[Target, ...]
    array: Sql
    slice: int


@node
class Jump(Step):
    """EXIT or CONTINUE."""

    exits: bool
    label: str | None
    condition: Sql | None


@node
class Return(Step):
    value: Sql | None


@node
class ReturnNext(Step):
    value: Sql | None


@node
class ReturnQuery(Step):
    query: Sql | Dynamic


@node
class Raise(Step):
    """RAISE. With no message, condition or option, it raises the error being handled again."""

    level: str
    message: tuple[str, ...]  # the texts around the `arguments`
    arguments: tuple[Sql, ...]
    condition: str | None
    options: tuple[tuple[str, Sql], ...]


@node
class Assert(Step):
    condition: Sql
    message: Sql | None


@node
class Run(Step):
    """A statement of SQL, PERFORM or EXECUTE."""

    query: Sql | Dynamic
    into: Into | None = None
    discards: bool = False  # whether it may give rows that go nowhere


@node
class Diagnose(Step):
    items: tuple[tuple[Target, str], ...]
    stacked: bool


@node
class Open(Step):
    slot: int
    query: Sql | Dynamic
    scrolls: bool
    arguments: tuple[Assign, ...] = ()


@node
class Fetch(Step):
    """FETCH, or MOVE. The count of its `motion` is to be multiplied by any `amount`."""

    slot: int
    motion: commands.Fetch
    amount: Sql | None
    targets: tuple[Target, ...]


@node
class Close(Step):
    slot: int


@node
class EndTransaction(Step):
    commits: bool
    chain: bool


@node
class Program(Node):
    variables: tuple[Variable, ...]  # by slot
    block: Block
    conflict: Conflict
    words: frozenset[str]  # all the names and keywords of its text
