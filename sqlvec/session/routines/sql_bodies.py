"""The body of a function or procedure in SQL that is not inlined. Its last statement answers."""

from sqlvec import errors
from sqlvec.schema import FunctionDef
from sqlvec.session.routines.actions import ReturnedRows
from sqlvec.session.routines.frame import Frame
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.steps import RETURNING, Code, Leaving
from sqlvec.sql.binder.inlining import mismatch
from sqlvec.sql.binder.routines import statements_of
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.base import VOID, Type
from sqlvec.types.casts import find_cast
from sqlvec.types.registry import CastContext
from sqlvec.types.text import TEXT

NO_VARIABLES = pl.Program((), pl.Block("", None, range(0), ()), "use_column", frozenset())


def compile_sql_body(function: FunctionDef, program: Program) -> Code:
    slots: dict[tuple[str, ...], int] = {}
    inputs = (slot for slot, mode in enumerate(function.modes) if mode in "ib")
    for number, (slot, parameter) in enumerate(zip(inputs, function.parameters, strict=True), 1):
        slots[f"${number}",] = slot
        if parameter.name:
            slots[parameter.name,] = slots[function.name, parameter.name] = slot
    sql = pl.Sql(function.body, slots, frozenset())
    body = statements_of(function.body)
    gives_one = not (function.returns_set or function.is_procedure or function.result == VOID)
    statements = [
        program.embedded(sql, each, 1 if gives_one and each is body[-1] else None) for each in body
    ]

    def check(given: list[Type], wanted: list[Type]) -> None:
        if len(given) != len(wanted):
            raise mismatch(function, f"Final statement must return {len(wanted)} column(s).")
        for number, (found, declared) in enumerate(zip(given, wanted, strict=True), 1):
            # A bare literal has become text by now, and is read as the declared type.
            if found != TEXT and find_cast(found, declared) in (None, CastContext.EXPLICIT):
                detail = f"Final statement returns {found} instead of {declared}"
                raise mismatch(function, f"{detail} at column {number}.")

    returned = ReturnedRows(program.result, check)

    def run(frame: Frame) -> Leaving:
        result = None
        for number, statement in enumerate(statements, 1):
            frame.place = f"statement {number}"
            result = statement.run(frame, is_quoted=False)
        if function.result == VOID:
            frame.result = "" if function.is_procedure else None
        elif result is None or result.shape is None:
            raise mismatch(function, "Function's final statement must be SELECT or have RETURNING.")
        else:
            frame.rows = returned.of(result)
            frame.result = frame.rows[0] if frame.rows else None
            if function.is_procedure and frame.result is None:
                raise errors.InternalFault("procedure returned null record")
        return RETURNING

    return run
