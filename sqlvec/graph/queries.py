"""Reads the graph: names, walks and subgraphs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

import sqlvec
from sqlvec import errors
from sqlvec.graph import names
from sqlvec.graph.arguments import check_count, listed
from sqlvec.graph.caller_transaction import reading
from sqlvec.graph.schema import (
    MENTIONS,
)
from sqlvec.integrations.connections import (
    column,
    rows,
)

Direction = Literal["out", "in", "both"]
_MOST_HOPS = 100


class Match(NamedTuple):
    id: int
    name: str
    type: str
    alias: str  # the spelling that matched
    score: float  # its trigram similarity


class Node(NamedTuple):
    id: int
    name: str
    type: str
    depth: int  # hops from the nearest start
    degree: int  # its edges in the whole graph
    document_id: int | None  # the document that is about it


class Edge(NamedTuple):
    source_id: int
    relation: str
    target_id: int
    chunk_ids: tuple[int, ...]  # where it is stated


class Subgraph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    is_truncated: bool  # whether `limit` left nodes out


class Passage(NamedTuple):
    chunk_id: int
    title: str
    source: str
    text: str


_FIND = """
SELECT e.id, e.name, e.type, a.name, score FROM (
    SELECT entity_id, name, similarity(key, $1) AS score FROM graph.aliases WHERE {}
    ORDER BY score DESC, entity_id LIMIT $2
) a JOIN graph.entities e ON e.id = a.entity_id
"""
FIND_SIMILAR = _FIND.format("key % $1")
FIND_CONTAINING = _FIND.format("to_tsvector('simple', key) @@ plainto_tsquery('simple', $1)")


def find(
    connection: sqlvec.Connection, name: str, limit: int = 10, types: Iterable[str] | None = None
) -> list[Match]:
    """Find entities with an alias that is spelt like `name`, or else has all its words.

    The best come first.
    """
    limit, wanted = check_count("limit", limit), None if types is None else listed(types)
    if not isinstance(name, str):
        raise errors.DatatypeMismatch(f"a name must be a str, not {type(name).__name__}")
    found: dict[int, Match] = {}
    with reading(connection):
        for sql in (FIND_SIMILAR, FIND_CONTAINING):
            asked = 2 * limit  # aliases, of which an entity may have several
            while len(found) < limit:
                matches = rows(connection, sql, names.key(name), asked)
                for row in sorted(matches, key=lambda row: (-row[4], row)):
                    if row[0] not in found and (wanted is None or row[2] in wanted):
                        found[row[0]] = Match(*row)
                if len(matches) < asked:
                    break
                asked *= 16
    return list(found.values())[:limit]


_STEPS = {
    "out": "SELECT source_id AS here, target_id AS there, relation FROM graph.edges",
    "in": "SELECT target_id AS here, source_id AS there, relation FROM graph.edges",
}
_STEPS["both"] = " UNION ALL ".join(_STEPS.values())


@cache
def walk_sql(direction: str, from_one: bool, by_relation: bool, by_type: bool) -> str:
    """Return the recursive query of a walk.

    $1 is the start or starts, $2 the hops and $3 the fan-out. The relations and types follow. UNION
    keeps each entity once at each depth, so cycles cost no more than other edges.
    """
    tests = ["s.here = w.id"]
    if by_relation:
        tests.append("s.relation = ANY($4::text[])")
    if by_type:
        types = f"${4 + by_relation}::text[]"
        tests.append(f"s.there IN (SELECT id FROM graph.entities WHERE type = ANY({types}))")
    return f"""
    WITH RECURSIVE walk (id, depth) AS (
        SELECT id, 0 FROM graph.entities WHERE id = {"$1" if from_one else "ANY($1::bigint[])"}
        UNION
        SELECT onward.there, w.depth + 1 FROM walk w, LATERAL (
            SELECT DISTINCT s.there FROM ({_STEPS[direction]}) s
            WHERE {" AND ".join(tests)} ORDER BY s.there LIMIT $3
        ) onward WHERE w.depth < $2
    )
    SELECT id, depth FROM walk
    """


def traverse(
    connection: sqlvec.Connection,
    start: int | Iterable[int],
    hops: int = 1,
    *,
    direction: Direction = "both",
    relations: Iterable[str] | None = None,
    types: Iterable[str] | None = None,
    fanout: int = 100,
) -> dict[int, int]:
    """Return the ids within `hops` of the start, each with its fewest hops, nearest first.

    No entity leads on to more than `fanout` others.
    """
    if not isinstance(direction, str) or direction not in _STEPS:
        raise errors.InvalidParameterValue(f"direction is out, in or both, not {direction!r}")
    if check_count("hops", hops) > _MOST_HOPS:
        raise errors.ProgramLimitExceeded(f"a walk takes at most {_MOST_HOPS} hops")
    from_one = type(start) is int
    starts = start if from_one else listed(start)
    sql = walk_sql(direction, from_one, relations is not None, types is not None)
    filters = [listed(each) for each in (relations, types) if each is not None]
    with reading(connection):
        found = rows(connection, sql, starts, hops, check_count("fanout", fanout), *filters)
    depths = dict(found)
    depths.update(reversed(found))  # the rows come a depth at a time, and the first counts
    return depths


_BEST_CONNECTED = """
SELECT e.id FROM graph.entities e LEFT JOIN (
    SELECT id, count(*) AS degree
    FROM (SELECT source_id AS id FROM graph.edges UNION ALL SELECT target_id FROM graph.edges) ends
    GROUP BY id
) d USING (id)
WHERE $2::text[] IS NULL OR e.type = ANY($2)
ORDER BY degree DESC NULLS LAST, e.id LIMIT $1
"""
_DEGREES = "SELECT {0}, count(*) FROM graph.edges WHERE {0} = ANY($1::bigint[]) GROUP BY {0}"
_EDGES_AMONG = """
SELECT source_id, relation, target_id, chunk_id FROM graph.edges
WHERE source_id = ANY($1::bigint[]) AND target_id = ANY($1)
  AND ($2::text[] IS NULL OR relation = ANY($2))
ORDER BY 1, 2, 3, 4
"""


def subgraph(
    connection: sqlvec.Connection,
    start: int | Iterable[int] | None = None,
    hops: int = 1,
    *,
    direction: Direction = "both",
    relations: Iterable[str] | None = None,
    types: Iterable[str] | None = None,
    fanout: int = 100,
    limit: int = 2000,
) -> Subgraph:
    """Return the first `limit` entities that `traverse` reaches, and all the edges among them.

    With no start, they are the best connected. Both ends of each edge are among the nodes.
    """
    db, limit = connection, check_count("limit", limit)
    relations, types = (None if each is None else listed(each) for each in (relations, types))
    with reading(db):
        if start is None:
            depths = dict.fromkeys(column(db, _BEST_CONNECTED, limit + 1, types), 0)
        else:
            depths = traverse(
                db,
                start,
                hops,
                direction=direction,
                relations=relations,
                types=types,
                fanout=fanout,
            )
        ids, degrees = list(depths)[:limit], Counter[int]()
        for end in ("source_id", "target_id"):
            degrees.update(dict(rows(db, _DEGREES.format(end), ids)))
        sql = "SELECT id, name, type, document_id FROM graph.entities WHERE id = ANY(?::bigint[])"
        nodes = {
            id: Node(id, name, type, depths[id], degrees[id], document)
            for id, name, type, document in rows(db, sql, ids)
        }
        stated: dict[tuple[int, str, int], list[int]] = {}
        for source, relation, target, chunk in rows(db, _EDGES_AMONG, list(nodes), relations):
            chunks = stated.setdefault((source, relation, target), [])
            if chunk is not None and chunk not in chunks[-1:]:
                chunks.append(chunk)
    edges = [Edge(*ends, tuple(chunks)) for ends, chunks in stated.items()]
    return Subgraph([nodes[id] for id in ids if id in nodes], edges, len(depths) > limit)


_PASSAGES = """
SELECT c.id, d.title, d.source, c.text
FROM graph.chunks c JOIN graph.documents d ON d.id = c.document_id
WHERE {} ORDER BY d.source, c.position LIMIT $2
"""
_OWN = "c.document_id = (SELECT document_id FROM graph.entities WHERE id = $1)"
_MENTIONING = (
    f"c.id IN (SELECT chunk_id FROM graph.edges WHERE target_id = $1 AND relation = '{MENTIONS}')"
)


def passages(connection: sqlvec.Connection, entity_id: int, limit: int = 20) -> list[Passage]:
    """Return the chunks of the entity's own document, and then those that mention it."""
    limit = check_count("limit", limit)
    found: list[Passage] = []
    with reading(connection):
        for test in (_OWN, _MENTIONING):
            more = rows(connection, _PASSAGES.format(test), entity_id, limit - len(found))
            found += map(Passage._make, more)
    return found
