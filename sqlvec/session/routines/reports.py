"""Turns RAISE, ASSERT and GET DIAGNOSTICS into closures."""

from itertools import chain

from sqlvec import errors
from sqlvec.conditions import error_class, sqlstates_of
from sqlvec.limits.watch import joined
from sqlvec.session.routines.frame import Frame, call_stack
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.steps import Code, compile_step
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT8, OID
from sqlvec.types.text import TEXT

_LEVELS = ("debug", "log", "notice", "warning", "error")  # INFO is always sent
_FIELDS = {
    "returned_sqlstate": "sqlstate",
    "message_text": "message",
    "pg_exception_detail": "detail",
    "pg_exception_hint": "hint",
    **{f"{name}_name": name for name in ("column", "constraint", "table", "schema")},
    "pg_datatype_name": "datatype",
}


@compile_step.register
def _raise(step: pl.Raise, program: Program) -> Code:
    if not (step.message or step.condition or step.options):
        return _raise_again
    arguments = list(map(program.text, step.arguments))
    options = [(name, program.text(sql)) for name, sql in step.options]

    def run(frame: Frame) -> None:
        fields = {"errcode": step.condition} if step.condition else {}
        if step.message:
            texts = ["<NULL>" if (text := each(frame)) is None else text for each in arguments]
            fields["message"] = joined("", [*chain(*zip(step.message, [*texts, ""], strict=True))])
        for name, compute in options:
            if (text := compute(frame)) is None:
                raise errors.NullValueNotAllowed("RAISE statement option cannot be null")
            if name in fields:
                raise errors.SqlSyntaxError(f"RAISE option already specified: {name.upper()}")
            fields[name] = text
        usual = {"exception": "P0001", "warning": "01000"}.get(step.level, "00000")
        condition = fields.pop("errcode", usual)
        code, message = sqlstates_of(condition)[0], fields.pop("message", condition)
        if step.level == "exception":
            error = error_class(usual if code == "00000" else code)(message)
            vars(error).update(fields)
            raise error
        least = frame.session.settings.values["client_min_messages"].rstrip("12345")
        least = "notice" if least == "info" else least
        if step.level == "info" or _LEVELS.index(step.level) >= _LEVELS.index(least):
            report = errors.Report(message, code)
            report.severity, report.context = step.level.upper(), frame.context
            report.detail, report.hint = fields.get("detail"), fields.get("hint")
            frame.session.notice(report)

    return run


def _raise_again(frame: Frame) -> None:
    if frame.error is None:
        raise errors.StackedDiagnosticsAccessedWithoutActiveHandler(
            "RAISE without parameters cannot be used outside an exception handler"
        )
    frame.reraised = frame.error
    raise frame.error


@compile_step.register
def _assert(step: pl.Assert, program: Program) -> Code:
    test, message = program.typed(step.condition, BOOL), step.message and program.text(step.message)

    def run(frame: Frame) -> None:
        settings = frame.session.settings.values
        if settings["plpgsql.check_asserts"] and not test(frame):
            text = message(frame) if message else None
            raise errors.AssertFailure("assertion failed" if text is None else text)

    return run


@compile_step.register
def _diagnose(step: pl.Diagnose, program: Program) -> Code:
    stores = [(program.store(target), name) for target, name in step.items]

    def item(name: str, frame: Frame) -> tuple[Value, Type]:
        error, stack = frame.error, call_stack(frame.session)
        match name:
            case "row_count":
                return frame.row_count, INT8
            case "pg_routine_oid":
                return program.function.oid, OID
            case "pg_context":
                return "\n".join(stack), TEXT
            case "pg_exception_context" if error:
                return "\n".join([error.context or "", *stack[1:]]), TEXT
        return getattr(error, _FIELDS[name]) or "", TEXT

    def run(frame: Frame) -> None:
        if step.stacked and frame.error is None:
            raise errors.StackedDiagnosticsAccessedWithoutActiveHandler(
                "GET STACKED DIAGNOSTICS cannot be used outside an exception handler"
            )
        for store, name in stores:
            store(frame, *item(name, frame))

    return run
