"""Access paths: the ways to read a table through its B-tree and inverted indexes.

`indexes.py` has a table's indexes in a query's own terms, and `methods.py` says which conditions
each kind of index can answer. `paths.py` chooses among them for a filter, and `order.py` for
ORDER BY ... LIMIT, min and max. Where none helps, `chunks.py` may index the rows in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, conjuncts
from sqlvec.types.text import quote_identifier


@dataclass(frozen=True)
class Test:
    """A test of one key: `key operator value`, or with `many`, against any element of `value`."""

    operator: str
    value: e.Expr | None  # None for the operators "null", "not null", "true" and "false"
    many: bool = False


@dataclass(frozen=True)
class KeyRange:
    """B-tree entries whose first keys pass `equal`, and whose next one passes `bounds`."""

    index: IndexDef
    equal: tuple[Test, ...]
    bounds: tuple[Test, ...]


@dataclass(frozen=True)
class EntryMatch:
    """Rows of an inverted index whose key at `position` may pass `test`."""

    index: IndexDef
    position: int
    test: Test


@dataclass(frozen=True)
class Either:
    """The rows that any of `paths` finds."""

    paths: tuple["Path", ...]


@dataclass(frozen=True)
class Provided:
    """The rows of `path` in a run where `proviso` is true, and all the table's in any other."""

    proviso: e.Expr
    path: "Path"


Path = KeyRange | EntryMatch | Either | Provided


def parts_of(path: Path) -> Iterator[Path]:
    """Yield a path and all those within it."""
    yield path
    if isinstance(path, Either | Provided):
        for part in path.paths if isinstance(path, Either) else (path.path,):
            yield from parts_of(part)


def index_names(*paths: Path) -> str:
    parts = (part for path in paths for part in parts_of(path))
    names = dict.fromkeys(x.index.name for x in parts if isinstance(x, KeyRange | EntryMatch))
    return ", ".join(map(quote_identifier, names))


@dataclass(frozen=True, slots=True)
class IndexScan(p.Source):
    """The rows of `table` that satisfy `condition`. Each run takes the narrowest of `paths`."""

    table: TableDef
    column_ids: tuple[int, ...]
    alias: str
    condition: e.Expr
    paths: tuple[Path, ...]
    complete: tuple[bool, ...]  # for each path, whether it tests all of the condition

    @property
    def rechecks(self) -> bool:
        """Whether a run may have to test the condition on the rows that it finds."""
        return self.complete != (True,) or isinstance(self.paths[0], Provided)

    @property
    def equal_keys(self) -> tuple[e.Expr, ...]:
        """What a B-tree's first keys must equal, if the condition asks for nothing else."""
        path = self.paths[0]
        if self.rechecks or not isinstance(path, KeyRange) or path.bounds:
            return ()
        values = [t.value for t in path.equal if t.operator == "=" and t.value and not t.many]
        return tuple(values) if len(values) == len(path.equal) else ()

    def describe(self) -> tuple[str, dict[str, object]]:
        title = (
            f"Index Scan using {index_names(*self.paths)} on {quote_identifier(self.table.name)}"
        )
        provided = [x for path in self.paths for x in parts_of(path) if isinstance(x, Provided)]
        return title, {"Index Cond": self.condition, "If Parameters Match": index_names(*provided)}


@dataclass(frozen=True, slots=True)
class ChunkIndexScan(p.Filter):
    """A filter on a whole table that has no index for it, but may build some in memory.

    The first term of the condition is answered by an index of each chunk of rows.
    """

    def describe(self) -> tuple[str, dict[str, object]]:
        first, *rest = conjuncts(self.condition)
        return "Chunk Index Scan", {"Index Cond": first, "Filter": conjunction(rest)}


@dataclass(frozen=True, slots=True)
class OrderedScan(p.Source):
    """The rows of `table` in `order`, which are read from a B-tree only as they are asked for.

    They include all that satisfy `condition`. Equalities in it settle the first `fixed` of the
    index's `keys`, and `order` is over the next ones.
    """

    table: TableDef
    column_ids: tuple[int, ...]
    alias: str
    index: IndexDef
    keys: tuple[e.Expr | None, ...]
    condition: e.Expr | None
    fixed: int
    order: tuple[e.SortKey, ...]
    wanted: e.Expr  # the rows that the Limit above will read
    spare: float = 1.0  # how many rows are expected to be read for each of those

    def describe(self) -> tuple[str, dict[str, object]]:
        index, table = map(quote_identifier, (self.index.name, self.table.name))
        is_backward = self.order[0].descending != self.index.keys[self.fixed].descending
        title = f"Index Scan{' Backward' * is_backward} using {index} on {table}"
        return title, {"Index Cond": self.condition, "Order By": self.order}


@dataclass(frozen=True, slots=True)
class Adaptive(p.Plan):
    """The rows of `ordered`, which stops early, or the same rows from `otherwise`, which sorts.

    A filter that few rows pass could make `ordered` read its whole index. So it may read only
    `share` times as many rows as `otherwise` would, which costs about as much, and then gives way.
    """

    ordered: p.Plan
    otherwise: p.Plan
    proviso: e.Expr  # without which the index cannot serve
    share: float = 1.0

    @property
    def columns(self) -> p.Columns:
        return self.otherwise.columns

    @property
    def scan(self) -> OrderedScan:
        """The scan that `ordered` begins with."""
        scan = first_input(self.ordered)
        assert isinstance(scan, OrderedScan)
        return scan

    def describe(self) -> tuple[str, dict[str, object]]:
        return "Adaptive", {}


def first_input(plan: p.Plan) -> p.Plan:
    """Return the leftmost leaf of a plan."""
    while isinstance(plan, p.Pipe | p.Join):
        plan = plan.source if isinstance(plan, p.Pipe) else plan.left
    return plan
