"""Retrieves the passages that answer a question, across hops.

A chunk's own relevance is its similarity to the question, the question's words that it has, and
the question's entities that it is about or mentions. The most relevant chunks then lend some of
theirs to the chunks that they are linked to: the more, the rarer the entity between them, and the
more of the question the two cover together.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import sqlvec
from sqlvec import errors
from sqlvec.graph import names
from sqlvec.graph.arguments import check_count
from sqlvec.graph.caller_transaction import reading
from sqlvec.graph.questions import documents_with, entities_in
from sqlvec.graph.schema import (
    MENTIONS,
    setting,
)
from sqlvec.integrations.connections import (
    rows,
)

# What a chunk gains, on the scale of cosine similarity.
_WORDS = 0.45  # for having all the question's words
_ABOUT = 0.35  # for being in the document of one of its entities
_OPENS = 0.2  # for beginning with the name of one
_MENTION = 0.1  # for mentioning one

# What it gains by a link of full strength.
_LENT = 0.7  # of the lender's lead over it
_NEW_WORDS = 0.8  # for having the question's words that the lender lacks
_HOP = -0.02

# The strengths of links. All are weaker through a common entity.
_OWN = 0.6  # at least, to the document of an entity that the lender mentions
_BACKWARD = 0.8  # to a chunk that mentions the lender's document
_SHARED = 0.6  # to a chunk that mentions the same entity
_NAMESAKE = 0.7  # to another document of that name

_REPEAT = 0.05  # what a chunk loses for each of up to two better ones of its document

_SIMILAR = 30  # chunks, at least, that similarity alone brings in
_LENDERS = 6  # at each hop
_PER_ENTITY = 8  # chunks
_OPENING = 60  # characters
_HUB = 200  # mentions, past which an entity links nothing


_SAME_NAME = "has the name of"  # a step that follows no edge
_UNTELLING = names.FUNCTION_WORDS | {"s"}


class Step(NamedTuple):
    """An entity on a path. The edge from the one before may point either way."""

    id: int
    name: str
    type: str
    relation: str | None


class Hit(NamedTuple):
    title: str
    text: str
    distance: float  # the cosine distance from the question
    path: tuple[Step, ...]  # to its document; empty if similarity alone found it
    source: str
    chunk_id: int
    score: float


_Path = tuple[tuple[int, str | None], ...]


@dataclass(eq=False)
class _Candidate:
    id: int
    document: int
    text: str
    openings: tuple[str, str]  # the keys of its heading and of its first words
    distance: float
    stems: set[str]  # those of the question's that it has
    bonus: float = 0.0
    score: float = -math.inf
    start: _Path = ()  # from an entity of the question that it is about or mentions
    linked: _Path = ()  # through its best lender

    @property
    def path(self) -> _Path:
        return self.start or self.linked


class _Known(NamedTuple):
    """What retrieval knows of an entity."""

    key: str
    has_document: bool
    mentions: int  # chunks
    rarity: float

    def opens(self, chunk: _Candidate) -> bool:
        """Return whether the chunk begins with this name.

        A chunk is usually about the name that it begins with.
        """
        return any(f"{opening} ".startswith(f"{self.key} ") for opening in chunk.openings)


# A way out of a chunk: an entity, how surely the chunk means it, and the steps to it.
_Way = tuple[_Candidate, int, float, _Path]


class _Link(NamedTuple):
    lender: _Candidate
    target: _Candidate
    strength: float
    steps: _Path


def retrieve(connection: sqlvec.Connection, question: str, k: int = 10, hops: int = 2) -> list[Hit]:
    """Return the `k` chunks that best answer `question`.

    They lie up to `hops` links beyond those that match it. If the question names no entity, this is
    plain search. It only reads, and leaves the connection's transaction as it was.
    """
    db, k, hops = connection, check_count("k", k), check_count("hops", hops)
    if not isinstance(question, str) or not question.strip():
        raise errors.InvalidParameterValue(f"a question is some text, not {question!r:.60}")
    with reading(db):
        if (model := setting(db, "model")) is None:
            return []
        # Reading someone's file must not download what that file chooses.
        vector = sqlvec.load_model(model, model == sqlvec.DEFAULT_MODEL).embed([question])[0]
        search = _Search(db, question, vector)
        if not (entities := entities_in(db, question)):
            similar = search.nearest("true", k)
            for candidate in similar:
                candidate.score = 1 - candidate.distance
            return _hits(db, similar)
        search.nearest("true", max(k, _SIMILAR))
        search.start_from(entities)
        search.spread(hops)
        return _hits(db, search.best(k))


def _stems(text: str) -> set[str]:
    """Return the first five letters of each word: crude, quick, and the same in most languages."""
    return set(re.findall(r"\b\w{1,5}", text.casefold()))


def _rarity(mentions: int) -> float:
    return max(1 - math.log(max(mentions, 1)) / math.log(_HUB), 0)


class _Search:
    def __init__(self, db: sqlvec.Connection, question: str, vector: object) -> None:
        self.db, self.vector = db, vector
        self.stems = _stems(" ".join(set(re.findall(r"\w+", question.casefold())) - _UNTELLING))
        self.candidates: dict[int, _Candidate] = {}
        self._weights: dict[str, float] = {}
        self._known: dict[int, _Known] = {}

    def nearest(self, test: str, limit: int, *values: object) -> list[_Candidate]:
        """Run a vector search, filtered by `test`, whose parameters start at $3."""
        sql = f"""SELECT id, document_id, heading, text, embedding <=> $1 AS distance
            FROM graph.chunks WHERE {test} ORDER BY distance LIMIT $2"""
        found = []
        for id, document, heading, text, distance in rows(
            self.db, sql, self.vector, limit, *values
        ):
            if id not in self.candidates:
                stems = self.stems & _stems(f"{heading} {text}")
                distance = 1.0 if math.isnan(distance) else distance  # from a vector of zeros
                openings = names.key(heading.rpartition(" / ")[2]), names.key(text[:_OPENING])
                self.candidates[id] = _Candidate(id, document, text, openings, distance, stems)
            found.append(self.candidates[id])
        return found

    def _about(self, entity: int) -> list[_Candidate]:
        return self.nearest("document_id = $3", _PER_ENTITY, entity)

    def _learn(self, entities: Iterable[int]) -> None:
        new = [id for id in set(entities) if id not in self._known]
        sql = f"""SELECT target_id, count(DISTINCT chunk_id) FROM graph.edges
            WHERE target_id = ANY(?::bigint[]) AND relation = '{MENTIONS}' GROUP BY target_id"""
        counts = dict(rows(self.db, sql, new))
        self._known |= dict.fromkeys(new, _Known("", False, 0, 0))  # in case it has been removed
        sql = """SELECT id, name, document_id IS NOT NULL FROM graph.entities
            WHERE id = ANY(?::bigint[])"""
        for id, name, has_document in rows(self.db, sql, new):
            key, uses = names.key(name), counts.get(id, 0)
            if 1 < uses < _HUB and " " not in key:  # "Health" is rare as a name, but not as a word
                uses = max(uses, documents_with(self.db, key))
            self._known[id] = _Known(key, has_document, counts.get(id, 0), _rarity(uses - 1))

    def _mentioning(self, entity: int) -> list[_Candidate]:
        test = f"""id IN (
            SELECT chunk_id FROM graph.edges WHERE target_id = $3 AND relation = '{MENTIONS}'
        )"""
        return self.nearest(test, _PER_ENTITY, entity)

    def start_from(self, entities: dict[int, float]) -> None:
        self._learn(entities)
        for id, confidence in entities.items():
            known = self._known[id]
            for chunk in self._about(id) if known.has_document else ():
                chunk.bonus += _ABOUT * confidence * (1 + known.rarity) / 2
                chunk.start = ((id, None),)
            for chunk in self._mentioning(id) if known.mentions else ():
                weight = _OPENS if known.opens(chunk) else _MENTION
                chunk.bonus += weight * confidence * known.rarity
                chunk.start = chunk.start or ((id, None), (chunk.document, MENTIONS))
        # Among chunks that are all near the question, a word that few have is what tells.
        having = Counter(stem for chunk in self.candidates.values() for stem in chunk.stems)
        weights = {s: math.log(1 + len(self.candidates) / (1 + having[s])) for s in self.stems}
        total = math.fsum(weights.values()) or 1
        self._weights = {stem: weight / total for stem, weight in weights.items()}
        for chunk in self.candidates.values():
            chunk.score = self._relevance(chunk)

    def _coverage(self, stems: set[str]) -> float:
        return math.fsum(self._weights[stem] for stem in stems)

    def _relevance(self, chunk: _Candidate) -> float:
        return 1 - chunk.distance + _WORDS * self._coverage(chunk.stems) + chunk.bonus

    def spread(self, hops: int) -> None:
        done: set[_Candidate] = set()
        for _ in range(hops):
            if not (lenders := [chunk for chunk in self.best(_LENDERS) if chunk not in done]):
                break
            done.update(lenders)
            before = {lender: (lender.score, lender.path) for lender in lenders}
            for lender, target, strength, steps in self._links(lenders):
                lent, path = before[lender]
                path = path or ((lender.document, None),)
                own = self._relevance(target)
                gain = _LENT * (lent - own) + _NEW_WORDS * self._coverage(
                    target.stems - lender.stems
                )
                score = min(own + strength * gain, lent) + _HOP
                if target is not lender and max(score, own) > target.score:
                    target.score = max(score, own)
                    target.linked = _joined(path, steps)

    def _links(self, lenders: list[_Candidate]) -> Iterator[_Link]:
        sql = f"""SELECT DISTINCT chunk_id, target_id FROM graph.edges
            WHERE chunk_id = ANY(?::bigint[]) AND relation = '{MENTIONS}' ORDER BY 1, 2"""
        mentioned = rows(self.db, sql, [lender.id for lender in lenders])
        ways: list[_Way] = [(lender, lender.document, 1, ()) for lender in lenders]
        ways += [(self.candidates[c], id, 1, ((id, MENTIONS),)) for c, id in mentioned]
        ways += [*self._namesakes(ways), *self._further(ways)]
        entities = {id for _, id, _, _ in ways}
        self._learn(entities)
        about = {id: self._about(id) for id in entities if self._known[id].has_document}
        here = Counter(id for _, id in mentioned)
        mentioning = {
            id: self._mentioning(id)
            for id in entities
            if (here[id] == 1) < self._known[id].mentions < _HUB
        }
        for lender, id, sureness, steps in ways:
            known = self._known[id]
            to_own = sureness * (_OWN + (1 - _OWN) * known.rarity)
            for target in about.get(id, ()) if steps else ():
                yield _Link(lender, target, to_own, steps)
            strength = sureness * known.rarity * (_SHARED if steps else _BACKWARD)
            for target in mentioning.get(id, ()):
                best = sureness * known.rarity if known.opens(target) else strength
                yield _Link(lender, target, best, (*steps, (target.document, MENTIONS)))

    def _namesakes(self, ways: list[_Way]) -> list[_Way]:
        """Extend `ways` to documents of the same name.

        Resolution keeps apart what it is unsure of.
        """
        sql = "SELECT DISTINCT entity_id, key FROM graph.aliases WHERE entity_id = ANY(?::bigint[])"
        keys = rows(self.db, sql, [id for _, id, _, _ in ways])
        sql = """SELECT DISTINCT key, document_id FROM graph.definitions
            WHERE key = ANY(?::text[]) AND meaning IS NULL ORDER BY 1, 2"""
        called: dict[str, list[int]] = {}
        for key, document in rows(self.db, sql, [key for _, key in keys]):
            called.setdefault(key, []).append(document)
        others: dict[int, list[int]] = {}
        for id, key in keys:
            if len(documents := called.get(key, [])) <= _PER_ENTITY:
                others.setdefault(id, []).extend(each for each in documents if each != id)
        return [
            (lender, other, _NAMESAKE, (*steps, (other, _SAME_NAME)))
            for lender, id, _, steps in ways
            for other in others.get(id, ())
        ]

    def _further(self, ways: list[_Way]) -> list[_Way]:
        """Extend `ways` along the edges that a user added, which no chunk states."""
        sql = """SELECT source_id, relation, target_id FROM graph.edges
            WHERE source_id = ANY($1::bigint[]) AND chunk_id IS NULL
            UNION SELECT target_id, relation, source_id FROM graph.edges
            WHERE target_id = ANY($1) AND chunk_id IS NULL ORDER BY 1, 3, 2"""
        onward: dict[int, list[tuple[int, str]]] = {}
        for here, relation, there in rows(self.db, sql, [id for _, id, _, _ in ways]):
            onward.setdefault(here, []).append((there, relation))
        return [
            (lender, step[0], _rarity(len(onward[id])), (*steps, step))
            for lender, id, _, steps in ways
            for step in onward.get(id, [])[:_PER_ENTITY]
        ]

    def best(self, k: int) -> list[_Candidate]:
        better, ranks = Counter[int](), {}
        for chunk in sorted(self.candidates.values(), key=lambda chunk: (-chunk.score, chunk.id)):
            ranks[chunk] = chunk.score - _REPEAT * min(better[chunk.document], 2)
            better[chunk.document] += 1
        return sorted(ranks, key=lambda chunk: -ranks[chunk])[:k]


def _joined(path: _Path, steps: _Path) -> _Path:
    """Append `steps` to `path`, without the loop if they come back to an entity on it."""
    for step in steps:
        ids = [id for id, _ in path]
        path = path[: ids.index(step[0]) + 1] if step[0] in ids else (*path, step)
    return path


def _hits(db: sqlvec.Connection, chunks: list[_Candidate]) -> list[Hit]:
    sql = "SELECT id, title, source FROM graph.documents WHERE id = ANY(?::bigint[])"
    documents = {id: rest for id, *rest in rows(db, sql, [chunk.document for chunk in chunks])}
    sql = "SELECT id, name, type FROM graph.entities WHERE id = ANY(?::bigint[])"
    on_paths = [id for chunk in chunks for id, _ in chunk.path]
    entities = {id: rest for id, *rest in rows(db, sql, on_paths)}
    hits = []
    for chunk in chunks:
        if chunk.document in documents:  # unless another connection has just removed it
            title, source = documents[chunk.document]
            path = tuple(
                Step(id, entities[id][0], entities[id][1], relation)
                for id, relation in chunk.path
                if id in entities
            )
            hits.append(Hit(title, chunk.text, chunk.distance, path, source, chunk.id, chunk.score))
    return hits
