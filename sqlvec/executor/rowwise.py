"""The small rounds of a recursion, a row at a time.

WITH RECURSIVE up AS (SELECT $1::int AS id UNION SELECT parent FROM nodes JOIN up USING (id)) ...

An operator costs tens of microseconds however few rows its batch has, and a walk over a graph has
many rounds of few rows. Here a node instead puts each row's values in `Run.outer`, and calls its
parent. Only plans without effects are taken, so a round can always be run again in batches.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter

from sqlvec import errors
from sqlvec.executor.expressions import Scalar, compile_value
from sqlvec.executor.index_scan import compile_probe
from sqlvec.executor.limit import compile_bounds
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.stored import layout_of
from sqlvec.planner.access import IndexScan, KeyRange
from sqlvec.planner.analysis import column_ids, is_lateral, is_volatile
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import free_columns, walk
from sqlvec.types.base import Value
from sqlvec.types.keys import value_key

Row = tuple[Value, ...]
Round = Callable[[Run, list[Row]], list[Row] | None]  # None if it must be run in batches
_Push = Callable[[Run], None]

FEW_ROWS = 32
_MOST_MATCHES = 1000  # of one look-up
_READ_SINGLY = 4  # rows


class _NeedsBatches(Exception):
    pass


def are_integers(expressions: Sequence[e.Expr]) -> bool:
    """Python compares those as SQL does, and they cannot grow."""
    return all(each.type.name in ("int2", "int4", "int8", "bool") for each in expressions)


def compile_round(plan: p.Plan, cte: int, compiler: Compiler) -> Round | None:
    """From the last round's rows to those of `plan`, if all its nodes have a form here."""
    if compiler.metrics is not None or is_volatile(plan):
        return None
    if any(isinstance(node, e.Subquery) for node in walk(plan)):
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

    def collected(self, plan: p.Plan, wanted: Sequence[e.Expr]) -> Callable[[Run], list[Row]]:
        values = list(map(self.value, wanted))

        def keep(run: Run) -> None:
            run.scratch[keep].append(tuple([value(run) for value in values]))

        push = self.push(plan, keep)

        def rows_of(run: Run) -> list[Row]:
            rows: list[Row] = []
            run.scratch[keep] = rows
            push(run)
            return rows

        return rows_of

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
                return self._index_scan(plan, then)
            case p.Filter():
                return self.push(plan.source, self._guarded(plan.condition, then))
            case p.Project():
                return self.push(plan.source, self._assigning(plan.outputs, plan.expressions, then))
            case p.Join(kind=p.JoinKind.INNER) if is_lateral(plan):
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
            case p.Limit(ties=()) | p.Sort() | p.Distinct():
                return self._gathering(plan, then)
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

    def _index_scan(self, plan: IndexScan, then: _Push) -> _Push:
        self.used |= free_columns(plan.condition) - column_ids(plan)
        probe_of, path = compile_probe(plan, self.compiler), plan.paths[0]
        keys = [(key.type, self.value(key)) for key in plan.equal_keys]
        if plan.rechecks or not isinstance(path, KeyRange) or path.bounds:
            then = self._guarded(plan.condition, then)
        layout = [
            each
            for each in layout_of(plan.outputs, plan.column_ids).items()
            if each[0] in self.used
        ]
        if any(column == SLOT for _, column in layout):
            raise _NeedsBatches
        ids = [id for id, _ in layout]

        def scan(run: Run) -> None:
            if (table := run.scratch.get(scan)) is None:
                table = run.scratch[scan] = run.table(plan.table)
            if not table.count:  # no row reaches the keys' expressions, so they must not fail
                return
            if keys and isinstance(path, KeyRange):
                prefix = b""
                for type, value_of in keys:
                    if (value := value_of(run)) is None:
                        return
                    prefix += value_key(type, value)
                slots = table.key_lookup(path.index).with_prefix(prefix)
            elif (slots := probe_of(table, run).slots()) is None:
                raise _NeedsBatches
            if len(slots) <= _READ_SINGLY or not layout:
                for slot in slots.tolist():
                    for id, column in layout:
                        run.outer[id] = table.value(column, slot)
                    then(run)
                return
            if len(slots) > _MOST_MATCHES:
                raise _NeedsBatches
            for row in zip(*[table.read(c, slots).tolist() for _, c in layout], strict=True):
                run.outer.update(zip(ids, row, strict=True))
                then(run)

        return scan

    def _gathering(self, plan: p.Plan, then: _Push) -> _Push:
        """Any of Limit, Sort and Distinct, in that order, in one pass over their input's rows."""
        bounds, order, distinct = None, list[e.SortKey](), list[e.Expr]()
        outputs = [column for column in plan.columns if column.id in self.used]
        wanted: list[e.Expr] = [*outputs]
        if isinstance(plan, p.Limit):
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
            return rows[offset:][:count]

        return _each(arranged, outputs, then)


def _each(
    rows_of: Callable[[Run], list[Row]], outputs: Sequence[e.ColumnRef], then: _Push
) -> _Push:
    ids = list(enumerate(output.id for output in outputs))

    def push(run: Run) -> None:
        outer = run.outer
        for row in rows_of(run):
            for position, id in ids:
                outer[id] = row[position]
            then(run)

    return push
