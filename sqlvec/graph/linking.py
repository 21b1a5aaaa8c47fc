"""The last stage: from the names in stored chunks to edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import sqlvec
from sqlvec.graph import jobs, names
from sqlvec.graph.aliases import add_spellings, refresh_entities
from sqlvec.graph.caller_transaction import writing
from sqlvec.graph.chunking import Chunk
from sqlvec.graph.options import Options
from sqlvec.graph.publishing import delete_edges, stored_chunks
from sqlvec.graph.resolution import Mention, Resolver
from sqlvec.graph.schema import (
    APPEARS_WITH,
    MENTIONS,
    insert,
)
from sqlvec.integrations.connections import (
    rows,
)
from sqlvec.integrations.progress import progress_bar

_LINKED_AT_ONCE = 2 * jobs.BATCH  # chunks, at least
_EDGE = "source_id relation target_id chunk_id spelling"
_Edge = tuple[int, str, int, int, str | None]


def link_waiting(db: sqlvec.Connection, options: Options) -> None:
    """Link the documents that wait for it.

    It comes last, when all titles are known, so that no document is linked twice.
    """
    if not (sizes := jobs.waiting(db, to_link=True)):
        return
    resolver, total = Resolver(db), sum(size for _, size in sizes)
    with progress_bar(options.progress, "Linking", total, " chunks") as bar:
        # Ids are scattered, so a batch rewrites much of each index. Larger loads take larger ones.
        at_once = min(max(total // 8, _LINKED_AT_ONCE), 8 * _LINKED_AT_ONCE)
        for ids, size in jobs.batches(sizes, at_once):
            options.check_for_stop()
            _link(db, resolver, ids)
            bar.update(size)


def _link(db: sqlvec.Connection, resolver: Resolver, documents: list[int]) -> None:
    """Bring the edges that these documents state up to date, with their entities and aliases."""
    edges: dict[int, dict[_Edge, None]] = {}
    types: dict[int, str] = {}
    for document, id, chunk in stored_chunks(db, documents):
        mentions = resolver.mentions(document, chunk)
        edges[id] = dict.fromkeys(_edges(document, id, chunk, mentions))
        types |= {mention.entity_id: mention.type for mention in mentions}
    with writing(db):
        _replace_edges(db, edges, types)
        sql = "DELETE FROM graph.jobs WHERE document_id = ANY(?::bigint[]) AND stage = 'link'"
        db.execute(sql, (documents,))


def _replace_edges(
    db: sqlvec.Connection, edges: dict[int, dict[_Edge, None]], types: dict[int, str]
) -> None:
    had: defaultdict[int, dict[_Edge, None]] = defaultdict(dict)
    sql = f"SELECT {_EDGE.replace(' ', ', ')} FROM graph.edges WHERE chunk_id = ANY(?::bigint[])"
    for edge in rows(db, sql, list(edges)):
        had[edge[3]][edge] = None
    changed = [id for id in edges if edges[id] != had.get(id, {})]
    left = delete_edges(db, [id for id in changed if id in had])
    new = [edge for id in changed for edge in edges[id]]
    add_spellings(db, types, [(edge[2], edge[4]) for edge in new if edge[4]])
    insert(db, "edges", _EDGE, new)
    refresh_entities(db, left)


def _edges(document: int, id: int, chunk: Chunk, mentions: list[Mention]) -> Iterator[_Edge]:
    by_key = {}
    for mention in mentions:
        for spelling in mention.spellings:
            by_key[names.key(spelling)] = mention.entity_id
            if mention.entity_id != document:
                yield document, MENTIONS, mention.entity_id, id, spelling
    for relation in chunk.found.relations if chunk.found else ():
        source, target = (by_key.get(names.key(end)) for end in (relation.source, relation.target))
        says_nothing = relation.type == APPEARS_WITH and document in (source, target)
        if source and target and source != target and not says_nothing:
            yield source, relation.type, target, id, None
