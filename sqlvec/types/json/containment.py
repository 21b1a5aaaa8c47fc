"""Whether one jsonb document contains another, or a key."""

from collections.abc import Iterator

from sqlvec.types.arrays import flatten
from sqlvec.types.base import Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.json.accessors import TEXTS
from sqlvec.types.json.documents import JSONB, Jsonb
from sqlvec.types.json.tree import CONTAINERS, Tree
from sqlvec.types.registry import function
from sqlvec.types.text import TEXT

_MOST_SEARCHES = 16  # through one array; for more, it is made a set


def _scalars(elements: list[Tree]) -> set[tuple[bool, Tree]]:
    return {(type(x) is bool, x) for x in elements if type(x) not in CONTAINERS}


def _covers(whole: Tree, part: Tree) -> bool:
    kind = type(part)
    if kind not in CONTAINERS:
        # Python takes true for 1.
        return bool(whole == part) and (kind is bool) == (type(whole) is bool)
    if type(whole) is dict and kind is dict:
        for key, wanted in part.items():
            if type(wanted) is str:
                if whole.get(key) != wanted:
                    return False
            elif key not in whole or not _covers(whole[key], wanted):
                return False
        return True
    if type(whole) is not list or kind is not list:
        return False
    if len(part) > _MOST_SEARCHES:
        if not _scalars(part) <= _scalars(whole):
            return False
        whole, part = ([x for x in side if type(x) in CONTAINERS] for side in (whole, part))
    for wanted in part:
        if type(wanted) is str:
            if wanted not in whole:
                return False
            continue
        for element in whole:
            if _covers(element, wanted):
                break
        else:
            return False
    return True


@function("@> jsonb_contains", [JSONB, JSONB], BOOL)
def _contains(whole: Jsonb, part: Jsonb) -> bool:
    # Only at the top level does an array contain a bare scalar.
    if type(whole.root) is list and type(part.root) not in CONTAINERS:
        return _covers(whole.root, [part.root])
    return _covers(whole.root, part.root)


@function("<@ jsonb_contained", [JSONB, JSONB], BOOL)
def _is_contained(part: Jsonb, whole: Jsonb) -> bool:
    return _contains(whole, part)


@function("? jsonb_exists", [JSONB, TEXT], BOOL)
def _has(value: Jsonb, key: str) -> bool:
    root = value.root
    return key in root if type(root) in CONTAINERS else bool(root == key)


def _has_each(value: Jsonb, keys: list[Value]) -> Iterator[bool]:
    wanted = [key for key in flatten(keys) if key is not None]
    if type(value.root) is list and len(wanted) > _MOST_SEARCHES:
        return map({x for x in value.root if type(x) is str}.__contains__, wanted)
    return (_has(value, key) for key in wanted)


@function("?| jsonb_exists_any", [JSONB, TEXTS], BOOL)
def _has_any(value: Jsonb, keys: list[Value]) -> bool:
    return any(_has_each(value, keys))


@function("?& jsonb_exists_all", [JSONB, TEXTS], BOOL)
def _has_all(value: Jsonb, keys: list[Value]) -> bool:
    return all(_has_each(value, keys))
