"""Common table expressions, computed once and only as far as they are read.

WITH RECURSIVE up AS (SELECT $1::int AS id UNION SELECT parent FROM nodes JOIN up USING (id))
SELECT * FROM up LIMIT 100
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, filterfalse, islice

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Renamed, gather, narrow, single_rows
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.outer import cte_key, remembered
from sqlvec.executor.rowwise import FEW_ROWS, Row, are_integers, compile_round
from sqlvec.executor.run import Run
from sqlvec.executor.sets import compile_as
from sqlvec.sql.plan import Columns, CteScan, Limit, Recursion, With
from sqlvec.sql.tree import tables_written, walk
from sqlvec.types.column import Column
from sqlvec.types.keys import column_keys

_ROWS_AHEAD = 64  # of small rounds, which may be made before a reader has asked for them


class _Spool:
    """Batches that are made when a reader first needs them, and kept for the others."""

    def __init__(self, batches: Iterable[Batch], columns: Columns) -> None:
        self.ids = [column.id for column in columns]
        self._made: list[Batch] = []
        self._rest = iter(batches)
        self._failure: errors.Error | None = None  # a reader may recover from it, and read again

    def __iter__(self) -> Iterator[Batch]:
        for position in count():
            if position == len(self._made):
                self._make_more()
                if position == len(self._made):
                    return
            yield self._made[position]

    def _make_more(self) -> None:
        if self._failure:
            raise self._failure
        try:
            self._made.extend(islice(self._rest, 1))
        except errors.Error as error:
            self._failure = error
            raise


@build.register
def _with(plan: With, compiler: Compiler) -> Operator:
    body, source = compiler.compile(plan.body), compiler.compile(plan.source)
    key, columns = cte_key(plan.cte), plan.body.columns

    def on_demand(run: Run) -> Iterator[Batch]:
        yield from body(run)

    def start(run: Run) -> _Spool:
        return _Spool(list(body(run)) if plan.timing == "first" else on_demand(run), columns)

    spool = remembered(plan.body, start)

    def with_cte(run: Run) -> Iterable[Batch]:
        run.outer[key] = spool(run)
        return source(run)

    def with_write(run: Run) -> Iterator[Batch]:
        yield from with_cte(run)
        deque(spool(run), maxlen=0)

    def for_each_row(run: Run) -> Iterator[Batch]:
        for row in single_rows(body(run)):
            run.host.check_for_interrupt()
            run.outer[key] = _Spool([row], columns)
            yield from source(run)

    if plan.timing == "each row":
        return for_each_row
    return with_write if plan.timing == "on demand" and tables_written(plan.body) else with_cte


@build.register
def _cte_scan(plan: CteScan, compiler: Compiler) -> Operator:
    key, ids = cte_key(plan.cte), [output.id for output in plan.outputs]

    def scan(run: Run) -> Iterable[Batch]:
        spool: _Spool = run.outer[key]
        old_ids = dict(zip(ids, spool.ids, strict=True))
        return (Renamed(batch, old_ids) for batch in spool)

    return scan


@build.register
def _recursion(plan: Recursion, compiler: Compiler) -> Operator:
    outputs, key = plan.outputs, cte_key(plan.cte)
    seed, step = (compile_as(part, outputs, compiler) for part in (plan.seed, plan.step))

    def unseen(rows: Batch, seen: set[tuple[bytes, ...]]) -> Batch:
        keys = [column_keys(output.type, rows.column(output.id)) for output in outputs]
        fresh = []
        for position, row in enumerate(zip(*keys, strict=True)):
            if row not in seen:
                seen.add(row)
                fresh.append(position)
        return narrow(rows, np.array(fresh, np.intp))

    def next_round(run: Run, rows: Batch) -> Iterator[Batch]:
        last_round = _Spool([rows], outputs)
        batches = chain.from_iterable(map(step, [run]))
        while True:
            # The `With` that reads this may have the same number, and is part way through.
            enclosing, run.outer[key] = run.outer.get(key), last_round
            try:
                batch = next(batches, None)
            finally:
                run.outer[key] = enclosing
            if batch is None:
                return
            yield batch

    def recurse(run: Run) -> Iterator[Batch]:
        """Yield each batch of a round as it comes, since a round itself may be endless."""
        seen: set[tuple[bytes, ...]] = set()
        batches = seed(run)
        while True:
            made = []
            for batch in batches:
                if (rows := batch if plan.all else unseen(batch, seen)).size:
                    # Fetch every column, or each round would hold on to all those before it.
                    made.append(Batch(rows.size, {x.id: rows.column(x.id) for x in outputs}))
                    yield made[-1]
            if not made:
                return
            run.host.check_for_interrupt()
            batches = next_round(run, gather(made, outputs))

    small_round = compile_round(plan.step, plan.cte, compiler) if are_integers(outputs) else None
    if small_round is None:
        return recurse
    small_seed = compile_round(plan.seed, plan.cte, compiler)
    # Operators too run a LATERAL subquery with a LIMIT for one row at a time.
    suits_any_size = any(isinstance(node, Limit) for node in walk(plan.step))

    def as_rows(batch: Batch) -> list[Row]:
        return list(zip(*[batch.column(output.id).tolist() for output in outputs], strict=True))

    def as_batch(rows: list[Row]) -> Batch:
        columns = zip(outputs, zip(*rows, strict=True), strict=True)
        return Batch(len(rows), {each.id: Column.of(each.type, values) for each, values in columns})

    def recurse_by_rows(run: Run) -> Iterator[Batch]:
        seen: set[Row] = set()
        held: list[Row] = []

        def fresh(rows: list[Row]) -> list[Row]:
            if not plan.all:
                rows = [*filterfalse(seen.__contains__, dict.fromkeys(rows))]
                seen.update(rows)
            return rows

        rows: list[Row] = []  # of the last round, which has none only before the first
        found = small_seed(run, []) if small_seed else None
        while True:
            if found is not None:
                held += (rows := fresh(found))
            if held and (found is None or not rows or len(held) > _ROWS_AHEAD):
                yield as_batch(held)
                held = []
                run.host.check_for_interrupt()
            if found is None:
                batches, rows = next_round(run, as_batch(rows)) if rows else seed(run), []
                for batch in batches:
                    if more := fresh(as_rows(batch)):
                        rows += more
                        yield as_batch(more)
                run.host.check_for_interrupt()
            if not rows:
                return
            found = small_round(run, rows) if len(rows) <= FEW_ROWS or suits_any_size else None

    return recurse_by_rows
