"""LockRows by rows. A row that another transaction has changed makes the statement start again."""

from contextlib import ExitStack

from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import Consumer, Generator, produce_rows
from sqlvec.executor.compiled.runtime import RowChanged
from sqlvec.executor.lock_rows import MODES, first_window, not_available
from sqlvec.executor.run import Run
from sqlvec.schema import TableDef
from sqlvec.sql import plan as p


def lock_row(run: Run, table: TableDef, slot: int, mode: int, wait: str | None = None) -> bool:
    """Lock a row as the run sees it, and return False if it is to be skipped."""
    isolation = run.host.workspace.isolation
    if isolation.is_contested(table):
        if not isolation.locks.lock_row(table.oid, slot, mode, wait is None):
            if wait == "nowait":
                raise not_available(table)
            return False
        if (changes := isolation.changes(table, run.view.base)) and slot in changes:
            raise RowChanged(changes.is_deleted(slot))
    return True


@produce_rows.register
def _lock_rows(plan: p.LockRows, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code = generator.code

    def lock() -> None:
        if plan.column:
            code.line(f"{left} -= 1")
        with ExitStack() as blocks:
            for scan, slot, (strength, wait) in zip(
                plan.target, plan.slots, plan.locks, strict=True
            ):
                place = generator.value(slot)
                table, mode, policy = map(code.constant, (scan.table, MODES[strength], wait))
                locked = code.call(lock_row, "run", table, place, mode, policy)
                test = f"{place} is None or {locked}" if plan.pads else locked
                blocks.enter_context(generator.block(f"if {test}"))
            consume()

    if plan.column is None or plan.count is None:
        return generator.produce(plan.source, lock, stops)
    count, offset = (generator.value(x) if x else "0" for x in (plan.count, plan.offset))
    code.hand_over_if(f"{count} is None")
    wanted = f"{count} + ({offset} or 0)" if plan.offset else count
    left = code.let(code.call(first_window, code.constant(plan), wanted))
    generator.bind([plan.column], [code.let(left)])
    generator.produce(plan.source, lock, stops)
    return code.hand_over_if(f"not ({' or '.join((left, *stops))})")  # more rows must be sorted
