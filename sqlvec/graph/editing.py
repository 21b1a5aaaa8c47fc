"""Entities and edges of the user's own, which ingestion leaves alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import sqlvec
from sqlvec import errors
from sqlvec.graph import names
from sqlvec.graph.arguments import listed
from sqlvec.graph.caller_transaction import writing
from sqlvec.graph.extraction import Entity, checked_entity
from sqlvec.graph.schema import (
    identifier,
    insert,
)
from sqlvec.integrations.connections import (
    column,
    rows,
)


def entity_id(entity: Entity) -> int:
    """Return an entity's id.

    Spellings of one name share an id, unless their types or qualifiers differ.
    """
    name, qualifier = names.unqualified(entity.full_name)
    key = names.key(name) or name
    return identifier("entity", entity.type, key, names.key(qualifier))


def add_entities(connection: sqlvec.Connection, entities: Iterable[Entity]) -> list[int]:
    """Give the id of each, adding those that are new, and their aliases."""
    db, given = connection, list(map(checked_entity, listed(entities)))
    ids = list(map(entity_id, given))
    spellings = dict.fromkeys(
        (id, name) for id, entity in zip(ids, given, strict=True) for name in entity.spellings
    )
    with writing(db):
        sql = (
            "UPDATE graph.entities SET is_derived = false WHERE id = ANY(?::bigint[]) RETURNING id"
        )
        known, new = set(column(db, sql, ids)), {}
        for id, entity in zip(ids, given, strict=True):
            if id not in known and id not in new:
                new[id] = id, entity.full_name, entity.type
        insert(db, "entities", "id name type", list(new.values()))
        sql = "SELECT entity_id, name FROM graph.aliases WHERE entity_id = ANY(?::bigint[])"
        had = spellings.keys() & rows(db, sql, list(known))
        sql = "UPDATE graph.aliases SET is_derived = false WHERE entity_id = ? AND name = ?"
        db.executemany(sql, had)
        aliases = [(id, name, names.key(name)) for id, name in spellings if (id, name) not in had]
        insert(db, "aliases", "entity_id name key", aliases)
    return ids


def add_edges(connection: sqlvec.Connection, edges: Iterable[tuple[int, str, int]]) -> None:
    """Add each (source id, relation, target id) that is new."""
    db, given = connection, [tuple(listed(edge)) for edge in listed(edges)]
    if any(len(edge) != 3 or not all(isinstance(x, Hashable) for x in edge) for edge in given):
        raise errors.InvalidParameterValue("an edge is a source's id, a relation and a target's id")
    with writing(db):
        sql = """SELECT source_id, relation, target_id FROM graph.edges
            WHERE source_id = ANY(?::bigint[]) AND chunk_id IS NULL"""
        known = set(rows(db, sql, [edge[0] for edge in given]))
        insert(
            db,
            "edges",
            "source_id relation target_id",
            [e for e in dict.fromkeys(given) if e not in known],
        )
