"""`ts_stat`, which runs a query and counts the lexemes of the tsvectors that it returns."""

from collections import Counter
from collections.abc import Iterator

from sqlvec import errors
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run, current_host
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind
from sqlvec.sql.parser import parse
from sqlvec.sql.plan import Write
from sqlvec.sql.tree import volatility, walk
from sqlvec.types.integers import INT4
from sqlvec.types.records import RECORD
from sqlvec.types.registry import Form, Volatility, function
from sqlvec.types.text import TEXT
from sqlvec.types.text_search.tsvector import TSVECTOR, WEIGHTS, entries


def _vectors(text: str) -> Iterator[bytes]:
    """Run a query that only reads, and yield those of its tsvectors that are not NULL."""
    host, statements = current_host(), parse(text, placeholders=False).statements
    if len(statements) != 1 or not isinstance(statements[0], syntax.Query):
        raise errors.InvalidParameterValue("ts_stat takes one query")
    plan = bind(statements[0], host.names()).plan
    if any(isinstance(node, Write) for node in walk(plan)) or volatility(plan) >= Volatility.WRITES:
        raise errors.FeatureNotSupported("the query of ts_stat cannot write")
    if [column.type for column in plan.columns] != [TSVECTOR]:
        raise errors.InvalidParameterValue("ts_stat query must return one tsvector column")
    host.transaction.note_reads(plan)
    run = Run(host)
    plan = optimize(plan, Statistics(host.names(), run.view), True)
    for batch in Compiler().compile(plan)(run):
        host.check_for_interrupt()
        yield from filter(None, batch.column(plan.columns[0].id).tolist())


@function(
    "ts_stat",
    [TEXT, TEXT],
    RECORD,
    form=Form.SET,
    volatility=Volatility.VOLATILE,
    names=("query", "weights"),
    defaults=("",),
    columns=(("word", TEXT), ("ndoc", INT4), ("nentry", INT4)),
)
def _count_lexemes(query: str, letters: str) -> list[tuple[str, int, int]]:
    weights = {weight for weight, letter in enumerate(WEIGHTS) if letter in letters.upper()}
    documents: Counter[bytes] = Counter()
    occurrences: Counter[bytes] = Counter()
    for vector in _vectors(query):
        for word, found in entries(vector).items():
            if count := sum(n & 3 in weights for n in found) if weights else len(found) or 1:
                documents[word] += 1
                occurrences[word] += count
    return [(w.decode(), documents[w], occurrences[w]) for w in sorted(documents, reverse=True)]
