"""Choose the term of a filter that indexes built in memory can answer, for want of a stored one."""

from sqlvec.planner.access import ChunkIndexScan
from sqlvec.planner.access.methods import Row
from sqlvec.planner.analysis import Terms, column_ids, is_fixed
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, free_columns, volatility, walk
from sqlvec.types.registry import Volatility

# By operator, and the type on its left.
_KINDS = TEXT_EQUALS, JSONB_CONTAINS = ("=", "text"), ("@>", "jsonb")


def _kind(term: e.Expr, row: Row) -> tuple[str, str] | None:
    """Return the kind of in-memory index that can answer `term`, if there is one."""
    if not isinstance(term, e.Call) or len(term.arguments) != 2:
        return None
    operand, sought = term.arguments
    if (kind := (term.function.name, operand.type.name)) not in _KINDS:
        return None
    columns = free_columns(operand)
    is_of_one_column = len(columns) == 1 and columns <= row
    # Its values are kept with the chunk, so they may depend on nothing else.
    is_stored = volatility(operand) is Volatility.IMMUTABLE and not any(
        isinstance(node, e.Param | e.Subquery)
        or (isinstance(node, e.Call) and node.function.costly)
        for node in walk(operand)
    )
    return kind if is_of_one_column and is_stored and is_fixed(sought, row) else None


def chunk_indexed_term(terms: Terms, row: Row) -> e.Expr | None:
    """Return the first term if it suits, or else a containment, which is slow even on few rows."""
    if _kind(terms[0], row):
        return terms[0]
    return next((term for term in terms[1:] if _kind(term, row) == JSONB_CONTAINS), None)


def chunk_index_scan(scan: p.Scan, terms: Terms) -> ChunkIndexScan | None:
    if (first := chunk_indexed_term(terms, column_ids(scan))) is None:
        return None
    condition = conjunction([first, *(term for term in terms if term is not first)])
    assert condition is not None
    return ChunkIndexScan(scan, condition)
