"""Joins. A lateral right side runs for each left row, and any other is put in a dict once."""

from collections.abc import Callable

from sqlvec.executor.compiled.code import NULL, Stops, tuple_of
from sqlvec.executor.compiled.expressions import identity, keys_of
from sqlvec.executor.compiled.generator import (
    OPERATOR,
    Consumer,
    Generator,
    Kept,
    Layout,
    produce_rows,
)
from sqlvec.executor.compiled.placement import has_one_row, hash_keys
from sqlvec.executor.compiled.runtime import Row, few
from sqlvec.executor.compiled.subqueries import read_outer_columns
from sqlvec.planner.access import IndexScan
from sqlvec.planner.analysis import is_lateral
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Filter, Join, JoinKind
from sqlvec.sql.tree import free_columns

_BATCHED_LOOKUP = 100  # what batches spend on each key, when they look many up together

# Writes the loop over the right rows that match the current left row.
_Matches = Callable[[Consumer, Stops], None]


@produce_rows.register
def _join(plan: Join, generator: Generator, consume: Consumer, stops: Stops) -> None:
    if plan.kind is JoinKind.FULL:
        return _full_join(plan, generator, consume, stops)
    code, right_columns = generator.code, generator.wanted(plan.right.columns)
    matches = _lateral(plan, generator) if is_lateral(plan) else _Hashed(plan, generator).matches

    def left_outer_by_key() -> None:
        layouts, row = list[Layout](), code.let("None")

        def take() -> None:
            layouts.append(generator.layout(right_columns))
            code.line(f"{row} = {tuple_of(layouts[0].variables)}")

        matches(take, ())
        with generator.scope():
            target = tuple_of(generator.restore(layouts[0], is_padded=True))
            code.line(f"{target} = {row} or {_nulls(layouts[0])}")
            consume()

    def left_outer() -> None:
        rows, layouts = code.let("[]"), list[Layout]()

        def add() -> None:
            layouts.append(generator.layout(right_columns))
            generator.append(rows, layouts[0].variables)

        matches(add, ())
        code.line(f"{rows} = {rows} or [{_nulls(layouts[0])}]")
        generator.replay(Kept(rows, layouts[0]), consume, stops, is_padded=True)

    def filtering() -> None:
        found = code.let("False")
        matches(lambda: code.line(f"{found} = True"), (found,))
        with generator.block(f"if {found}" if plan.kind is JoinKind.SEMI else f"if not {found}"):
            consume()

    by_kind = {
        JoinKind.INNER: lambda: matches(consume, stops),
        JoinKind.LEFT: left_outer_by_key if has_one_row(plan.right) else left_outer,
    }
    return generator.produce(plan.left, by_kind.get(plan.kind, filtering), stops)


def _nulls(layout: Layout) -> str:
    return tuple_of([NULL] * len(layout.variables))


def _lateral(plan: Join, generator: Generator) -> _Matches:
    generator.needed |= free_columns(plan.right)
    inner = plan.right
    while isinstance(inner, Filter):
        inner = inner.source
    is_lookup = isinstance(inner, IndexScan) and bool(inner.equal_keys)

    def matches(consume: Consumer, stops: Stops) -> None:
        def test() -> None:
            with generator.when(plan.condition):
                consume()

        read_outer_columns(generator, plan.right)
        generator.code.earn(_BATCHED_LOOKUP if is_lookup else 2 * OPERATOR)
        generator.produce(plan.right, test, stops)

    return matches


class _Hashed:
    """The right rows by the equalities of the condition. Without any, all have the key `()`."""

    def __init__(self, plan: Join, generator: Generator) -> None:
        self._plan, self._generator = plan, generator
        self._columns = generator.wanted(plan.right.columns)
        self._left_keys, self._right_keys, self._residual = hash_keys(plan)
        self.table = generator.code.let("None")
        self.layout: Layout

    def build(self) -> str:
        """Return a variable for a dict of lists of rows. Those with a NULL key are under None."""
        generator, code = self._generator, self._generator.code
        table = code.let("{}")

        def add() -> None:
            key = _key(generator, self._right_keys)
            self.layout = generator.layout(self._columns)
            generator.append(f"{table}.setdefault({key}, [])", self.layout.variables)

        generator.produce(self._plan.right, add)
        return table

    def matches(self, consume: Consumer, stops: Stops) -> None:
        generator, code = self._generator, self._generator.code
        with generator.block(f"if {self.table} is None"), code.seldom():
            code.line(f"{self.table} = {generator.once(self._plan.right, self.build)}")
        key = _key(generator, self._left_keys)
        rows = code.let(f"() if {key} is None else {self.table}.get({key}, ())", 2)

        def test() -> None:
            with generator.when(self._residual):
                consume()

        generator.replay(Kept(rows, self.layout), test, stops)


def _key(generator: Generator, expressions: list[e.Expr]) -> str:
    """Return a variable for the key of a row, which is None if any part of it is NULL."""
    keys = keys_of(generator, expressions)
    return keys[0] if len(keys) == 1 else generator.unless_null(keys, identity(keys))


def _full_join(plan: Join, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, (left_keys, right_keys, _) = generator.code, hash_keys(plan)
    left = generator.keep(plan.left, lambda: [_key(generator, left_keys)])
    right = generator.keep(plan.right, lambda: [_key(generator, right_keys)])
    padding = _nulls(left.layout), _nulls(right.layout)
    rows = code.let(code.call(_paired, left.variable, right.variable, *padding), OPERATOR // 4)
    sides = [tuple_of(generator.restore(side.layout, is_padded=True)) for side in (left, right)]
    with generator.loop(tuple_of(sides), rows, stops):
        consume()


def _paired(left: list[Row], right: list[Row], no_left: Row, no_right: Row) -> list[Row]:
    """Return the pairs of a full join of rows that begin with their keys."""
    by_key: dict[object, list[Row]] = {}
    for row in right:
        if row[0] is not None:
            by_key.setdefault(row[0], []).append(row)
    pairs = few((row, other) for row in left for other in by_key.get(row[0], (no_right,)))
    matched = by_key.keys() & {row[0] for row in left}
    return pairs + [(no_left, row) for row in right if row[0] not in matched]
