"""Make new rows whole: compute generated columns, and check NOT NULL and CHECK constraints."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Extended
from sqlvec.executor.expressions import Evaluator, compile_condition, compile_expression
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.schema import TableDef
from sqlvec.sql.expressions import Expr, Not
from sqlvec.sql.plan import Rules
from sqlvec.sql.tree import free_columns
from sqlvec.types.base import Type
from sqlvec.types.column import Column

Values = dict[int, Column]  # by the id that a column has in its table

FAILED_ROW = "failed row"  # in `Run.scratch`: where in its batch a constraint was violated
_MOST_VARIANTS = 64
_LONGEST_SHOWN = 64  # bytes of a value in a message


def compile_values(
    values: Iterable[tuple[int, Expr]], available: frozenset[int], compiler: Compiler
) -> Callable[[Batch, Run], Values]:
    evaluators = [(id, compile_expression(value, available, compiler)) for id, value in values]
    return lambda batch, run: {id: evaluate(batch, run) for id, evaluate in evaluators}


def recomputed(rules: Rules, assigned: Iterable[int] | None) -> list[tuple[int, Expr]]:
    """Return the generated columns that change with those `assigned`, or all for a new row."""
    refs = {id: ref.id for id, ref in rules.row}
    changed, found = {refs[id] for id in (refs if assigned is None else assigned)}, []
    for id, value in rules.generated:
        if refs[id] in changed or not changed.isdisjoint(free_columns(value)):
            changed.add(refs[id])
            found.append((id, value))
    return found


class RowRules:
    """A table's `Rules`, compiled for a write that gives values to the columns `assigned`.

    With `assigned` None it is an INSERT, and all of them are new.
    """

    def __init__(
        self, table: TableDef, rules: Rules, assigned: Iterable[int] | None, compiler: Compiler
    ) -> None:
        self.table, self._rules, self._compiler = table, rules, compiler
        self._wider: dict[frozenset[int], RowRules] = {}
        self.fires_triggers = (
            bool(table.triggers) and not rules.has_update_triggers
        )  # if it updates
        self.refs = {id: ref.id for id, ref in rules.row}
        self.layout = {ref.id: id for id, ref in rules.row}
        available = frozenset(self.layout)
        written = set(self.refs if assigned is None else assigned)
        self.assigned = table.with_generated(written) if self.fires_triggers else frozenset[int]()
        self._generated: list[tuple[int, Evaluator]] = []
        self._indexed: list[tuple[int, Evaluator]] = []
        for id, value in recomputed(rules, written):
            written.add(id)
            steps = self._indexed if table.column(id).hidden else self._generated
            steps.append((id, compile_expression(value, available, compiler)))
        self._not_null = [c for c in table.columns if c.not_null and c.id in written]
        self._checks = [
            (name, compile_condition(Not(condition.type, condition), available, compiler))
            for name, condition in sorted(rules.checks, key=lambda check: check[0])
        ]

    def also_setting(self, ids: Iterable[int]) -> "RowRules":
        """Return the rules for the same update, once triggers have made it set all of `ids`."""
        if (key := frozenset(ids)) not in self._wider:
            if len(self._wider) >= _MOST_VARIANTS:
                self._wider.clear()
            self._wider[key] = RowRules(self.table, self._rules, key, self._compiler)
            self._wider[key].assigned = self.assigned
        return self._wider[key]

    def complete(self, old: Batch, values: Values, run: Run) -> Batch:
        """Return the checked rows, with what `values` lacks from `old`. This adds to `values`."""
        rows: Batch = Extended(old, {self.refs[id]: column for id, column in values.items()})
        rows = self._compute(self._generated, rows, values, run)
        self._check(rows, values, run)
        # Last, because a constraint may be what keeps an index's expression from failing.
        return self._compute(self._indexed, rows, values, run)

    def _compute(
        self, steps: list[tuple[int, Evaluator]], rows: Batch, values: Values, run: Run
    ) -> Batch:
        for id, evaluate in steps:
            values[id] = evaluate(rows, run)
            rows = Extended(rows, {self.refs[id]: values[id]})
        return rows

    def _check(self, rows: Batch, values: Values, run: Run) -> None:
        """Raise for the first bad row, as if they had been checked one by one."""
        table = self.table.name
        error: errors.Error | None = None
        good = rows  # the rows before the first bad one so far
        for column in self._not_null:
            nulls = values[column.id].nulls
            if nulls is not None and nulls[: good.size].any():
                good = rows.take(np.arange(nulls.argmax()))
                error = errors.NotNullViolation(
                    f'null value in column "{column.name}" of relation "{table}" '
                    "violates not-null constraint",
                    table=table,
                    column=column.name,
                )
        for name, is_false in self._checks:
            if good.size and len(failed := is_false(good, run)):
                good = rows.take(np.arange(failed[0]))
                message = f'new row for relation "{table}" violates check constraint "{name}"'
                error = errors.CheckViolation(message, table=table, constraint=name)
        if error is not None:
            error.schema, columns = self.table.schema, self.table.visible_columns
            cells = [rows.column(self.refs[column.id]) for column in columns]
            shown = map(_shortened, row_texts([c.type for c in columns], cells, good.size))
            error.detail = f"Failing row contains ({', '.join(shown)})."
            run.scratch[FAILED_ROW] = good.size
            raise error


def row_texts(types: Sequence[Type], columns: Sequence[Column], row: int) -> list[str]:
    """Return one row's values as messages show them."""
    values = (column.take(np.array([row])).tolist()[0] for column in columns)
    return ["null" if v is None else t.format(v) for t, v in zip(types, values, strict=True)]


def _shortened(text: str) -> str:
    data = text.encode()
    if len(data) <= _LONGEST_SHOWN:
        return text
    return data[:_LONGEST_SHOWN].decode(errors="ignore") + "..."
