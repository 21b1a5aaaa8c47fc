"""The small rounds of a recursion, a row at a time.

WITH RECURSIVE up AS (SELECT $1::int AS id UNION SELECT parent FROM nodes JOIN up USING (id)) ...

An operator costs tens of microseconds however few rows its batch has, and a walk over a graph has
many rounds of few rows. Here a node instead puts each row's values in `Run.outer`, and calls its
parent. Only plans without effects are taken, so a round can always be run again in batches.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import repeat
from operator import itemgetter

from sqlvec import errors
from sqlvec.executor.expressions import Scalar, compile_value
from sqlvec.executor.index_scan import compile_probe
from sqlvec.executor.limit import compile_bounds
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.stored import layout_of
from sqlvec.planner.access import IndexScan, KeyRange
from sqlvec.planner.analysis import column_ids, has_subquery, is_lateral, is_volatile
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import free_columns, walk
from sqlvec.tables.table import Table
from sqlvec.types.base import Array, Value
from sqlvec.types.keys import value_key

Row = tuple[Value, ...]
Round = Callable[[Run, list[Row]], list[Row] | None]  # None if it must be run in batches
_Rows = Callable[[Run], list[Row]]
_Push = Callable[[Run], None]

FEW_ROWS = 32
_MOST_MATCHES = 1000  # of one look-up


class _NeedsBatches(Exception):
    pass


def are_integers(expressions: Sequence[e.Expr]) -> bool:
    """Python compares those as SQL does, and they cannot grow."""
    return all(each.type.name in ("int2", "int4", "int8", "bool") for each in expressions)


def _is_nested_loop(plan: p.Join) -> bool:
    return plan.kind is p.JoinKind.INNER and is_lateral(plan)


def _is_exact(plan: IndexScan) -> bool:
    path = plan.paths[0]
    return not plan.rechecks and isinstance(path, KeyRange) and not path.bounds


def compile_round(plan: p.Plan, cte: int, compiler: Compiler) -> Round | None:
    """From the last round's rows to those of `plan`, if all its nodes have a form here."""
    if compiler.metrics is not None or is_volatile(plan) or has_subquery(plan):
        return None
    try:
        rows_of = _Builder(plan, cte, compiler).collected(plan, plan.columns)
    except _NeedsBatches:
        return None

    def round(run: Run, last: list[Row]) -> list[Row] | None:
        run.scratch[_Builder] = last
        try:
            return rows_of(run)
        except (_NeedsBatches, errors.DataError):  # the batches raise it, if they are read that far
            return None

    return round


class _Builder:
    def __init__(self, plan: p.Plan, cte: int, compiler: Compiler) -> None:
        self.cte, self.compiler = cte, compiler
        self.used = {column.id for column in plan.columns}  # by the nodes above the one in hand

    def value(self, expression: e.Expr) -> Scalar:
        self.used |= free_columns(expression)
        return compile_value(expression, self.compiler)

    def collected(self, plan: p.Plan, wanted: Sequence[e.Expr]) -> _Rows:
        """The `wanted` values of all the rows of `plan`."""
        ids = [each.id for each in wanted if isinstance(each, e.ColumnRef)]
        if len(ids) == len(wanted) and column_ids(plan).issuperset(ids):
            if isinstance(plan, IndexScan) and _is_exact(plan):
                return self._fetched(plan, ids)
            if isinstance(plan, p.SetOperation) and plan.operation == "union" and plan.all:
                places = [[output.id for output in plan.outputs].index(id) for id in ids]
                parts = [self.collected(x, [x.columns[i] for i in places]) for x in plan.inputs]
                return reduce(lambda a, b: lambda run: a(run) + b(run), parts)
            if isinstance(plan, p.Limit | p.Sort | p.Distinct):
                return self._arranged(plan, wanted)
            if isinstance(plan, p.Project):
                by_id = dict(zip((c.id for c in plan.outputs), plan.expressions, strict=True))
                return self.collected(plan.source, [by_id[id] for id in ids])
        if isinstance(plan, p.Join) and _is_nested_loop(plan) and not plan.condition:
            right_ids = column_ids(plan.right)
            inner = [each for each in wanted if not right_ids.isdisjoint(free_columns(each))]
            if len(wanted) > max(len(inner), 1):
                return self._paired(plan, wanted, inner)
        values = list(map(self.value, wanted))

        def keep(run: Run) -> None:
            run.scratch[keep].append(tuple([value(run) for value in values]))

        return _kept(self.push(plan, keep), keep)

    def _paired(self, plan: p.Join, wanted: Sequence[e.Expr], inner: list[e.Expr]) -> _Rows:
        """What depends on the left row alone, such as `depth + 1`, is seldom computed again."""
        outer = [each for each in wanted if each not in inner]
        values, right = list(map(self.value, outer)), self.collected(plan.right, inner)
        in_order = itemgetter(*map([*inner, *outer].index, wanted))
        is_in_order = [*inner, *outer] == [*wanted]
        read = [node for each in outer for node in walk(each) if isinstance(node, e.ColumnRef)]
        key = itemgetter(*[column.id for column in read]) if read and are_integers(read) else None

        def pair(run: Run) -> None:
            if rows := right(run):
                inputs, shared = run.scratch.get(values_of, (None, None))
                if not (key and shared and inputs == key(run.outer)):
                    shared = values_of(run)
                    run.scratch[values_of] = key and key(run.outer), shared
                rows = [row + shared for row in rows]
                run.scratch[pair] += rows if is_in_order else map(in_order, rows)

        def values_of(run: Run) -> Row:
            return tuple([value(run) for value in values])

        return _kept(self.push(plan.left, pair), pair)

    def push(self, plan: p.Plan, then: _Push) -> _Push:
        """Something that calls `then` for each row of `plan`."""
        match plan:
            case p.CteScan() if plan.cte == self.cte:
                return _each(lambda run: run.scratch[_Builder], plan.outputs, then)
            case p.Values(rows=((),)):
                return then
            case p.Values(rows=(row,)):
                return self._assigning(plan.outputs, row, then)
            case IndexScan():
                then = then if _is_exact(plan) else self._guarded(plan.condition, then)
                outputs = [output for output in plan.outputs if output.id in self.used]
                return _each(self._fetched(plan, [each.id for each in outputs]), outputs, then)
            case p.Filter():
                return self.push(plan.source, self._guarded(plan.condition, then))
            case p.Project():
                return self.push(plan.source, self._assigning(plan.outputs, plan.expressions, then))
            case p.Join() if _is_nested_loop(plan):
                return self.push(
                    plan.left, self.push(plan.right, self._guarded(plan.condition, then))
                )
            case p.SetOperation(operation="union", all=True):
                parts = [
                    self.push(input, self._assigning(plan.outputs, input.columns, then))
                    for input in plan.inputs
                ]

                def append(run: Run) -> None:
                    for part in parts:
                        part(run)

                return append
            case p.Limit() | p.Sort() | p.Distinct():
                outputs = [column for column in plan.columns if column.id in self.used]
                return _each(self._arranged(plan, outputs), outputs, then)
        raise _NeedsBatches

    def _guarded(self, condition: e.Expr | None, then: _Push) -> _Push:
        if condition is None:
            return then
        if isinstance(condition, e.And):
            for operand in reversed(condition.operands):
                then = self._guarded(operand, then)
            return then
        test = self.value(condition)
        return lambda run: then(run) if test(run) else None

    def _assigning(self, outputs: p.Columns, values: Sequence[e.Expr], then: _Push) -> _Push:
        pairs = [
            (output.id, self.value(value))
            for output, value in zip(outputs, values, strict=True)
            if output.id in self.used and not (isinstance(value, e.ColumnRef) and value == output)
        ]

        def assign(run: Run) -> None:
            for id, value in pairs:
                run.outer[id] = value(run)
            then(run)

        return assign if pairs else then

    def _fetched(self, plan: IndexScan, ids: list[int]) -> _Rows:
        """These columns of the rows that the index gives, which may be more than match."""
        self.used |= free_columns(plan)
        columns = list(map(layout_of(plan.outputs, plan.column_ids).__getitem__, ids))
        return _compile_fetch(plan, columns, self.compiler)

    def _arranged(self, plan: p.Plan, outputs: Sequence[e.Expr]) -> _Rows:
        """Any of Limit, Sort and Distinct, in that order, in one pass over their input's rows."""
        bounds, order, distinct = None, list[e.SortKey](), list[e.Expr]()
        wanted, width = [*outputs], len(outputs)
        if isinstance(plan, p.Limit) and not plan.ties:
            self.used.update(*(free_columns(x) for x in (plan.count, plan.offset) if x))
            bounds, plan = compile_bounds(plan, self.compiler), plan.source
        if isinstance(plan, p.Sort):
            order, plan = list(plan.keys), plan.source
        if isinstance(plan, p.Distinct):
            distinct, plan = list(plan.keys), plan.source
        keys = [*distinct, *(key.expression for key in order)]
        if not keys or not are_integers(keys):  # a bare LIMIT should not read every row
            raise _NeedsBatches
        wanted += [key for key in dict.fromkeys(keys) if key not in wanted]
        rows_of = self.collected(plan, wanted)
        identity = itemgetter(*map(wanted.index, distinct)) if distinct else None
        sorts = [(itemgetter(wanted.index(key.expression)), key.descending) for key in order][::-1]

        def arranged(run: Run) -> list[Row]:
            count, offset = bounds(run) if bounds else (None, 0)
            if len(rows := rows_of(run)) > 1:
                if identity:
                    firsts: dict[object, Row] = {}
                    for row in rows:
                        firsts.setdefault(identity(row), row)
                    rows = list(firsts.values())
                try:
                    for key, is_descending in sorts:
                        rows.sort(key=key, reverse=is_descending)
                except TypeError:  # a NULL
                    raise _NeedsBatches from None
            return rows[offset : None if count is None else offset + count]

        if width == len(wanted):
            return arranged
        return lambda run: [row[:width] for row in arranged(run)]


def _compile_fetch(plan: IndexScan, columns: list[int], compiler: Compiler) -> _Rows:
    """This is all that touches a table, and it reads only one whose rows are in this file."""
    if SLOT in columns:
        raise _NeedsBatches
    probe_of, path = compile_probe(plan, compiler), plan.paths[0]
    keys = [(key.type, compile_value(key, compiler)) for key in plan.equal_keys]

    def open_table(run: Run) -> tuple[Table, Callable[[bytes], Array] | None]:
        table = run.table(plan.table)
        if type(table) is not Table:
            raise _NeedsBatches
        if not (keys and table.count and isinstance(path, KeyRange)):
            return table, None
        lookup = table.key_lookup(path.index)
        return table, lookup.with_key if len(keys) == len(path.index.keys) else lookup.with_prefix

    def fetch(run: Run) -> list[Row]:
        if (opened := run.scratch.get(fetch)) is None:
            opened = run.scratch[fetch] = open_table(run)
        table, find = opened
        if find:
            prefix = b""
            for type, value_of in keys:
                if (value := value_of(run)) is None:
                    return []
                prefix += value_key(type, value)
            if not len(slots := find(prefix)):
                return []
        elif not table.count:  # no row reaches the keys' expressions, so they must not fail
            return []
        elif (slots := probe_of(table, run).slots()) is None:
            raise _NeedsBatches
        if (size := len(slots)) > _MOST_MATCHES:
            raise _NeedsBatches
        if not columns:
            return [()] * size
        if size == 1:
            return [tuple(map(table.value, columns, repeat(slots.item())))]
        return list(zip(*[table.read(c, slots).tolist() for c in columns], strict=True))

    return fetch


def _kept(push: _Push, key: object) -> _Rows:
    """The rows that `push` adds to `Run.scratch[key]`."""

    def rows_of(run: Run) -> list[Row]:
        rows: list[Row] = []
        run.scratch[key] = rows
        push(run)
        return rows

    return rows_of


def _each(rows_of: _Rows, outputs: Sequence[e.ColumnRef], then: _Push) -> _Push:
    ids = list(enumerate(output.id for output in outputs))

    def push(run: Run) -> None:
        outer = run.outer
        for row in rows_of(run):
            for position, id in ids:
                outer[id] = row[position]
            then(run)

    return push
