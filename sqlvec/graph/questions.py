"""The entities that a question names."""

from __future__ import annotations

import sqlvec
from sqlvec.graph import names
from sqlvec.graph.extraction import extract
from sqlvec.graph.queries import find
from sqlvec.integrations.connections import (
    rows,
    scalar,
)

_MOST_ENTITIES, _MOST_NAMESAKES = 16, 8
_LONGEST_NAME, _MOST_WORDS = 16, 200  # words
_MISSPELT = 0.55  # the least trigram similarity

_CALLED = """
SELECT a.key, e.id, e.document_id IS NOT NULL
FROM graph.aliases a JOIN graph.entities e ON e.id = a.entity_id
WHERE a.key = ANY(?::text[]) ORDER BY 3 DESC, 2
"""


def entities_in(db: sqlvec.Connection, question: str) -> dict[int, float]:
    """Return the ids of the entities named, each with a confidence of up to 1, the surest first."""
    if not (tokens := names.tokens(question)[:_MOST_WORDS]):
        return {}
    phrases = names.phrases([token.word for token in tokens], _LONGEST_NAME)
    known: dict[str, dict[int, bool]] = {}  # whether each entity of that key has a document
    for key, id, has_document in rows(db, _CALLED, list({key for _, _, key in phrases})):
        known.setdefault(key, {})[id] = has_document
    found: list[tuple[int, float]] = []
    matched: list[tuple[int, int, str]] = []
    for start, end, key in sorted(phrases, key=lambda phrase: phrase[0] - phrase[1]):
        if key not in known:
            continue
        outer = [other for first, last, other in matched if first <= start and end <= last]
        if outer and (end - start == 1 or any(any(known[other].values()) for other in outer)):
            continue
        telling = len(names.content_words(key))
        is_capital = len(key) > 1 and any(token.is_capital for token in tokens[max(start, 1) : end])
        if is_capital or telling > 1 or (telling and _is_mostly_a_name(db, key, list(known[key]))):
            matched.append((start, end, key))
            confidence = (0.5 if outer else 1) / max(sum(known[key].values()), 1) ** 0.25
            found += [(id, confidence) for id in list(known[key])[:_MOST_NAMESAKES]]
    for entity in extract(question[: tokens[-1].end]).entities:
        if not any(names.key(entity.name) in key for _, _, key in matched):
            alike = find(db, entity.name, 2)
            found += [(match.id, match.score) for match in alike if match.score >= _MISSPELT]
    surest: dict[int, float] = {}
    for id, confidence in sorted(found, key=lambda pair: -pair[1])[:_MOST_ENTITIES]:
        surest.setdefault(id, confidence)
    return surest


def documents_with(db: sqlvec.Connection, key: str) -> int:
    sql = "SELECT count(*) FROM graph.documents WHERE words @> ?::text[]"
    return int(scalar(db, sql, list(names.content_words(key))))


def _is_mostly_a_name(db: sqlvec.Connection, key: str, entities: list[int]) -> bool:
    """Return whether most documents with this word, typed in lower case, mean one of `entities`."""
    sql = """SELECT source_id FROM graph.edges WHERE target_id = ANY($1::bigint[])
        UNION SELECT id FROM graph.documents WHERE id = ANY($1)"""
    return 2 * len(rows(db, sql, entities)) > documents_with(db, key)
