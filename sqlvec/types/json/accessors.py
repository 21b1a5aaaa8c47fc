"""Taking documents apart: into their parts, into rows, and into SQL's scalars and records."""

import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import partial

from sqlvec import errors
from sqlvec.types.arrays import ArrayType, array_of, flatten
from sqlvec.types.base import ANYELEMENT, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT2, INT4, INT8
from sqlvec.types.json.builtins import convert
from sqlvec.types.json.documents import JSON, JSONB, DocumentType, Jsonb, tree_text
from sqlvec.types.json.tree import NUMBERS, as_index
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.records import RECORD, RecordType, record_of
from sqlvec.types.registry import CastContext, Form, cast, function
from sqlvec.types.text import TEXT

TEXTS = array_of(TEXT)


def _extract(type: DocumentType, value: Value, path: Sequence[str | None]) -> Value:
    value = type.readable(value)
    for step in path:
        if value is None or step is None:
            return None
        if type.kind(value) != "array":
            value = type.field(value, step)
        else:
            index = as_index(step)
            value = None if index is None else type.element(value, index)
    return value


def _expect(type: DocumentType, value: Value, kind: str, action: str) -> Value:
    if type.kind(value) != kind:
        raise errors.InvalidParameterValue(f"cannot {action} a non-{kind}")
    return value


def _as_text(type: DocumentType, getter: Callable[..., Value]) -> Callable[..., str | None]:
    def get_text(*arguments: Value) -> str | None:
        part = getter(*arguments)
        return None if part is None else type.text(part)

    return get_text


def _field_text(value: Jsonb, key: str) -> str | None:
    """Compute `->>` on jsonb, which most filters use."""
    root = value.root
    if type(root) is not dict:
        return None
    part = root.get(key)
    return part if type(part) is str else tree_text(part)


def _populate(source: DocumentType, target: Type, value: Value, base: Value = None) -> Value:
    """Return a part of a document as a value of `target`.

    A record's missing fields come from `base`.
    """
    kind = source.kind(value)
    if kind == "null":
        return None
    if isinstance(target, DocumentType):
        return target.trust(source.format(value))
    if isinstance(target, RecordType) and kind != "string":
        return _populate_record(source, target, base, value)
    if isinstance(target, ArrayType) and kind != "string":
        return _populate_array(source, target, value)
    return target.fit(target.parse(source.text(value) or ""), False)


def _populate_array(source: DocumentType, target: ArrayType, value: Value) -> list[Value]:
    if source.kind(value) != "array":
        raise errors.InvalidTextRepresentation("expected JSON array")
    elements = source.elements(value)
    if not elements or source.kind(elements[0]) != "array":
        return [_populate(source, target.element, element) for element in elements]
    rows = [_populate_array(source, target, element) for element in elements]
    if len(set(map(len, rows))) > 1:
        raise errors.InvalidTextRepresentation(
            "malformed JSON array",
            detail="Multidimensional arrays must have sub-arrays with matching dimensions.",
        )
    return rows if rows[0] else []


def _populate_record(source: DocumentType, target: Type, base: Value, value: Value) -> Value:
    if not isinstance(target, RecordType):
        raise errors.DatatypeMismatch("the first argument must be a row type")
    if target is RECORD:
        raise errors.FeatureNotSupported(
            "could not determine row type for the result",
            hint="Call the function in FROM, with a column definition list.",
        )
    members = dict(source.members(_expect(source, value, "object", "make a record of")))
    defaults = base or [None] * len(target.fields)
    return tuple(
        _populate(source, type, members[name], default) if name in members else default
        for (name, type), default in zip(target.fields, defaults, strict=True)
    )


def _register_parts(type: DocumentType) -> None:
    def at_path(value: Value, path: list[Value]) -> Value:
        return _extract(type, value, flatten(path))

    def at_steps(value: Value, *path: str) -> Value:
        return _extract(type, value, path)

    name = type.name
    field_text = _field_text if type is JSONB else _as_text(type, type.field)
    function(f"-> {name}_object_field", [type, TEXT], type)(type.field)
    function(f"->> {name}_object_field_text", [type, TEXT], TEXT)(field_text)
    function(f"-> {name}_array_element", [type, INT4], type)(type.element)
    function(f"->> {name}_array_element_text", [type, INT4], TEXT)(_as_text(type, type.element))
    function("#>", [type, TEXTS], type)(at_path)
    function("#>>", [type, TEXTS], TEXT)(_as_text(type, at_path))
    by_steps = partial(function, parameters=[type, TEXT], variadic=True)
    by_steps(f"{name}_extract_path", result=type)(at_steps)
    by_steps(f"{name}_extract_path_text", result=TEXT)(_as_text(type, at_steps))
    function(f"{name}_typeof", [type], TEXT)(type.kind)


def _register_rows(type: DocumentType) -> None:
    def elements(value: Value) -> list[Value]:
        return type.elements(_expect(type, value, "array", "get the elements of"))

    def members(value: Value) -> Iterable[tuple[str, Value]]:
        return type.members(_expect(type, value, "object", "get the members of"))

    def rows(name: str, *columns: tuple[str, Type]) -> Callable[[Callable[..., Value]], object]:
        result = columns[0][1] if len(columns) == 1 else record_of(columns)
        return function(f"{type.name}_{name}", [type], result, form=Form.SET, columns=columns)

    function(f"{type.name}_array_length", [type], INT4)(lambda value: len(elements(value)))
    rows("array_elements", ("value", type))(elements)
    rows("array_elements_text", ("value", TEXT))(
        lambda value: map(type.text, elements(type.readable(value)))
    )
    rows("each", ("key", TEXT), ("value", type))(members)
    rows("each_text", ("key", TEXT), ("value", TEXT))(
        lambda value: [(key, type.text(part)) for key, part in members(value)]
    )
    function(f"{type.name}_object_keys", [type], TEXT, form=Form.SET)(
        lambda value: [key for key, _ in members(value)]
    )

    def record(types: tuple[Type, ...], base: Value, value: Value) -> Value:
        return base if value is None else _populate_record(type, types[0], base, value)

    def records(types: tuple[Type, ...], base: Value, value: Value) -> list[Value]:
        return [] if value is None else [record(types, base, part) for part in elements(value)]

    for suffix, run, form in (("record", record, Form.VALUES), ("recordset", records, Form.SET)):
        options = {"form": form, "strict": False, "typed": True}
        function(f"{type.name}_populate_{suffix}", [ANYELEMENT, type], ANYELEMENT, **options)(run)
        # With a column definition list, the binder calls the function above in place of this.
        function(f"{type.name}_to_{suffix}", [type], RECORD, form=form)(
            partial(run, (RECORD,), None)
        )


def _to_scalar(target: Type, value: Jsonb) -> Value:
    root = value.root
    if root is None or (target is BOOL and type(root) is bool):
        return root
    if target is BOOL or type(root) not in NUMBERS:
        raise errors.InvalidParameterValue(
            f"cannot cast jsonb {JSONB.kind(value)} to type {target}",
            hint="To read a number or a boolean from a JSON string, take it with ->> first.",
        )
    if target is FLOAT8 and 0 < abs(number := float(Decimal(root))) < math.inf:
        return number  # which filters ask of every row
    return convert(NUMERIC, target)(Decimal(root))


for _type in (JSON, JSONB):
    _register_parts(_type)
    _register_rows(_type)
for _target in (BOOL, INT2, INT4, INT8, FLOAT4, FLOAT8, NUMERIC):
    cast(JSONB, _target, CastContext.EXPLICIT)(partial(_to_scalar, _target))
