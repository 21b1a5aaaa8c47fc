"""A table's indexes in a query's own terms: their keys and predicates as bound expressions."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

from sqlvec.catalog.names import Names
from sqlvec.planner.analysis import Terms
from sqlvec.schema import IndexDef
from sqlvec.sql import expressions as e
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.implication import ALWAYS, Proviso, all_hold, implied, same, unwidened
from sqlvec.sql.plan import Scan
from sqlvec.sql.tree import substitute, walk

_MOST_SPELLINGS = 8


@dataclass(frozen=True)
class Indexed:
    """An index, with one way in which a query spells its keys."""

    index: IndexDef
    keys: tuple[e.Expr | None, ...]  # None for a column that the query does not read
    predicate: e.Expr | None
    spelled: e.Expr  # the proviso under which `keys` are the index's

    def serves(self, terms: Terms) -> Proviso:
        """Return the proviso under which it has every row that satisfies `terms`, by `keys`."""
        if self.predicate is None:
            return self.spelled
        return all_hold([self.spelled, implied(terms, self.predicate)])

    def guarantees(self, term: e.Expr) -> bool:
        """Return whether every row in the index satisfies `term`."""
        return self.predicate is not None and implied([self.predicate], term) is ALWAYS


def indexes_of(
    scan: Scan, names: Names, methods: Container[str], uses: Iterable[e.Expr]
) -> Iterator[Indexed]:
    """Yield each index of these methods, once for each spelling of its keys within `uses`.

    `meta ->> $1` spells the key `meta ->> 'tag'`, provided that $1 is 'tag'.
    """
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
            spellings = [_spellings(expression(key.column), uses).items() for key in index.keys]
            for spelling in islice(product(*spellings), _MOST_SPELLINGS):
                keys, provisos = zip(*spelling, strict=True)
                yield Indexed(index, keys, predicate, all_hold(provisos) or ALWAYS)


def _spellings(key: e.Expr | None, uses: Iterable[e.Expr]) -> dict[e.Expr | None, e.Expr]:
    key = key and unwidened(key)
    found: dict[e.Expr | None, e.Expr] = {key: ALWAYS}
    if key is not None and not isinstance(key, e.ColumnRef):
        for node in (node for use in uses for node in walk(use) if type(node) is type(key)):
            if isinstance(node, e.Expr) and (proviso := same(node, key)):
                found.setdefault(unwidened(node), proviso)
    return found
