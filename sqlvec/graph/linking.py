"""Writing documents into the graph's tables, and taking them out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count

import msgspec

import sqlvec
from sqlvec.graph import names
from sqlvec.graph.drafts import Chunk, Draft
from sqlvec.graph.editing import entity_id
from sqlvec.graph.extraction import Entity, Extraction
from sqlvec.graph.jobs import Job, ask_to_link, encode, forget
from sqlvec.graph.resolution import Mention, Resolver
from sqlvec.graph.schema import APPEARS_WITH, MENTIONS, column, identifier, insert, rows, writing

_EDGE = "source_id relation target_id chunk_id spelling"
_Edge = tuple[int, str, int, int, str | None]
_Extracted = tuple[Extraction, dict[str, tuple[str, str]]]
_decode = msgspec.json.Decoder(_Extracted).decode


def stored_chunks(db: sqlvec.Connection, documents: list[int]) -> Iterator[tuple[int, int, Chunk]]:
    """Each with its document's id and its own."""
    sql = """SELECT document_id, id, heading, section, text, extracted::text FROM graph.chunks
        WHERE document_id = ANY(?::bigint[])"""
    for document, id, heading, section, text, extracted in rows(db, sql, documents):
        yield document, id, Chunk(heading, section, text, *_decode(extracted))


def _words(draft: Draft) -> list[str]:
    """By these, a later title finds the documents that may mention it."""
    entities = (e.full_name for c in draft.chunks if c.found for e in c.found.entities)
    text = " | ".join(chain((chunk.passage for chunk in draft.chunks), entities))
    return sorted(word for word in names.content_words(text) if len(word) <= names.LONGEST_NAME)


def publish(db: sqlvec.Connection, jobs: list[Job]) -> None:
    """In a transaction: put these versions in the place of earlier ones, to be linked later."""
    ids = [job.document_id for job in jobs]
    known = set(column(db, "SELECT id FROM graph.documents WHERE id = ANY(?::bigint[])", ids))
    keys = _undefine(db, list(known))
    documents, definitions = [], []
    for job in jobs:
        id, draft = job.document_id, job.draft
        row = id, job.source, job.file, draft.title, draft.digest(), draft.extractor, _words(draft)
        documents.append(row)
        for each in draft.definitions:
            meaning_key = each.meaning and names.key(names.unqualified(each.meaning)[0])
            definitions.append(
                (id, each.name, names.key(each.name), each.meaning, meaning_key, each.type)
            )
    db.executemany(
        """UPDATE graph.documents SET source = $2, file = $3, title = $4, digest = $5,
        extractor = $6, words = $7 WHERE id = $1""",
        [row for row in documents if row[0] in known],
    )
    new = [row for row in documents if row[0] not in known]
    insert(db, "documents", "id source file title digest extractor words", new)
    insert(db, "definitions", "document_id name key meaning meaning_key type", definitions)
    db.executemany(
        """INSERT INTO graph.entities (id, name, type, document_id, is_derived)
        VALUES (?, ?, ?, ?, true) ON CONFLICT (id) DO UPDATE
        SET name = excluded.name, type = excluded.type, document_id = excluded.document_id""",
        [(job.document_id, job.draft.title, job.draft.type, job.document_id) for job in jobs],
    )
    _tidy(db, {*ids, *_replace_chunks(db, jobs, list(known))})
    forget(db, ids)
    ask_to_link(db, ids)
    _relink_mentions_of(db, keys | {row[2] for row in definitions})


def _replace_chunks(db: sqlvec.Connection, jobs: list[Job], known: list[int]) -> set[int]:
    """A chunk whose text is unchanged keeps its row and vector. Gives the entities left behind."""
    chunks = {}
    for job in jobs:
        repeats: defaultdict[str, Iterator[int]] = defaultdict(count)
        for position, chunk in enumerate(job.draft.chunks):
            text = chunk.embedded_text
            id = identifier("chunk", job.document_id, chunk.section, text, next(repeats[text]))
            extracted = encode((chunk.found, chunk.meanings))
            content = chunk.heading, chunk.section, chunk.text
            chunks[id] = id, job.document_id, position, *content, extracted
    old = set(column(db, "SELECT id FROM graph.chunks WHERE document_id = ANY(?::bigint[])", known))
    left = _delete_chunks(db, list(old - chunks.keys()))
    db.executemany(
        "UPDATE graph.chunks SET position = ?, extracted = ? WHERE id = ?",
        [(row[2], row[-1], id) for id, row in chunks.items() if id in old],
    )
    new = [row for id, row in chunks.items() if id not in old]
    insert(db, "chunks", "id document_id position heading section text extracted", new)
    return left


def _delete_chunks(db: sqlvec.Connection, ids: list[int]) -> set[int]:
    if not ids:
        return set()
    left = _delete_edges(db, ids)
    db.execute("DELETE FROM graph.chunks WHERE id = ANY(?::bigint[])", (ids,))
    return left


def _delete_edges(db: sqlvec.Connection, chunks: list[int]) -> set[int]:
    sql = "DELETE FROM graph.edges WHERE chunk_id = ANY(?::bigint[]) RETURNING source_id, target_id"
    return set(chain.from_iterable(rows(db, sql, chunks))) if chunks else set()


def _undefine(db: sqlvec.Connection, documents: list[int]) -> set[str]:
    sql = "DELETE FROM graph.definitions WHERE document_id = ANY(?::bigint[]) RETURNING key"
    return set(column(db, sql, documents)) if documents else set()


def withdraw(db: sqlvec.Connection, ids: list[int]) -> None:
    """In a transaction: remove these documents and their jobs. Others are relinked later."""
    keys = _undefine(db, ids)
    chunks = column(db, "SELECT id FROM graph.chunks WHERE document_id = ANY(?::bigint[])", ids)
    left = _delete_chunks(db, chunks)
    db.execute("DELETE FROM graph.documents WHERE id = ANY(?::bigint[])", (ids,))
    db.execute("DELETE FROM graph.jobs WHERE document_id = ANY(?::bigint[])", (ids,))
    _tidy(db, {*ids, *left})
    _relink_mentions_of(db, keys)


def _relink_mentions_of(db: sqlvec.Connection, keys: set[str]) -> None:
    """What these names stand for may have changed."""
    sql = """SELECT (SELECT count(*) FROM graph.documents)
        > (SELECT count(*) FROM graph.jobs WHERE stage = 'link')"""
    if not column(db, sql)[0]:
        return
    sql = "SELECT key FROM graph.definitions WHERE meaning_key = ANY(?::text[])"
    keys = keys.union(column(db, sql, list(keys)))
    sql = "SELECT id FROM graph.documents WHERE words @> ?::text[]"
    found = (column(db, sql, list(names.content_words(key))) for key in keys)
    ask_to_link(db, list(set(chain.from_iterable(found))))


def link(db: sqlvec.Connection, resolver: Resolver, documents: list[int]) -> None:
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
    left = _delete_edges(db, [id for id in changed if id in had])
    new = [edge for id in changed for edge in edges[id]]
    _add_spellings(db, types, [(edge[2], edge[4]) for edge in new if edge[4]])
    insert(db, "edges", _EDGE, new)
    _tidy(db, left)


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


def _best_name(id: int, type: str, spellings: Collection[str]) -> str:
    """Of the name proper rather than an alias: in mixed case, with its accents, and short."""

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


def _add_spellings(
    db: sqlvec.Connection, types: dict[int, str], pairs: list[tuple[int, str]]
) -> None:
    """Unlike `_tidy`, this reads no edges, so hubs do not make it slower."""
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


def _tidy(db: sqlvec.Connection, entities: set[int]) -> None:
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
