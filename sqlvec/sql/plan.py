"""Bound queries and writes, as trees of relational operators.

The binder builds them, the planner rewrites them, and the executor turns them into callables.
Operators name their inputs by `ColumnRef`, never by position.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from sqlvec.catalog.system_relation import SystemRelation
from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql.expressions import AggregateCall, Call, ColumnRef, Expr, SortKey
from sqlvec.sql.memo import per_node

Columns = tuple[ColumnRef, ...]


@dataclass(frozen=True)  # without slots, so that every node has room for `per_node`
class Plan:
    @property
    def columns(self) -> Columns:
        """What its rows hold."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Source(Plan):
    """A node that brings in columns of its own."""

    outputs: Columns

    @property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, slots=True)
class Pipe(Plan):
    """A node over one input, whose columns it passes on unless it says otherwise."""

    source: Plan

    @property
    @per_node
    def columns(self) -> Columns:
        return self.source.columns


@dataclass(frozen=True, slots=True)
class Scan(Source):
    """Every row of `table`. Output i is its column `column_ids[i]`, or `schema.SLOT`.

    Columns are read only when something asks for them, so unused outputs cost nothing.
    """

    table: TableDef
    column_ids: tuple[int, ...]
    alias: str


@dataclass(frozen=True, slots=True)
class SystemScan(Source):
    """Every row of a relation in pg_catalog or information_schema."""

    relation: SystemRelation


@dataclass(frozen=True, slots=True)
class Values(Source):
    """The rows given. A SELECT without FROM reads one row of no columns."""

    rows: tuple[tuple[Expr, ...], ...]


@dataclass(frozen=True, slots=True)
class Filter(Pipe):
    """The rows for which `condition` is true."""

    condition: Expr


@dataclass(frozen=True, slots=True)
class Project(Pipe):
    """Only `outputs`, computed by `expressions`. A column passed on is its own expression."""

    outputs: Columns
    expressions: tuple[Expr, ...]

    @property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, slots=True)
class Unnest(Pipe):
    """Each row beside the rows of set-returning `calls`, run in step and padded with NULLs.

    It serves both FROM and the select list. A call that returns no set gives one row, and
    one with several `outputs` returns tuples, which are spread over them.
    """

    calls: tuple[Call, ...]
    outputs: tuple[Columns, ...]
    ordinality: ColumnRef | None = None

    @property
    def columns(self) -> Columns:
        added = tuple(column for outputs in self.outputs for column in outputs)
        return self.source.columns + added + ((self.ordinality,) if self.ordinality else ())


class JoinKind(Enum):
    INNER = "Inner"
    LEFT = "Left"  # the binder swaps the sides of a RIGHT JOIN
    FULL = "Full"
    SEMI = "Semi"  # left rows that have a match, once each
    ANTI = "Anti"  # left rows that have none


@dataclass(frozen=True, slots=True)
class Join(Plan):
    """Pairs of rows for which `condition` is true.

    If `right` has outer references to columns of `left`, it is lateral and runs for each left row.
    Otherwise, equalities between the two sides make it a hash join that gathers `right`.
    """

    kind: JoinKind
    left: Plan
    right: Plan
    condition: Expr | None = None

    @property
    @per_node
    def columns(self) -> Columns:
        if self.kind in (JoinKind.SEMI, JoinKind.ANTI):
            return self.left.columns
        return self.left.columns + self.right.columns


@dataclass(frozen=True, slots=True)
class Aggregate(Pipe):
    """A row for each distinct `keys`, or one row if there are none: the keys, then the calls."""

    keys: tuple[Expr, ...]
    calls: tuple[AggregateCall, ...]
    outputs: Columns

    @property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, slots=True)
class FrameBound:
    """A window frame's edge. PRECEDING or FOLLOWING without an offset is unbounded.

    For ROWS, GROUPS and a RANGE of integers the offset is a bigint. For any other RANGE it is the
    edge's own value, as an expression over the current row: `at - interval '1 day'`.
    """

    side: Literal["preceding", "current", "following"]
    offset: Expr | None = None


@dataclass(frozen=True, slots=True)
class Frame:
    unit: Literal["rows", "range", "groups"] = "range"
    start: FrameBound = FrameBound("preceding")
    end: FrameBound = FrameBound("current")
    exclude: Literal["current row", "group", "ties"] | None = None


@dataclass(frozen=True, slots=True)
class Window(Pipe):
    """Each row with the results of `calls` over one window, in partition and then `order`."""

    partition: tuple[Expr, ...]
    order: tuple[SortKey, ...]
    frame: Frame
    calls: tuple[AggregateCall, ...]
    outputs: Columns

    @property
    def columns(self) -> Columns:
        return self.source.columns + self.outputs


@dataclass(frozen=True, slots=True)
class Distinct(Pipe):
    """The first row for each distinct `keys`, in the order of the input."""

    keys: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Sort(Pipe):
    keys: tuple[SortKey, ...]


@dataclass(frozen=True, slots=True)
class Limit(Pipe):
    """At most `count` rows after the first `offset`; both are bigints, and NULL is no limit."""

    count: Expr | None
    offset: Expr | None = None
    ties: tuple[SortKey, ...] = ()  # WITH TIES: later rows equal to the last in these follow


@dataclass(frozen=True, slots=True)
class LockRows(Pipe):
    """Each row, once its rows of the `target` tables are locked.

    Where another transaction has changed one, the row takes its new columns, and those that are
    `recomputed` from them, and must still meet `condition`. Where it has deleted one, the row goes.
    """

    target: tuple[Scan, ...]
    slots: tuple[Expr, ...]
    locks: tuple[tuple[str, str | None], ...]  # for each, a `syntax.Locking`'s strength and wait
    condition: Expr | None
    recomputed: tuple[tuple[ColumnRef, Expr], ...]
    # Those of the Limit above it, past which no row is locked.
    count: Expr | None = None
    offset: Expr | None = None
    # An outer reference, by which `source` limits its sorted rows. It grows if they are too few.
    column: ColumnRef | None = None
    is_for_write: bool = False  # so its rows may be locked in any order
    pads: bool = False  # as in MERGE, a row that would go stays, with NULLs for its target
    # MERGE's mark of a source row. A row that fails `condition` also stays once with NULL there.
    in_source: ColumnRef | None = None


@dataclass(frozen=True, slots=True)
class SetOperation(Source):
    """The UNION, INTERSECT or EXCEPT of `inputs`.

    Their columns have the types of `outputs`, position by position. Only a UNION has more than two
    inputs.
    """

    operation: Literal["union", "intersect", "except"]
    all: bool
    inputs: tuple[Plan, ...]


@dataclass(frozen=True, slots=True)
class With(Pipe):
    """`source`, within which `CteScan`s of `cte` read the rows of `body`, computed once.

    A body that writes runs to its end whether or not it is read: after `source`, unless `timing`
    is "first". With "each row", `source` runs once for each row of `body`, and reads only that.
    """

    cte: int  # unique within the statement
    name: str
    body: Plan
    materialized: bool = False  # asked for by name, so it must not be inlined
    timing: Literal["on demand", "first", "each row"] = "on demand"


@dataclass(frozen=True, slots=True)
class CteScan(Source):
    """The rows of an enclosing `With`, or the last round of an enclosing `Recursion`."""

    cte: int
    name: str


@dataclass(frozen=True, slots=True)
class Recursion(Source):
    """The rows of `seed`, then of `step` over the previous round until a round is empty."""

    cte: int
    seed: Plan
    step: Plan
    all: bool


@dataclass(frozen=True, slots=True)
class Rules:
    """What a table asks of each new row, over `row`: its columns by id, hidden ones too."""

    row: tuple[tuple[int, ColumnRef], ...]
    generated: tuple[tuple[int, Expr], ...]  # in an order in which they can be computed
    checks: tuple[tuple[str, Expr], ...]  # by constraint name
    has_update_triggers: bool = False  # whether the assignments do the work of those already


@dataclass(frozen=True, slots=True)
class Write(Pipe):
    """A change to `table` for each row of `source`. RETURNING is a `Project` over it.

    Its rows are those of `source` that were written. An INSERT or UPDATE adds the columns of
    `rules.row`, as they now stand.
    """

    table: TableDef
    rules: Rules

    @property
    def columns(self) -> Columns:
        return self.source.columns + tuple(column for _, column in self.rules.row)

    @property
    def events(self) -> tuple[str, ...]:
        return (type(self).__name__.lower(),)

    @property
    def triggered(self) -> list[str]:
        """Those of its `events` that have triggers to fire."""
        inlined = "update" if self.rules.has_update_triggers else None
        return [each for each in self.events if each != inlined and self.table.triggers_on(each)]


@dataclass(frozen=True, slots=True)
class OnConflict:
    """An ON CONFLICT clause.

    DO NOTHING when there are no `assignments`. EXCLUDED is the `rules.row` of the INSERT.
    """

    arbiters: tuple[IndexDef, ...]
    existing: Scan  # names the columns of the row that is in the way
    assignments: tuple[tuple[int, Expr], ...] = ()
    condition: Expr | None = None
    returned: bool = False  # the INSERT also yields `existing` as it was, or NULLs for a new row
    # If the target has parameters: for each arbiter, what must be true for it to be one.
    provisos: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Insert(Write):
    """An INSERT.

    `values` has an expression over `source` for every column that is not generated.
    """

    values: tuple[tuple[int, Expr], ...]
    on_conflict: OnConflict | None = None

    @property
    def events(self) -> tuple[str, ...]:
        updates = self.on_conflict and self.on_conflict.assignments
        return ("insert", "update") if updates else ("insert",)

    @property
    def columns(self) -> Columns:
        written = self.source.columns + tuple(column for _, column in self.rules.row)
        conflict = self.on_conflict
        return written + conflict.existing.outputs if conflict and conflict.returned else written


@dataclass(frozen=True, slots=True)
class Update(Write):
    """An UPDATE.

    `source` holds the columns of `target`, slot included. A row met twice changes once.
    """

    target: Scan
    assignments: tuple[tuple[int, Expr], ...]
    only_once: bool = False  # as in MERGE, to meet a row that has been written is an error


@dataclass(frozen=True, slots=True)
class Delete(Write):
    """A DELETE. `source` is as for `Update`."""

    target: Scan
    only_once: bool = False
    is_idle: bool = False  # it stands for a MERGE that does nothing

    @property
    def events(self) -> tuple[str, ...]:
        return () if self.is_idle else ("delete",)

    @property
    def columns(self) -> Columns:
        return self.source.columns
