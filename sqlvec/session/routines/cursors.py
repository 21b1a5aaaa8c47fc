"""Turns OPEN, FETCH, MOVE and CLOSE into closures. A variable holds a session cursor's name."""

from dataclasses import replace
from itertools import count

from sqlvec import errors
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.routines.frame import Frame
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.steps import Code, compile_step
from sqlvec.session.transaction import OpenCursor
from sqlvec.sql import syntax as s
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.integers import INT4
from sqlvec.types.text import TEXT

_numbers = count(1)


@compile_step.register
def _open(step: pl.Open, program: Program) -> Code:
    arguments = [compile_step(each, program) for each in step.arguments]
    query, store = program.query(step.query), program.store(pl.Target(step.slot))

    def run(frame: Frame) -> None:
        name = frame.values[step.slot] or f"<unnamed portal {next(_numbers)}>"
        if name in frame.session.cursors:
            raise errors.DuplicateCursor(f'cursor "{name}" already in use')
        for assign in arguments:
            assign(frame)
        if (rows := query(frame)).shape is None:
            raise errors.InvalidCursorDefinition(f"cannot open {rows.tag} query as cursor")
        frame.session.cursors[name] = OpenCursor(rows, step.scrolls, holds=False)
        store(frame, name, TEXT)

    return run


def _name(slot: int, frame: Frame, program: Program) -> str:
    name: str | None = frame.values[slot]
    if name is None:
        variable = program.tree.variables[slot].name
        raise errors.NullValueNotAllowed(f'cursor variable "{variable}" is null')
    return name


@compile_step.register
def _fetch(step: pl.Fetch, program: Program) -> Code:
    amount = program.typed(step.amount, INT4) if step.amount else lambda frame: 1
    store = program.store_row(step.targets) if step.targets else None

    def run(frame: Frame) -> None:
        name = _name(step.slot, frame, program)
        if (times := amount(frame)) is None:
            raise errors.NullValueNotAllowed("relative or absolute cursor position is null")
        motion = replace(step.motion, name=name, count=step.motion.count * times)
        result = perform(motion, frame.session, Arguments())
        frame.row_count, frame.values[program.found] = result.count, result.count > 0
        if store and result.shape:
            store(frame, result.first_row(), result.shape.row_type)

    return run


@compile_step.register
def _close(step: pl.Close, program: Program) -> Code:
    def run(frame: Frame) -> None:
        perform(s.Close(_name(step.slot, frame, program)), frame.session, Arguments())

    return run
