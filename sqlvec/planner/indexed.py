"""A table's indexes in a query's own terms: their keys and predicates as bound expressions."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlvec.catalog.names import Names
from sqlvec.planner.analysis import COMPARISONS, Terms, is_volatile
from sqlvec.schema import IndexDef
from sqlvec.sql import expressions as e
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.plan import Scan
from sqlvec.sql.tree import conjuncts, free_columns, substitute


@dataclass(frozen=True)
class Indexed:
    index: IndexDef
    keys: tuple[e.Expr | None, ...]  # None for a column that the query does not read
    predicate: Terms

    def covers(self, terms: Terms) -> bool:
        """Whether every row that satisfies `terms` is in the index."""
        return all(any(_implies(term, needed) for term in terms) for needed in self.predicate)


def indexes_of(scan: Scan, names: Names, methods: tuple[str, ...]) -> Iterator[Indexed]:
    outputs = dict(zip(scan.column_ids, scan.outputs, strict=True))

    def expression(column_id: int) -> e.Expr | None:
        text = scan.table.column(column_id).expression
        if text is None:
            return outputs.get(column_id)
        bound = bind_table_expression(text, "index", scan.table, names)
        return substitute(
            bound.expression, {r.id: outputs[id] for id, r in bound.row if id in outputs}
        )

    for index in scan.table.indexes:
        if index.method in methods:
            predicate = None if index.predicate is None else expression(index.predicate)
            keys = tuple(expression(key.column) for key in index.keys)
            yield Indexed(index, keys, conjuncts(predicate))


def is_fixed(expression: e.Expr, scan: Scan) -> bool:
    """Whether it has one value for the whole scan."""
    own = {column.id for column in scan.outputs}
    return own.isdisjoint(free_columns(expression)) and not is_volatile(expression)


def _implies(term: e.Expr, needed: e.Expr) -> bool:
    match needed, term:
        case e.Not(operand=e.IsNull(operand=column)), e.Call(arguments=arguments):
            return term.function.name in COMPARISONS and column in arguments
        case e.Or(operands=choices), _ if term in choices:
            return True
    return term == needed
