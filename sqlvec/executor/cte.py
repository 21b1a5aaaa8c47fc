"""Common table expressions, computed once and only as far as they are read.

WITH RECURSIVE up AS (SELECT $1::int AS id UNION SELECT parent FROM nodes JOIN up USING (id))
SELECT * FROM up LIMIT 100
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from sys import getsizeof

import numpy as np

from sqlvec.executor.batch import Batch, Renamed, gather, narrow, single_rows
from sqlvec.executor.compiled import Round, Row, has_small_values
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.outer import cte_key, remembered
from sqlvec.executor.run import Run
from sqlvec.executor.sets import compile_as
from sqlvec.executor.spool import Spool, batch_of_rows
from sqlvec.limits.account import Reservation
from sqlvec.limits.watch import account
from sqlvec.sql.plan import CteScan, Limit, Recursion, With
from sqlvec.sql.tree import is_write, walk
from sqlvec.types.keys import column_keys, value_key

_ROWS_AHEAD = 64  # of small rounds, which may be made before a reader has asked for them
_MOST_ROWS_GIVEN = 1024  # to a round that runs by rows
_STEPS_BEFORE_COMPILING = 8  # runs of a plan in batches, which cost about what generating code does

_BYTES_PER_KEY = 100  # besides its own
_KEYS_CHARGED_AT_ONCE = 256


class _Seen(set[tuple[bytes, ...]]):
    """The keys of the rows that a UNION has given. They cannot be spilled."""

    _charged = 0
    _reservation: Reservation | None = None

    def charge(self, sample: tuple[bytes, ...]) -> None:
        """Charge the statement for the keys that are new since the last time."""
        if (count := len(self) - self._charged) >= _KEYS_CHARGED_AT_ONCE:
            self._reservation = self._reservation or Reservation(account())
            self._reservation.require(count * (_BYTES_PER_KEY + sum(map(getsizeof, sample))))
            self._charged += count


@build.register
def _with(plan: With, compiler: Compiler) -> Operator:
    body, source = compiler.compile(plan.body), compiler.compile(plan.source)
    key, columns = cte_key(plan.cte), plan.body.columns

    def on_demand(run: Run) -> Iterator[Batch]:
        yield from body(run)

    def start(run: Run) -> Spool:
        rows = Spool(on_demand(run), columns)
        return rows.filled() if plan.timing == "first" else rows

    spool = remembered(plan.body, start)

    def with_cte(run: Run) -> Iterable[Batch]:
        run.outer[key] = spool(run)
        return source(run)

    def with_write(run: Run) -> Iterator[Batch]:
        yield from with_cte(run)
        spool(run).filled()

    def for_each_row(run: Run) -> Iterator[Batch]:
        for row in single_rows(body(run)):
            run.host.check_for_interrupt()
            run.outer[key] = Spool([row], columns)
            yield from source(run)

    if plan.timing == "each row":
        return for_each_row
    return (
        with_write
        if plan.timing == "on demand" and any(map(is_write, walk(plan.body)))
        else with_cte
    )


@build.register
def _cte_scan(plan: CteScan, compiler: Compiler) -> Operator:
    key, ids = cte_key(plan.cte), [output.id for output in plan.outputs]

    def scan(run: Run) -> Iterable[Batch]:
        spool: Spool = run.outer[key]
        old_ids = dict(zip(ids, spool.ids, strict=True))
        return (Renamed(batch, old_ids) for batch in spool)

    return scan


@build.register
def _recursion(plan: Recursion, compiler: Compiler) -> Operator:
    outputs, key = plan.outputs, cte_key(plan.cte)
    seed, step = (compile_as(part, outputs, compiler) for part in (plan.seed, plan.step))

    def unseen(rows: Batch, seen: _Seen) -> Batch:
        keys = [column_keys(output.type, rows.column(output.id)) for output in outputs]
        fresh = []
        for position, row in enumerate(zip(*keys, strict=True)):
            if row not in seen:
                seen.add(row)
                fresh.append(position)
        if fresh:
            seen.charge(row)
        return narrow(rows, np.array(fresh, np.intp))

    def next_round(run: Run, last_round: Spool) -> Iterator[Batch]:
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

    pipeline, types = Round(plan, compiler), [output.type for output in outputs]
    # Batches too run a LATERAL subquery with a LIMIT for one row at a time.
    steps_by_row = any(isinstance(node, Limit) for node in walk(plan.step))
    steps = 0  # in all runs so far

    def small_rounds(run: Run, last: Batch, seen: _Seen) -> Generator[Batch, None, Batch]:
        """Yield the rounds after `last` that the pipeline takes, and return the last of them."""
        rows = [*zip(*[last.column(output.id).tolist() for output in outputs], strict=True)]
        held: list[Row] = []
        while rows and has_small_values(outputs, rows):
            if (found := pipeline.rows(run, rows)) is None:
                break
            rows = found if plan.all else [row for row in found if is_new(row, seen)]
            held += rows
            if len(held) > _ROWS_AHEAD:
                yield batch_of_rows(outputs, held)
                if seen:
                    seen.charge((*map(value_key, types, held[-1]),))
                held = []
                run.host.check_for_interrupt()
        if held:
            yield batch_of_rows(outputs, held)
        return batch_of_rows(outputs, rows)

    def is_new(row: Row, seen: _Seen) -> bool:
        size = len(seen)
        seen.add((*map(value_key, types, row),))
        return len(seen) > size

    def fresh(batches: Iterable[Batch], seen: _Seen) -> Iterator[Batch]:
        for batch in batches:
            if (rows := batch if plan.all else unseen(batch, seen)).size:
                # Fetch every column, or each round would hold on to all those before it.
                yield Batch(rows.size, {x.id: rows.column(x.id) for x in outputs})

    def recurse(run: Run) -> Iterator[Batch]:
        """Yield each batch of a round as it comes, since a round itself may be endless."""
        nonlocal steps
        seen = _Seen()
        batches = seed(run)
        while True:
            yield from (made := Spool(fresh(batches, seen), outputs))
            steps += made.size if steps_by_row else 1
            if (parts := made.in_memory) is not None:
                last = gather(parts, outputs)  # one batch costs the next round less than many
                may_compile = steps >= _STEPS_BEFORE_COMPILING and not pipeline.is_given_up
                if may_compile and 0 < last.size <= _MOST_ROWS_GIVEN:
                    last = yield from small_rounds(run, last, seen)
                if not last.size:
                    return
                made = made if last is parts[0] else Spool([last], outputs)
            run.host.check_for_interrupt()
            batches = next_round(run, made)

    return recurse
