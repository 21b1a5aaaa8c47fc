"""One plan for `id IN (?, ?, ...)`, however long the list is: its parameters become one array.

A short list keeps a plan of its own, since the planner can then use its length and its items.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import compress, repeat
from operator import is_
from typing import Any

from sqlvec import errors
from sqlvec.session.arguments import Arguments
from sqlvec.session.core import SessionCore
from sqlvec.session.parameters import Listed
from sqlvec.session.plan_cache import PlanCache
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Result
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import Bindable
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.integers import INT8, INTEGERS

_SHORTEST = 8
Source = int | tuple[int, ...]  # the parameter that another stands for, or those of its array


def plans_for(statement: Bindable, parameters: int, cache: PlanCache) -> Plans:
    """Return new plans for a statement. If it has long lists, it shares them with its like."""
    if parameters < _SHORTEST:
        return Plans(statement)
    sources: dict[Source, int] = {}
    general = _with_arrays(statement, sources)
    used = [index for each in sources for index in ([each] if isinstance(each, int) else {*each})]
    # One that also stands outside its list would no longer get its type from there.
    if all(isinstance(source, int) for source in sources) or len({*used}) < len(used):
        return Plans(statement)
    if (shared := cache.get(general)) is None:
        cache.put(general, shared := Plans(general), "", shared)
    return _ListPlans(statement, shared, [*sources])


def _with_arrays(node: Any, sources: dict[Source, int]) -> Any:
    """Copy a syntax tree with an array for each long list, numbering its parameters afresh."""
    if isinstance(node, s.Parameter):
        return replace(node, index=sources.setdefault(node.index, len(sources)))
    if isinstance(node, s.InList) and (listed := _listed(node.items)):
        operand, (indexes, cast) = _with_arrays(node.operand, sources), listed
        array: s.Expr = s.Parameter(sources.setdefault(indexes, len(sources)))
        if cast:
            array = s.Cast(array, replace(cast, array=True))
        return s.InArray(operand, array, node.negated, position=node.position)
    if type(node) is tuple:
        return tuple(_with_arrays(item, sources) for item in node)
    if is_dataclass(node) and not isinstance(node, type):
        return replace(
            node, **{f.name: _with_arrays(getattr(node, f.name), sources) for f in fields(node)}
        )
    return node


def _listed(items: Sequence[s.Expr]) -> tuple[tuple[int, ...], s.TypeName | None] | None:
    """Return the indexes of a long list of parameters, and the type that all are cast to."""
    casts = {item.type if isinstance(item, s.Cast) else None for item in items}
    bare = (item.operand if isinstance(item, s.Cast) else item for item in items)
    indexes = tuple(item.index for item in bare if isinstance(item, s.Parameter))
    if len(casts) > 1 or not _SHORTEST <= len(indexes) == len(items):
        return None
    cast = casts.pop()
    return None if cast and (cast.array or cast.modifiers) else (indexes, cast)


class _ListPlans(Plans):
    """It runs the `shared` plans. Its own are for lists of mixed types, and for their errors."""

    __slots__ = ("_shared", "_sources")

    def __init__(self, statement: Bindable, shared: Plans, sources: list[Source]) -> None:
        super().__init__(statement)
        self._shared, self._sources = shared, sources

    def run(self, session: SessionCore, arguments: Arguments) -> Result:
        session.transaction.start_statement()
        try:
            general = self._generalized(arguments)
            self._shared.ready(session, general.types, lock=False)
        except errors.ROW_ERRORS:
            pass
        else:
            return self._shared.run(session, general)
        return super().run(session, arguments)

    def _generalized(self, arguments: Arguments) -> Arguments:
        values, types = [], []
        for source in self._sources:
            if isinstance(source, int):
                values.append(arguments.values[source])
                types.append(arguments.types[source])
            else:
                values.append(items := Listed(map(arguments.values.__getitem__, source)))
                types.append(_array_type([*map(arguments.types.__getitem__, source)], items))
        return Arguments(values, tuple(types), is_whole=arguments.is_whole)


def _array_type(types: list[Type], values: Listed) -> Type:
    """Return the type of an array in which these parameters mean what they did."""
    distinct = {*dict(zip(map(id, types), types, strict=True)).values()}  # as hashing is slow
    if distinct == {UNKNOWN}:
        return UNKNOWN
    untyped = compress(values, map(is_, types, repeat(UNKNOWN)))
    if all(value is None for value in untyped):
        distinct.discard(UNKNOWN)
    if distinct <= {*INTEGERS}:
        return array_of(INT8)
    element = distinct.pop()
    if distinct or element.category == UNKNOWN.category or isinstance(element, ArrayType):
        raise errors.DatatypeMismatch("no array can hold the items of the list")
    return array_of(element)
