"""Window definitions and their frames."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import all_of
from sqlvec.sql.binder.coercion import Quoted, coerce, comparable, fold, require, try_coerce
from sqlvec.sql.binder.dispatch import bind_expression, located
from sqlvec.sql.binder.overloads import call_operator
from sqlvec.sql.binder.scope import Scope, WindowKey
from sqlvec.sql.tree import free_columns
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT8, INTEGERS
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.registry import TYPES, CastContext


def bind_sort_key(item: s.SortItem, scope: Scope) -> e.SortKey:
    with located(item.expression):
        value = comparable(bind_expression(item.expression, scope), "ordering")
    return e.SortKey(value, item.descending, item.nulls_first)


def bind_count(node: s.Expr, scope: Scope, type: Type = INT8) -> e.Expr:
    """Bind the operand of LIMIT, OFFSET or a frame's edge, which is the same for every row."""
    with located(node):
        return fold(require(_without_columns(node, scope), type, scope.clause.name))


def _without_columns(node: s.Expr, scope: Scope) -> e.Expr:
    value = bind_expression(node, scope)
    if (used := free_columns(value)) and used & scope.column_ids():
        raise errors.InvalidColumnReference(
            f"argument of {scope.clause.name} must not contain variables"
        )
    return value


def declare_windows(windows: tuple[tuple[str, s.Window], ...], scope: Scope) -> None:
    """Take in the WINDOW clause."""
    for name, window in windows:
        if name in scope.block.named_windows:
            raise errors.WindowingError(f'window "{name}" is already defined')
        scope.block.named_windows[name] = _inherit(window, scope)
        bind_window(window, scope)


def _inherit(window: s.Window, scope: Scope) -> s.Window:
    if window.base is None:
        return window
    base = scope.block.named_windows.get(window.base)
    if base is None:
        raise errors.UndefinedObject(f'window "{window.base}" does not exist')
    if window.bare:
        return base
    if window.partition or (window.order and base.order):
        clause = "PARTITION BY" if window.partition else "ORDER BY"
        raise errors.WindowingError(f'cannot override {clause} clause of window "{window.base}"')
    if base.frame:
        raise errors.WindowingError(
            f'cannot copy window "{window.base}" because it has a frame clause'
        )
    return s.Window(None, base.partition, window.order or base.order, window.frame)


def bind_window(window: s.Window, scope: Scope) -> WindowKey:
    window, scope = _inherit(window, scope), scope.within(clauses.WINDOW)
    partition = tuple(comparable(bind_expression(key, scope)) for key in window.partition)
    order = tuple(bind_sort_key(item, scope) for item in window.order)
    if (frame := window.frame) is None:
        return partition, order, p.Frame()
    _check_edges(frame)
    if frame.mode == "groups" and not order:
        raise errors.WindowingError("GROUPS mode requires an ORDER BY clause")
    scope, bounds = scope.within(clauses.FRAME), (frame.start, frame.end)
    if frame.mode == "range" and (frame.start.offset or frame.end.offset):
        if len(order) != 1:
            raise errors.WindowingError(
                "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
            )
        if (value := order[0].expression).type.base == TYPES["time"]:
            # Arithmetic on times wraps around at midnight, which a frame's edge must not.
            order = (replace(order[0], expression=coerce(value, TYPES["interval"])),)
        offsets = [
            _range_edge(bound, is_end, order[0], scope) if bound.offset else None
            for bound, is_end in zip(bounds, (False, True), strict=True)
        ]
        type = next(edge.type for edge in offsets if edge)
        order = (replace(order[0], expression=coerce(order[0].expression, type)),)
    else:
        offsets = [bind_count(bound.offset, scope) if bound.offset else None for bound in bounds]
    start, end = (
        p.FrameBound("current" if bound.kind == "current row" else bound.kind, offset)
        for bound, offset in zip(bounds, offsets, strict=True)
    )
    return partition, order, p.Frame(frame.mode, start, end, frame.exclude)


def _check_edges(frame: s.Frame) -> None:
    start, end, sides = frame.start, frame.end, ("preceding", "current row", "following")
    if start.kind == "following" and start.offset is None:
        raise errors.WindowingError("frame start cannot be UNBOUNDED FOLLOWING")
    if end.kind == "preceding" and end.offset is None:
        raise errors.WindowingError("frame end cannot be UNBOUNDED PRECEDING")
    if sides.index(start.kind) > sides.index(end.kind):
        raise errors.WindowingError(f"frame that starts {start.kind} cannot end {end.kind}")


def _range_edge(bound: s.FrameBound, is_end: bool, key: e.SortKey, scope: Scope) -> e.Expr:
    """Return the sort key's value at the edge of the current row's frame, or how far that is."""
    assert bound.offset
    type = key.expression.type
    given = _without_columns(bound.offset, scope)
    distance = _distance_type(type)
    offset = try_coerce(given, distance, CastContext.IMPLICIT) if distance else None
    if offset is None:
        raise errors.FeatureNotSupported(
            "RANGE with offset PRECEDING/FOLLOWING is not supported "
            f"for column type {type.base} and offset type {given.type.base}"
        )
    if isinstance(constant := fold(offset), e.Const):
        if constant.value is None:
            raise errors.NullValueNotAllowed("frame offset must not be null")
        if constant.type.format(constant.value).startswith(("-", "NaN")):
            raise errors.InvalidPrecedingOrFollowingSize(
                "invalid preceding or following size in window function"
            )
    if type in INTEGERS:
        return offset
    backwards = (bound.kind == "preceding") != key.descending
    edge = call_operator("-" if backwards else "+", key.expression, offset)
    if isinstance(constant, e.Const) and constant.type.format(constant.value).lower() != "infinity":
        return edge

    def infinity(type: Type, negative: bool) -> e.Expr:
        return coerce(Quoted(UNKNOWN, "-infinity" if negative else "infinity"), type.base)

    # An infinite step back from infinity could end anywhere, so the edge leaves no value out.
    cancels = all_of(
        [
            call_operator("=", offset, infinity(offset.type, False)),
            call_operator("=", key.expression, infinity(type, not backwards)),
        ]
    )
    return e.Case(edge.type, (cancels,), (infinity(edge.type, is_end == key.descending),), edge)


def _distance_type(key: Type) -> Type | None:
    if key.category in "DT":
        return TYPES["interval"]
    if key in INTEGERS:
        return INT8
    if key.base == NUMERIC:
        return NUMERIC
    return FLOAT8 if key.dtype.kind == "f" else None
