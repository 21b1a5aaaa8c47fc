"""The names and aliases of entities that come from documents, which follow their mentions."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import sqlvec
from sqlvec.graph import names
from sqlvec.graph.editing import entity_id
from sqlvec.graph.extraction import Entity
from sqlvec.graph.schema import (
    insert,
)
from sqlvec.integrations.connections import (
    column,
    rows,
)

_SPELLINGS = """
SELECT target_id, spelling FROM graph.edges
WHERE target_id = ANY($1::bigint[]) AND spelling IS NOT NULL
UNION SELECT document_id, name FROM graph.definitions
WHERE document_id = ANY($1) AND meaning IS NULL
"""
_DELETE_UNUSED = """
DELETE FROM graph.entities WHERE id = ANY($1::bigint[]) AND is_derived AND document_id IS NULL
AND id NOT IN (SELECT source_id FROM graph.edges WHERE source_id = ANY($1))
AND id NOT IN (SELECT target_id FROM graph.edges WHERE target_id = ANY($1))
"""


def add_spellings(
    db: sqlvec.Connection, types: dict[int, str], pairs: list[tuple[int, str]]
) -> None:
    """Add aliases, and the entities that they name if those are new.

    Unlike `refresh_entities`, this reads no edges, so hubs do not make it slower.
    """
    spellings = _grouped(pairs)
    sql = "SELECT id FROM graph.entities WHERE id = ANY(?::bigint[])"
    known = set(column(db, sql, list(spellings)))
    new = [
        (id, _best_name(id, types[id], some), types[id], True)
        for id, some in spellings.items()
        if id not in known
    ]
    insert(db, "entities", "id name type is_derived", new)
    had = _aliases(db, list(known))
    added = {id: some - had.get(id, set()) for id, some in spellings.items()}
    _add_aliases(db, added)
    _rename(db, {id: had.get(id, set()) | added[id] for id in known if added[id]})


def refresh_entities(db: sqlvec.Connection, entities: set[int]) -> None:
    """Leave these entities the aliases that documents still give them, and drop unused ones."""
    if not (ids := list(entities)):
        return
    wanted, had = _grouped(rows(db, _SPELLINGS, ids)), _aliases(db, ids)
    if unnamed := list(entities - wanted.keys()):
        db.execute(_DELETE_UNUSED, (unnamed,))
    stale = [(id, name) for id, some in wanted.items() for name in had.get(id, set()) - some]
    db.executemany(
        "DELETE FROM graph.aliases WHERE entity_id = ? AND name = ? AND is_derived", stale
    )
    _add_aliases(db, {id: some - had.get(id, set()) for id, some in wanted.items()})
    _rename(db, wanted)


def _best_name(id: int, type: str, spellings: Collection[str]) -> str:
    """Choose an entity's name from its spellings.

    It is the name proper rather than an alias: in mixed case, with its accents, and short.
    """

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        is_alias = entity_id(Entity(name, type)) != id
        return is_alias, name.isupper() or name.islower(), name.isascii(), len(name), name

    return min(spellings, key=rank) if len(spellings) > 1 else next(iter(spellings))


def _grouped(pairs: Iterable[tuple[int, str]]) -> dict[int, set[str]]:
    groups: dict[int, set[str]] = {}
    for id, name in pairs:
        groups.setdefault(id, set()).add(name)
    return groups


def _aliases(db: sqlvec.Connection, ids: list[int]) -> dict[int, set[str]]:
    sql = "SELECT entity_id, name FROM graph.aliases WHERE entity_id = ANY(?::bigint[])"
    return _grouped(rows(db, sql, ids))


def _add_aliases(db: sqlvec.Connection, spellings: dict[int, set[str]]) -> None:
    new = [(id, n, names.key(n), True) for id, some in spellings.items() for n in sorted(some)]
    insert(db, "aliases", "entity_id name key is_derived", new)


def _rename(db: sqlvec.Connection, spellings: dict[int, set[str]]) -> None:
    sql = """SELECT id, name, type FROM graph.entities
        WHERE id = ANY(?::bigint[]) AND is_derived AND document_id IS NULL"""
    renamed = [
        (best, id)
        for id, name, type in rows(db, sql, list(spellings))
        if (best := _best_name(id, type, spellings[id])) != name
    ]
    db.executemany("UPDATE graph.entities SET name = ? WHERE id = ?", renamed)
