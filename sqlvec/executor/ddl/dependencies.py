"""Every kind of DROP goes through `drop`, which follows what depends on what."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

from sqlvec import errors
from sqlvec.catalog.dependencies import Edge, Edges, Part, grouping_edges
from sqlvec.catalog.names import Names, signature
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.lookup import kind_of
from sqlvec.schema import (
    Definition,
    FunctionDef,
    Reference,
    TableDef,
    ViewDef,
)


def drop(edit: Edit, targets: Iterable[Part], cascade: bool) -> None:
    """Remove `targets` with what belongs to them, and under CASCADE all that needs them."""
    names, asked = edit.names, list(targets)
    if not asked:
        return
    graph: defaultdict[Reference | None, list[Edge]] = defaultdict(list)
    # A view that groups by a key also names its columns, so it goes with those or with the table.
    drops_key = any(_is_primary_key(names, part) for part in asked)
    for edge in chain(Edges(names).all(), grouping_edges(names) if drops_key else ()):
        graph[edge.needs].append(edge)
    doomed = _reach(graph, asked)
    edges = (edge for part in doomed for edge in graph.get(part.reference, ()))
    belonging = {*asked, *(edge.dependent for edge in edges if edge.automatic)}
    others = [part for part in doomed if part not in belonging]
    if others and not cascade:
        lines = (
            f"{describe(names, part)} depends on {describe(names, doomed[part])}" for part in others
        )
        what = describe(names, asked[0]) if len(asked) == 1 else "the desired objects"
        raise errors.DependentObjectsStillExist(
            f"cannot drop {what} because other objects depend on {'them' if asked[1:] else 'it'}",
            detail="\n".join(lines),
            hint="Use DROP ... CASCADE to drop the dependent objects too.",
        )
    if others:
        what = f"{len(others)} other objects" if others[1:] else describe(names, others[0])
        edit.notice(f"drop cascades to {what}")
    _remove(edit, set(doomed))


def _is_primary_key(names: Names, part: Part) -> bool:
    key = names.table(part.owner).primary_key if part.kind == "index" else None
    return key is not None and key.oid == part.id


def describe(names: Names, part: Part) -> str:
    """Describe a part as PostgreSQL's messages do."""
    owner = names.by_oid(part.owner)
    assert isinstance(owner, Definition)
    whole = f"{kind_of(owner)} {owner.name}"
    if isinstance(owner, FunctionDef):
        return f"{whole}({', '.join(map(repr, signature(owner)))})"
    if part.kind == "trigger" and isinstance(owner, TableDef | ViewDef):
        return f"trigger {next(t.name for t in owner.triggers if t.oid == part.id)} on {whole}"
    if part.kind == "object" or not isinstance(owner, TableDef):
        return whole
    if part.kind in ("column", "default"):
        column = f"column {owner.column(part.id).name} of {whole}"
        return column if part.kind == "column" else f"default value for {column}"
    name = next(p.name for p in (*owner.indexes, *owner.constraints) if p.oid == part.id)
    is_constraint = any(constraint.oid == part.id for constraint in owner.constraints)
    return f"constraint {name} on {whole}" if is_constraint else f"index {name}"


def _reach(graph: Mapping[Reference | None, list[Edge]], start: list[Part]) -> dict[Part, Part]:
    """Map everything that needs `start`, directly or not, to the part that led to it."""
    reached = {part: part for part in start}
    pending = list(start)
    while pending:
        part = pending.pop()
        for edge in graph.get(part.reference, ()):
            if edge.dependent not in reached:
                reached[edge.dependent] = part
                pending.append(edge.dependent)
    return reached


def _remove(edit: Edit, doomed: set[Part]) -> None:
    names = edit.names
    gone = {part.owner for part in doomed if part.kind == "object"}
    for part in (part for part in doomed if part.kind == "trigger" and part.owner not in gone):
        owner = edit.names.by_oid(part.owner)
        assert isinstance(owner, TableDef | ViewDef)
        edit.put(replace(owner, triggers=tuple(t for t in owner.triggers if t.oid != part.id)))
    owners = {part.owner for part in doomed if part.kind != "trigger"} - gone
    trimmed = [_without(edit.names.table(oid), doomed) for oid in owners]
    edit.await_kernels(*trimmed)
    edit.put(*trimmed, removing=list(gone))
    for table in trimmed:
        edit.conform(table)
    for found in map(names.by_oid, gone):
        if isinstance(found, TableDef):
            edit.drop_rows(found)


def _without(table: TableDef, doomed: set[Part]) -> TableDef:
    def ids(kind: str) -> set[int]:
        return {part.id for part in doomed if (part.kind, part.owner) == (kind, table.oid)}

    indexes, constraints = ids("index"), ids("constraint")
    columns, defaults = ids("column"), ids("default")
    table = table.without_indexes(indexes)
    return replace(
        table,
        columns=tuple(
            replace(c, default=None, identity=None, uses=()) if c.id in defaults else c
            for c in table.columns
            if c.id not in columns
        ),
        checks=tuple(check for check in table.checks if check.oid not in constraints),
        foreign_keys=tuple(key for key in table.foreign_keys if key.oid not in constraints),
    )
