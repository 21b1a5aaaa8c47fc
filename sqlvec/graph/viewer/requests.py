"""What the page may ask, and the answers.

Ids travel as strings, since JavaScript's numbers have too few bits. The page says which entities it
shows, and is sent only what it lacks: so it always has every edge among them, and no other.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

import sqlvec
from sqlvec.graph import queries
from sqlvec.graph.retrieval import Step, retrieve
from sqlvec.integrations.connections import (
    rows,
)

Json = dict[str, Any]
Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Text = Annotated[str, Meta(max_length=2000)]

_NEIGHBOURS = 40  # for each click
_MATCHES = 30


class Overview(Struct):
    """The best connected entities, and how many there are of each type."""

    limit: Count
    types: list[str] | None = None

    def answer(self, db: sqlvec.Connection) -> Json:
        graph = queries.subgraph(db, types=self.types, limit=self.limit)
        sql = "SELECT type, count(*) FROM graph.entities GROUP BY type ORDER BY 2 DESC, 1"
        return _lacking(graph, set()) | {"types": rows(db, sql)}


class Expand(Struct):
    """An entity and the next few of its neighbours."""

    id: Id
    shown: set[Id]
    types: list[str] | None = None

    def answer(self, db: sqlvec.Connection) -> Json:
        fanout = len(self.shown) + _NEIGHBOURS + 2  # to see whether there are more
        near = queries.traverse(db, self.id, types=self.types, fanout=fanout)
        new = [id for id in near if id not in self.shown and id != self.id]
        additions = _additions(db, [self.id, *new[:_NEIGHBOURS]], self.shown)
        return additions | {"has_more": len(new) > _NEIGHBOURS}


class Find(Struct):
    name: Text

    def answer(self, db: sqlvec.Connection) -> Json:
        return {"matches": [_entity(match) for match in queries.find(db, self.name, _MATCHES)]}


class Read(Struct):
    """The text behind an entity."""

    id: Id
    limit: Count

    def answer(self, db: sqlvec.Connection) -> Json:
        found = queries.passages(db, self.id, self.limit + 1)
        sql = "SELECT DISTINCT name FROM graph.aliases WHERE entity_id = ? ORDER BY 1"
        return {
            "passages": [
                {"title": each.title, "source": each.source, "text": each.text}
                for each in found[: self.limit]
            ],
            "has_more": len(found) > self.limit,
            "aliases": [name for (name,) in rows(db, sql, self.id)],
        }


class Ask(Struct):
    """The hits for a question, with their documents and the entities on their paths."""

    question: Text
    shown: set[Id]

    def answer(self, db: sqlvec.Connection) -> Json:
        found = retrieve(db, self.question)
        sql = """SELECT c.id, e.id FROM graph.chunks c JOIN graph.entities e USING (document_id)
            WHERE c.id = ANY(?::bigint[])"""
        documents = dict(rows(db, sql, [hit.chunk_id for hit in found]))
        hits = [
            {
                "title": hit.title,
                "source": hit.source,
                "text": hit.text,
                "distance": hit.distance,
                "path": [_entity(step) for step in hit.path],
                "id": str(documents[hit.chunk_id]) if hit.chunk_id in documents else None,
            }
            for hit in found
        ]
        wanted = [*documents.values(), *(step.id for hit in found for step in hit.path)]
        return _additions(db, wanted, self.shown) | {"hits": hits}


Request = Overview | Expand | Find | Read | Ask
REQUESTS: dict[str, type[Request]] = {
    "overview": Overview,
    "expand": Expand,
    "find": Find,
    "read": Read,
    "ask": Ask,
}


def _additions(db: sqlvec.Connection, wanted: Iterable[int], shown: set[int]) -> Json:
    ids = sorted(shown.union(wanted))
    if len(ids) == len(shown):
        return {"nodes": [], "edges": []}
    return _lacking(queries.subgraph(db, ids, hops=0, limit=len(ids)), shown)


def _lacking(graph: queries.Subgraph, shown: set[int]) -> Json:
    return {
        "nodes": [
            {"id": str(node.id), "name": node.name, "type": node.type, "degree": node.degree}
            for node in graph.nodes
            if node.id not in shown
        ],
        "edges": [
            (str(edge.source_id), edge.relation, str(edge.target_id))
            for edge in graph.edges
            if edge.source_id not in shown or edge.target_id not in shown
        ],
    }


def _entity(row: queries.Match | Step) -> Json:
    return row._asdict() | {"id": str(row.id)}
