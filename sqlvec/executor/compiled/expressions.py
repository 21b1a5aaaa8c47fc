"""Expressions over one row. Functions come from the registry, as they do for batches."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from sqlvec import errors
from sqlvec.executor.compiled.code import CALL, tuple_of
from sqlvec.executor.compiled.generator import OPERATOR, Binding, Generator, evaluate
from sqlvec.executor.compiled.placement import (
    CONDITIONALS,
    function_of,
    has_single_form,
    is_invariant,
)
from sqlvec.executor.compiled.runtime import NeedsBatches
from sqlvec.executor.expressions import Scope, compile_value
from sqlvec.executor.lookup import same_keys
from sqlvec.executor.sequences import next_tentative_value
from sqlvec.planner.analysis import is_widening
from sqlvec.schema import SequenceDef
from sqlvec.sql import expressions as e
from sqlvec.types.apply import on_values
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import Type, Value
from sqlvec.types.floats import FloatType
from sqlvec.types.integers import IntegerType
from sqlvec.types.ordering import python_key
from sqlvec.types.registry import Form, Function

_BATCH_CALL = 150  # the cost of calling a function on columns, however short
_SYMBOLS = {"=": "==", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


def comparable(generator: Generator, type: Type, value: str) -> str:
    """Return a variable that Python compares and hashes as SQL does `value`, or None for NULL."""
    if key := python_key(type):
        return generator.unless_null([value], generator.code.call(key, value), 2 * CALL)
    if _has_nan(type):
        generator.code.hand_over_if(f"{value} != {value}")
    return value


def keys_of(generator: Generator, expressions: Sequence[e.Expr]) -> list[str]:
    return [comparable(generator, each.type, generator.value(each)) for each in expressions]


def identity(keys: Sequence[str]) -> str:
    """Return an expression that is equal for equal keys, NULLs included."""
    return keys[0] if len(keys) == 1 else tuple_of(keys)


def _has_nan(type: Type) -> bool:
    return type.dtype.kind == "f" or type.name == "numeric"


def stored_form(type: Type) -> Callable[[Any], Value] | None:
    """Return what makes of a number the value that a column of `type` would give back."""
    if isinstance(type, FloatType):
        return float if type.dtype.itemsize == 8 else type.nearest
    return {"b": bool, "i": int, "u": int}.get(type.dtype.kind)


def _apply(
    generator: Generator, function: Function, types: list[Type], result: Type, values: list[str]
) -> str:
    code = generator.code
    code.budget += _BATCH_CALL
    if function.name in CONDITIONALS and types[0].comparable:
        return _conditional(generator, function.name, types[0], values)
    if function.compares:
        left, right = map(comparable, (generator, generator), types, values)
        return generator.unless_null([left, right], f"{left} {_SYMBOLS[function.name]} {right}")
    call = code.call(on_values(replace(function, strict=False), types, result), *values)
    cost = 5 * CALL if has_single_form(function) else OPERATOR // 3
    value = generator.unless_null(values if function.strict else (), call, cost)
    if function.form is Form.VALUES and (convert := stored_form(result)):
        return generator.unless_null([value], code.call(convert, value))
    return value


def _conditional(generator: Generator, name: str, type: Type, values: list[str]) -> str:
    """Write one of the constructs that only compare their operands, NULLs included."""
    code, keys = generator.code, [comparable(generator, type, value) for value in values]
    if name == "$distinct":
        return code.let(f"{keys[0]} != {keys[1]}")
    if name == "$nullif":
        return code.let(f"None if {keys[0]} == {keys[1]} else {values[0]}")
    best, best_key = code.let(values[0]), code.let(keys[0])
    for value, key in zip(values[1:], keys[1:], strict=True):
        is_better = f"{best} is None or {key} {'>' if name == '$greatest' else '<'} {best_key}"
        code.line(f"if {key} is not None and ({is_better}): {best} = {value}; {best_key} = {key}")
    return best


@evaluate.register
def _constant(expression: e.Const, generator: Generator) -> str:
    return generator.code.constant(expression.value)


@evaluate.register
def _parameter(expression: e.Param, generator: Generator) -> str:
    return generator.code.at_start(f"run.parameters[{expression.index:d}]")


@evaluate.register
def _column(expression: e.ColumnRef, generator: Generator) -> str:
    return generator.column(expression.id)


@evaluate.register
def _call(expression: e.Call | e.Cast, generator: Generator) -> str:
    code, function = generator.code, function_of(expression)
    operands = expression.arguments if isinstance(expression, e.Call) else (expression.operand,)
    if function is None or _widens_integer(expression):
        return generator.value(operands[0])
    if function.name == "nextval":
        return _next_value(operands[0], generator)
    if Scope(frozenset(), generator.compiler).is_constant(expression):
        value_of = compile_value(expression, generator.compiler)
        if isinstance(expression, e.Cast) and isinstance(expression.operand, e.Const):
            with suppress(errors.DataError, errors.ProgrammingError, errors.NotSupportedError):
                return code.constant(value_of(None))  # type: ignore[arg-type]
        return code.let(code.call(value_of, "run"), CALL)

    def compute() -> str:
        types, values = [x.type for x in operands], [*map(generator.value, operands)]
        return _apply(generator, function, types, expression.type, values)

    return generator.once(expression, compute) if code.is_in_loop else compute()


def _widens_integer(expression: e.Expr) -> bool:
    is_integer = isinstance(expression.type, IntegerType)
    return is_integer and isinstance(expression, e.Cast) and is_widening(expression)


def _next_value(oid: e.Expr, generator: Generator) -> str:
    sequence = isinstance(oid, e.Const) and oid.value and generator.names.by_oid(oid.value)
    if not isinstance(sequence, SequenceDef):
        raise NeedsBatches
    code = generator.code
    return code.let(code.call(next_tentative_value, "run", code.constant(sequence)), 5 * CALL)


@evaluate.register
def _not(expression: e.Not, generator: Generator) -> str:
    value = generator.value(expression.operand)
    return generator.unless_null([value], f"not {value}")


@evaluate.register
def _is_null(expression: e.IsNull, generator: Generator) -> str:
    return generator.code.let(generator.any_null([generator.value(expression.operand)]) or "False")


def _combine(generator: Generator, result: str, value: str, decisive: bool) -> None:
    """Write one step of OR if `decisive` is true, or else of AND."""
    generator.code.line(f"if {value} is not {not decisive}: {result} = {value}")


@evaluate.register
def _connective(expression: e.And | e.Or, generator: Generator) -> str:
    first, *later = expression.operands
    result, decisive = generator.code.let(generator.value(first)), isinstance(expression, e.Or)
    for operand in later:
        with generator.block(f"if {result} is not {decisive}"):
            _combine(generator, result, generator.value(operand), decisive)
    return result


@evaluate.register
def _case(expression: e.Case, generator: Generator) -> str:
    code, result = generator.code, generator.code.variable()
    with ExitStack() as otherwise:
        for condition, value in zip(expression.conditions, expression.results, strict=True):
            with generator.block(f"if {generator.value(condition)}"):
                code.line(f"{result} = {generator.value(value)}", 0)
            otherwise.enter_context(generator.block("else"))
        code.line(f"{result} = {generator.value(expression.default)}")
    return result


@evaluate.register
def _coalesce(expression: e.Coalesce, generator: Generator) -> str:
    first, *later = expression.operands
    result = generator.code.let(generator.value(first))
    for operand in later:
        with generator.block(f"if {result} is None"):
            generator.code.line(f"{result} = {generator.value(operand)}")
    return result


@evaluate.register
def _let(expression: e.Let, generator: Generator) -> str:
    value = generator.value(expression.value)
    with generator.scope():
        generator.bindings[expression.column.id] = Binding(value)
        return generator.value(expression.body)


@evaluate.register
def _quantified(expression: e.Quantified, generator: Generator) -> str:
    assert isinstance(expression.array.type, ArrayType)
    code, decisive, operator = generator.code, not expression.every, expression.operator
    types = [expression.operand.type, expression.array.type.element]
    operand = generator.value(expression.operand)
    is_membership = operator.compares and operator.name == ("=" if decisive else "<>")
    if is_membership and same_keys(*types) and is_invariant(expression.array):
        key, members_of = comparable(generator, types[0], operand), _member_set(types[1])
        members = generator.once(
            expression.array, lambda: code.call(members_of, generator.value(expression.array))
        )
        absent = f"None if None in {members} else {not decisive}"
        found = f"None if {key} is None else {decisive} if {key} in {members} else {absent}"
        test = f"({found}) if {members} else {not decisive}"
        return generator.unless_null([members], test, CALL)
    array, element = generator.value(expression.array), code.variable()
    result = generator.unless_null([array], str(not decisive))
    elements = code.let(code.call(flatten, f"{array} or []"), CALL)
    with generator.loop(element, elements, (f"{result} is {decisive}",)):
        value = _apply(generator, operator, types, expression.type, [operand, element])
        _combine(generator, result, value, decisive)
    return result


def _member_set(type: Type) -> Callable[[Value], set[Value] | None]:
    """Return a function from an array to the set of its elements, in their `comparable` form."""
    key, has_nan = python_key(type), _has_nan(type)

    def members(array: Value) -> set[Value] | None:
        if array is None:
            return None
        elements = flatten(array)
        if key:
            return {None if element is None else key(element) for element in elements}
        if has_nan and any(element != element for element in elements):
            raise NeedsBatches
        return set(elements)

    return members
