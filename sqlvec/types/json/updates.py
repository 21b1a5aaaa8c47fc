"""Changed copies of documents. A copy shares every part that it leaves alone."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from sqlvec import errors
from sqlvec.types.arrays import flatten, is_nested
from sqlvec.types.base import Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4
from sqlvec.types.json.accessors import TEXTS
from sqlvec.types.json.documents import JSON, JSONB, DocumentType, Jsonb
from sqlvec.types.json.tree import (
    CONTAINERS,
    MAX_DEPTH,
    Tree,
    as_index,
    check_depth,
    dump,
    ordered,
    quote,
)
from sqlvec.types.registry import function
from sqlvec.types.text import TEXT

# "set" adds a missing last step, and "assign" every missing step.
Edit = Literal["replace", "set", "assign", "insert before", "insert after", "delete"]
Path = Sequence[str | None]

_MAX_PADDING = 1 << 25  # nulls that an assignment past the end of an array may add


def _edit(node: Tree, path: Path, level: int, edit: Edit, new: Tree) -> Tree:
    step = path[level]
    if step is None:
        raise errors.NullValueNotAllowed(f"path element at position {level + 1} is null")
    if type(node) is dict:
        return _edit_object(node, step, path, level, edit, new)
    if type(node) is list:
        index = as_index(step)
        if index is None:
            raise errors.InvalidTextRepresentation(
                f'path element at position {level + 1} is not an integer: "{step}"'
            )
        return _edit_array(node, index + len(node) * (index < 0), path, level, edit, new)
    if edit == "assign":
        raise errors.InvalidParameterValue(
            "cannot replace existing key", detail="The path leads through a scalar."
        )
    return node


def _edit_object(node: Tree, key: str, path: Path, level: int, edit: Edit, new: Tree) -> Tree:
    last = level == len(path) - 1
    if key not in node:
        if edit == "assign" or (last and edit not in ("replace", "delete")):
            return ordered({**node, key: _grow(path, level + 1, new)})
        return node
    if not last:
        return {**node, key: _edit(node[key], path, level + 1, edit, new)}
    if edit == "delete":
        return {other: value for other, value in node.items() if other != key}
    if edit.startswith("insert"):
        raise errors.InvalidParameterValue(
            "cannot replace existing key", hint="Use jsonb_set to replace a key's value."
        )
    return {**node, key: new}


def _edit_array(node: Tree, index: int, path: Path, level: int, edit: Edit, new: Tree) -> Tree:
    last = level == len(path) - 1
    if not 0 <= index < len(node):
        if edit == "assign":
            if not 0 <= index < len(node) + _MAX_PADDING:
                raise errors.InvalidParameterValue(
                    f"path element at position {level + 1} is out of range: {path[level]}"
                )
            return [*node, *[None] * (index - len(node)), _grow(path, level + 1, new)]
        if last and edit not in ("replace", "delete"):
            return [new, *node] if index < 0 else [*node, new]
        return node
    old = node[index]
    if last:
        placed = {"delete": [], "insert before": [new, old], "insert after": [old, new]}
        return [*node[:index], *placed.get(edit, [new]), *node[index + 1 :]]
    return [*node[:index], _edit(old, path, level + 1, edit, new), *node[index + 1 :]]


def _grow(path: Path, level: int, new: Tree) -> Tree:
    """Return `new`, inside the containers that the rest of the path asks for."""
    if level == len(path):
        return new
    return _edit({} if as_index(path[level] or "") is None else [], path, level, "assign", new)


def _edited(value: Jsonb, path: list[Value], edit: Edit, new: Tree = None) -> Jsonb:
    if is_nested(path):
        raise errors.ArraySubscriptError("wrong number of array subscripts")
    _require_container(value, "delete path in" if edit == "delete" else "set path in")
    if not path or (not value.root and edit in ("replace", "delete")):
        return value
    check_depth(new, MAX_DEPTH - len(path))
    return Jsonb(_edit(value.root, path, 0, edit, new))


def _require_container(value: Jsonb, action: str) -> None:
    if type(value.root) not in CONTAINERS:
        raise errors.InvalidParameterValue(f"cannot {action} scalar")


_SET = ("jsonb_in", "path", "replacement", "create_if_missing")


@function("jsonb_set", [JSONB, TEXTS, JSONB, BOOL], JSONB, names=_SET, defaults=(True,))
def _set(value: Jsonb, path: list[Value], new: Jsonb, create: bool) -> Jsonb:
    return _edited(value, path, "set" if create else "replace", new.root)


@function(
    "jsonb_set_lax",
    [JSONB, TEXTS, JSONB, BOOL, TEXT],
    JSONB,
    names=(*_SET, "null_value_treatment"),
    defaults=(True, "use_json_null"),
    strict=False,
)
def _set_lax(value: Value, path: Value, new: Value, create: Value, on_null: Value) -> Value:
    if value is None or path is None or create is None:
        return None
    if on_null == "use_json_null" or (new is not None and on_null is not None):
        return _set(value, path, new or Jsonb(None), create)
    if on_null == "delete_key":
        return _edited(value, path, "delete")
    if on_null == "return_target":
        return value
    if on_null == "raise_exception":
        raise errors.NullValueNotAllowed("JSON value must not be null")
    raise errors.InvalidParameterValue(
        'null_value_treatment must be "delete_key", "return_target", "use_json_null", '
        'or "raise_exception"'
    )


@function(
    "jsonb_insert",
    [JSONB, TEXTS, JSONB, BOOL],
    JSONB,
    names=(*_SET[:3], "insert_after"),
    defaults=(False,),
)
def _insert(value: Jsonb, path: list[Value], new: Jsonb, after: bool) -> Jsonb:
    return _edited(value, path, "insert after" if after else "insert before", new.root)


@function("$assign_jsonb", [JSONB, TEXTS, JSONB], JSONB, strict=False)
def _assign(value: Jsonb | None, path: Path, new: Jsonb | None) -> Jsonb:
    """Return the value after `SET value[step]... = new`."""
    if None in path:
        raise errors.NullValueNotAllowed("jsonb subscript in assignment must not be null")
    leaf = None if new is None else new.root
    check_depth([leaf], MAX_DEPTH + 1 - len(path))
    if value is None:
        return Jsonb(_grow(path, 0, leaf))
    return Jsonb(_edit(value.root, path, 0, "assign", leaf))


@function("#- jsonb_delete_path", [JSONB, TEXTS], JSONB)
def _delete_path(value: Jsonb, path: list[Value]) -> Jsonb:
    return _edited(value, path, "delete")


@function("- jsonb_delete", [JSONB, TEXT], JSONB)
def _delete_keys(value: Jsonb, *keys: str | None) -> Jsonb:
    _require_container(value, "delete from")
    gone = set(keys)
    if type(value.root) is dict:
        return Jsonb({key: part for key, part in value.root.items() if key not in gone})
    return Jsonb([part for part in value.root if type(part) is not str or part not in gone])


function("- jsonb_delete", [JSONB, TEXTS], JSONB)(
    lambda value, keys: _delete_keys(value, *flatten(keys))
)


@function("- jsonb_delete", [JSONB, INT4], JSONB)
def _delete_element(value: Jsonb, index: int) -> Jsonb:
    if type(value.root) is dict:
        raise errors.InvalidParameterValue("cannot delete from object using integer index")
    return _edited(value, [str(index)], "delete")


@function("|| jsonb_concat", [JSONB, JSONB], JSONB)
def _concatenate(left: Jsonb, right: Jsonb) -> Jsonb:
    if type(left.root) is dict and type(right.root) is dict:
        return Jsonb(ordered(left.root | right.root))
    return Jsonb(_as_array(left.root) + _as_array(right.root))


def _as_array(node: Tree) -> list[Tree]:
    if type(node) is list:
        return node
    check_depth([node])
    return [node]


def _without_nulls(type: DocumentType, value: Value, in_arrays: bool) -> str:
    kind = type.kind(value)
    if kind == "object":
        members = [
            f"{quote(key)}:{_without_nulls(type, part, in_arrays)}"
            for key, part in type.members(value)
            if type.kind(part) != "null"
        ]
        return "{" + ",".join(members) + "}"
    if kind == "array":
        elements = [
            _without_nulls(type, part, in_arrays)
            for part in type.elements(value)
            if not in_arrays or type.kind(part) != "null"
        ]
        return "[" + ",".join(elements) + "]"
    return quote(type.text(value) or "") if kind == "string" else type.format(value).strip()


def _strip_nulls(type: DocumentType, value: Value, in_arrays: bool) -> Value:
    return type.trust(_without_nulls(type, value, in_arrays))


for _type in (JSON, JSONB):
    function(
        f"{_type.name}_strip_nulls",
        [_type, BOOL],
        _type,
        names=("target", "strip_in_arrays"),
        defaults=(False,),
    )(partial(_strip_nulls, _type))


def _indented(node: Tree, margin: str) -> str:
    inner = margin + "    "
    if type(node) is dict:
        lines = [f"{inner}{quote(key)}: {_indented(part, inner)}" for key, part in node.items()]
        return "{" + ",".join(lines) + margin + "}"
    if type(node) is list:
        return "[" + ",".join([inner + _indented(part, inner) for part in node]) + margin + "]"
    return dump(node)


function("jsonb_pretty", [JSONB], TEXT)(lambda value: _indented(value.root, "\n"))
