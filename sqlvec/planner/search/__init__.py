"""Searches: queries that order by a distance and keep the first k.

`demands.py` finds them and says how many rows each needs. `tables.py` puts a `Search` over the
table and its joins, and `costs.py` has what a run needs to choose a strategy.
"""

from dataclasses import dataclass, field
from typing import Literal

from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import walk
from sqlvec.types.text import quote_identifier

# Where rows with a NULL or NaN distance go. "mixed" if that depends on the rows around them.
Placement = Literal["last", "first", "mixed"]


@dataclass(frozen=True, slots=True)
class JoinEstimate:
    """What the planner expects of a search's joins. Costs are nanoseconds."""

    rows: float = 0  # that `source` yields, and the cost of that
    cost: float = 0
    setup: float = 0  # to run `nearby` at all, and then for each row that it is given
    per_row: float = 0


@dataclass(frozen=True, slots=True)
class Search(p.Plan):
    """Enough rows of `source` within `bound`, in no order, to hold the nearest `count + offset`.

    With `groups` it is groups that are counted, and with `ties` none at one distance is split.
    With `keys`, it also stands for the Sort and the Limit that pick those rows out.

    `source` reads `table`. If it also joins, `nearby` is the same plan over just a few rows of it.
    With `keys`, joins only test the table's rows: each that has a match is yielded once, alone.
    """

    nearby: p.Plan | None
    source: p.Plan
    outputs: p.Columns
    table: TableDef
    layout: dict[int, int] = field(compare=False)  # its column ids, by `ColumnRef.id`
    slot: e.ColumnRef
    distance: e.Expr
    queries: tuple[e.Expr, ...]  # each spelling of the one vector; a run checks that they agree
    count: e.Expr
    offset: e.Expr | None
    index: IndexDef | None
    obstacle: str | None  # why there is no index
    unindexed: Placement = "last"
    is_padded: bool = False  # whether an outer join adds rows that are not the table's
    bound: e.Expr | None = None
    groups: tuple[e.Expr, ...] = ()
    ties: bool = False
    keys: tuple[e.SortKey, ...] = ()
    joins: JoinEstimate = JoinEstimate()
    measured: e.ColumnRef | None = None  # one more column, which holds the distance
    # If the parameters decide which index serves: a run takes the first whose proviso is true.
    choices: tuple[tuple[IndexDef, e.Expr], ...] = ()

    @property
    def indexes(self) -> tuple[IndexDef, ...]:
        """All that a run might use."""
        return tuple(index for index, _ in self.choices) or ((self.index,) if self.index else ())

    @property
    def ranks_by_distance(self) -> bool:
        """Whether an index's distances are the values of `distance`, and not their negatives."""
        return isinstance(self.distance, e.Call) and self.distance.function.name != "inner_product"

    @property
    def nearest_rows(self) -> "Nearest":
        """The leaf of `nearby` that has the table's rows."""
        assert self.nearby is not None
        leaves = (node for node in walk(self.nearby) if isinstance(node, Nearest))
        return next(leaf for leaf in leaves if leaf.slots == self.slot)

    @property
    def columns(self) -> p.Columns:
        return (*self.outputs, self.measured) if self.measured else self.outputs

    def describe(self) -> tuple[str, dict[str, object]]:
        names = ", ".join(quote_identifier(index.name) for index in self.indexes)
        using = f" using {names}" if names else ""
        return f"Vector Search{using} on {quote_identifier(self.table.name)}", {
            "Order By": self.keys or self.distance,
            "Within": self.bound,
            "Group Key": self.groups,
            "Count": self.count,
            "Offset": self.offset,
            "With Ties": self.ties or None,
        }


@dataclass(frozen=True, slots=True)
class Nearest(p.Source):
    """The rows of `table` that a search has come to. The last output is each one's place in them.

    The search binds `slots` to all their slots at once. As that is an outer reference, a join
    knows to gather these rows again when they change.
    """

    table: TableDef
    column_ids: tuple[int, ...]
    slots: e.ColumnRef

    def describe(self) -> tuple[str, dict[str, object]]:
        return f"Nearest Rows of {quote_identifier(self.table.name)}", {}
