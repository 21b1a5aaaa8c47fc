"""Rows that come from no table.

VALUES (1, 'one'), (2, 'two')
SELECT relname FROM pg_class
"""

from collections.abc import Iterable

from sqlvec.catalog.system_relation import Contents
from sqlvec.executor.batch import Batch
from sqlvec.executor.expressions import Scope, once
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.sql.plan import Columns, SystemScan, Values
from sqlvec.types.column import Column, Repeated


class _Rows(Batch):
    """Rows of single values, turned into columns on demand."""

    __slots__ = ("contents", "outputs")

    def __init__(self, contents: Contents, outputs: Columns) -> None:
        super().__init__(len(contents.rows), {})
        self.contents = contents
        self.outputs = outputs

    def fetch(self, id: int) -> Column:
        position = [output.id for output in self.outputs].index(id)
        return self.contents.column(position, self.outputs[position].type)


@build.register
def _values(plan: Values, compiler: Compiler) -> Operator:
    scope = Scope(frozenset(), compiler)
    rows = [list(map(scope.value, row)) for row in plan.rows]

    def one_row(run: Run, position: int = 0) -> Iterable[Batch]:
        cells = zip(plan.outputs, rows[position], strict=True)
        return (Batch(1, {out.id: Repeated(out.type, cell(run), 1) for out, cell in cells}),)

    def many_rows(run: Run) -> Iterable[Batch]:
        return (_Rows(Contents([[cell(run) for cell in row] for row in rows]), plan.outputs),)

    if compiler.sees_writes(plan) or id(plan) in compiler.stepped:
        return lambda run: (row for i in range(len(rows)) for row in one_row(run, i))
    values: Operator = one_row if len(rows) == 1 else many_rows
    constant = all(scope.is_constant(cell) for row in plan.rows for cell in row)
    return once(values) if constant else values


@build.register
def _system_scan(plan: SystemScan, compiler: Compiler) -> Operator:
    return lambda run: (_Rows(plan.relation.read(run.host.names()), plan.outputs),)
