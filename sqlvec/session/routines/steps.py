"""Turns the control flow of a program into closures. Each returns how it was left, or None."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import singledispatch
from itertools import repeat
from typing import NamedTuple

from sqlvec import errors
from sqlvec.conditions import sqlstates_of
from sqlvec.session.routines.frame import Frame
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.queries import rows_of
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4
from sqlvec.types.records import RecordType


class Leaving(NamedTuple):
    how: str  # "exit", "continue" or "return"
    label: str | None = None


RETURNING = Leaving("return")
Code = Callable[[Frame], Leaving | None]

_NOT_OTHERS = (errors.QueryCanceled.sqlstate, errors.AssertFailure.sqlstate)


@singledispatch
def compile_step(step: pl.Step, program: Program) -> Code:
    raise NotImplementedError(type(step).__name__)


def _sequence(steps: pl.Steps, program: Program) -> Code:
    compiled = [(step.place, compile_step(step, program)) for step in steps]

    def run(frame: Frame) -> Leaving | None:
        for frame.place, step in compiled:
            if leaving := step(frame):
                return leaving
        return None

    return run


@compile_step.register
def _block(block: pl.Block, program: Program) -> Code:
    body = _sequence(block.body, program)
    body = _handling(body, block, program) if block.handlers else body
    initializers = [_initializer(slot, program) for slot in block.declared]
    exiting = block.label and Leaving("exit", block.label)

    def run(frame: Frame) -> Leaving | None:
        for initialize in initializers:
            initialize(frame)
        leaving = body(frame)
        return None if leaving == exiting else leaving

    return run


def _initializer(slot: int, program: Program) -> Callable[[Frame], None]:
    variable, store, type = (
        program.tree.variables[slot],
        program.store(pl.Target(slot)),
        program.types[slot],
    )
    default = variable.default and program.embedded(variable.default).value
    place = f"line {variable.line} during statement block local variable initialization"

    def initialize(frame: Frame) -> None:
        frame.values[slot], frame.types[slot] = None, type
        if default:
            frame.place = place
            store(frame, *default(frame))

    return initialize


def _handling(body: Code, block: pl.Block, program: Program) -> Code:
    """Run `body` in a subtransaction, which is undone before a handler takes its error."""
    handlers = [(_matcher(h.conditions), _sequence(h.body, program)) for h in block.handlers]

    def run(frame: Frame) -> Leaving | None:
        frame.subtransactions += 1
        try:
            with frame.session.transaction.subtransaction() as undo:
                try:
                    return body(frame)
                except errors.Error as raised:
                    handler = next((code for takes, code in handlers if takes(raised)), None)
                    if handler is None or isinstance(raised, errors.AdminShutdown):
                        raise
                    error = raised.with_traceback(None)
                undo()
        finally:
            frame.subtransactions -= 1
        frame.locate(error)
        frame.values[block.error_slot : block.error_slot + 2] = error.sqlstate, error.message
        outer, frame.error = frame.error, error
        try:
            return handler(frame)
        finally:
            frame.error = outer

    return run


def _matcher(conditions: tuple[str, ...]) -> Callable[[errors.Error], bool]:
    codes = {code for name in conditions if name != "others" for code in sqlstates_of(name)}

    def takes(error: errors.Error) -> bool:
        code = error.sqlstate
        is_other = "others" in conditions and code not in _NOT_OTHERS
        return is_other or code in codes or f"{code[:2]}000" in codes

    return takes


@compile_step.register
def _choice(choice: pl.Choice, program: Program) -> Code:
    subject = choice.subject and compile_step(choice.subject, program)
    branches = [(program.typed(c, BOOL), _sequence(body, program)) for c, body in choice.branches]
    otherwise = None if choice.otherwise is None else _sequence(choice.otherwise, program)

    def run(frame: Frame) -> Leaving | None:
        if subject:
            subject(frame)
        for test, body in branches:
            if test(frame):
                return body(frame)
        if otherwise is None:
            raise errors.CaseNotFound("case not found", hint="CASE statement is missing ELSE part.")
        return otherwise(frame)

    return run


@compile_step.register
def _jump(jump: pl.Jump, program: Program) -> Code:
    leaving = Leaving("exit" if jump.exits else "continue", jump.label)
    test = program.typed(jump.condition, BOOL) if jump.condition else None
    return lambda frame: leaving if test is None or test(frame) else None


def _looping(
    loop: pl.Loop | pl.ForRange | pl.ForRows | pl.ForEach,
    rounds: Callable[[Frame], Iterable[object]],
    program: Program,
) -> Code:
    """Run the body after each item of `rounds`, which sets the loop's variables."""
    body, place, labels = _sequence(loop.body, program), loop.place, (None, loop.label)
    sets_found = not isinstance(loop, pl.Loop)

    def run(frame: Frame) -> Leaving | None:
        found, leaving, check = False, None, frame.session.check_for_interrupt
        for _ in rounds(frame):
            check()
            found, leaving = True, body(frame)
            if leaving and (leaving.how != "continue" or leaving.label not in labels):
                break
            frame.place, leaving = place, None
        if sets_found:
            frame.values[program.found] = found
        return None if leaving and leaving.how == "exit" and leaving.label in labels else leaving

    return run


@compile_step.register
def _loop(loop: pl.Loop, program: Program) -> Code:
    test = loop.condition and program.typed(loop.condition, BOOL)

    def rounds(frame: Frame) -> Iterable[object]:
        return iter(lambda: bool(test(frame)), False) if test else repeat(None)

    return _looping(loop, rounds, program)


@compile_step.register
def _for_range(loop: pl.ForRange, program: Program) -> Code:
    parts = {"lower bound": loop.first, "upper bound": loop.last, "BY value": loop.by}
    bounds = {name: program.typed(sql, INT4) for name, sql in parts.items() if sql}
    sign, slot = -1 if loop.reverse else 1, loop.slot

    def rounds(frame: Frame) -> Iterator[None]:
        numbers = []
        for name, compute in bounds.items():
            numbers.append(compute(frame))
            if numbers[-1] is None:
                raise errors.NullValueNotAllowed(f"{name} of FOR loop cannot be null")
        first, last, by, *_ = *numbers, 1
        if by <= 0:
            raise errors.InvalidParameterValue("BY value of FOR loop must be greater than zero")
        for frame.values[slot] in range(first, last + sign, sign * by):
            yield

    return _looping(loop, rounds, program)


@compile_step.register
def _for_rows(loop: pl.ForRows, program: Program) -> Code:
    query, store = program.query(loop.query), program.store_row(loop.targets)

    def rounds(frame: Frame) -> Iterator[None]:
        result = query(frame)
        if result.shape is None:
            raise errors.InvalidCursorDefinition(f"cannot open {result.tag} query as cursor")
        type = result.shape.row_type
        if not result.count:
            store(frame, result.first_row(), type)
        for row in rows_of(result):
            yield store(frame, row, type)

    return _looping(loop, rounds, program)


@compile_step.register
def _for_each(loop: pl.ForEach, program: Program) -> Code:
    compute, (first, *others) = program.embedded(loop.array).value, loop.targets
    store, store_row = program.store(first), program.store_row(loop.targets)
    takes_array = first.field is None and isinstance(program.types[first.slot], ArrayType)

    def rounds(frame: Frame) -> Iterator[None]:
        array, type = compute(frame)
        if array is None:
            raise errors.NullValueNotAllowed("FOREACH expression must not be null")
        if not isinstance(type, ArrayType):
            message = f"FOREACH expression must yield an array, not type {type.base}"
            raise errors.DatatypeMismatch(message)
        items = _slices(array, loop.slice)
        if takes_array != bool(loop.slice):
            raise errors.DatatypeMismatch(
                "FOREACH ... SLICE loop variable must be of an array type"
                if loop.slice
                else "FOREACH loop variable must not be of an array type"
            )
        each: Type = type if loop.slice else type.element
        for item in items:
            if others and isinstance(each, RecordType):
                yield store_row(frame, item or (None,) * len(each.fields), each)
            else:
                yield store(frame, item, each)

    return _looping(loop, rounds, program)


def _slices(array: list[Value], depth: int) -> list[Value]:
    """Return the parts of an array that have so many dimensions."""
    if not depth:
        return flatten(array)
    dimensions, inner = 0, array
    while isinstance(inner, list) and inner:
        dimensions, inner = dimensions + 1, inner[0]
    if depth > dimensions:
        message = f"slice dimension ({depth}) is out of the valid range 0..{dimensions}"
        raise errors.ArraySubscriptError(message)
    parts = [array]
    for _ in range(dimensions - depth):
        parts = [part for outer in parts for part in outer]
    return parts
