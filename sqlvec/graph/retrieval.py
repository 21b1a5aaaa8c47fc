"""Retrieval across hops.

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
from sqlvec.graph.extraction import extract
from sqlvec.graph.queries import find
from sqlvec.graph.schema import MENTIONS, check_count, reading, rows, setting

# Weights, on the scale of cosine similarity.
_WORDS = 0.4  # for having all the question's words
_ABOUT = 0.25  # for being about one of its entities
_MENTION = 0.1  # for mentioning one that nothing else does
_LENT = 0.7  # the share of a linked chunk's score that is its lender's
_NEW_WORDS = 0.3  # for having the words that the lender lacks
_WEAK_LINK = 0.3  # the cost of a link with no strength
_OWN = 0.5
_HOP = 0.02
_BACKWARD, _SHARED = 0.8, 0.7  # the strength of other links than that to an entity's own document
_NAMESAKE = 0.7
_REPEAT = 0.05  # for each better chunk of the same document

_SIMILAR = 30  # chunks, at least, that similarity alone brings in
_LENDERS = 5  # at each hop
_PER_ENTITY = 8  # chunks
_HUB = 200  # mentions, past which an entity links nothing
_MOST_ENTITIES, _LONGEST_PHRASE, _MOST_WORDS = 16, 16, 200  # of a question
_MISSPELT = 0.55  # the least trigram similarity


NAMESAKE = "has the name of"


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
    distance: float
    stems: set[str]  # those of the question's that it has
    bonus: float = 0.0
    score: float = -math.inf
    path: _Path = ()


# A way out of a chunk: an entity, how surely the chunk means it, and the steps to it.
_Way = tuple[_Candidate, int, float, _Path]


class _Link(NamedTuple):
    lender: _Candidate
    target: _Candidate
    strength: float
    steps: _Path


def retrieve(connection: sqlvec.Connection, question: str, k: int = 10, hops: int = 2) -> list[Hit]:
    """The `k` chunks that best answer `question`, up to `hops` links beyond those that match it.

    If the question names no entity, this is plain search. It only reads, and leaves the
    connection's transaction as it was.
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
        if not (entities := _entities_in(db, question)):
            similar = search.nearest("true", k)
            for candidate in similar:
                candidate.score = 1 - candidate.distance
            return _hits(db, similar)
        search.nearest("true", max(k, _SIMILAR))
        search.start_from(entities)
        search.spread(hops)
        return _hits(db, search.best(k))


class _Named(NamedTuple):
    """An entity of the question."""

    id: int
    has_document: bool
    confidence: float


def _entities_in(db: sqlvec.Connection, question: str) -> list[_Named]:
    tokens = names.tokens(question)[:_MOST_WORDS]
    phrases = names.phrases([token.word for token in tokens], _LONGEST_PHRASE)
    sql = """SELECT a.key, e.id, e.document_id IS NOT NULL
        FROM graph.aliases a JOIN graph.entities e ON e.id = a.entity_id
        WHERE a.key = ANY(?::text[]) ORDER BY 3 DESC, 2"""
    known: dict[str, dict[int, bool]] = {}
    for key, id, has_document in rows(db, sql, list({key for _, _, key in phrases})):
        known.setdefault(key, {})[id] = has_document
    found: list[_Named] = []
    matched: list[tuple[int, int, str]] = []
    for start, end, key in sorted(phrases, key=lambda phrase: phrase[0] - phrase[1]):
        run = tokens[start:end]
        is_capital = any(token.is_capital for token in (run[1:] if start == 0 else run))
        telling = sum(token.word not in names.FUNCTION_WORDS for token in run)
        if key not in known or not (telling or (is_capital and len(key) > 1)):
            continue
        confidence = 1.0 if is_capital or telling > 1 else 0.6 if run[0].is_capital else 0.3
        if outer := [other for first, last, other in matched if first <= start and end <= last]:
            if len(run) == 1 or any(any(known[other].values()) for other in outer):
                continue
            confidence /= 2
        matched.append((start, end, key))
        confidence /= max(sum(known[key].values()), 1) ** 0.25
        found += [_Named(*each, confidence) for each in list(known[key].items())[:_PER_ENTITY]]
    for entity in extract(question[: tokens[-1].end] if tokens else "").entities:
        if not any(names.key(entity.name) in key for _, _, key in matched):
            sql = "SELECT document_id IS NOT NULL FROM graph.entities WHERE id = ?"
            found += [
                _Named(match.id, has_document, match.score)
                for match in find(db, entity.name, 2)
                if match.score >= _MISSPELT
                for (has_document,) in rows(db, sql, match.id)
            ]
    best = {named.id: named for named in sorted(found, key=lambda named: named.confidence)}
    return sorted(best.values(), key=lambda named: -named.confidence)[:_MOST_ENTITIES]


def _stems(text: str) -> set[str]:
    """The first five letters of each word: crude, quick, and the same in most languages."""
    return set(re.findall(r"\b\w{1,5}", text.casefold()))


def _rarity(mentions: int) -> float:
    return max(1 - math.log(max(mentions, 1)) / math.log(_HUB), 0)


class _Search:
    def __init__(self, db: sqlvec.Connection, question: str, vector: object) -> None:
        self.db, self.vector = db, vector
        self.stems = _stems(" ".join(set(re.findall(r"\w+", question.casefold())) - _UNTELLING))
        self.candidates: dict[int, _Candidate] = {}
        self._weights: dict[str, float] = {}

    def nearest(self, test: str, limit: int, *values: object) -> list[_Candidate]:
        """A vector search, filtered by `test`, whose parameters start at $3."""
        sql = f"""SELECT id, document_id, heading, text, embedding <=> $1 AS distance
            FROM graph.chunks WHERE {test} ORDER BY distance LIMIT $2"""
        found = []
        for id, document, heading, text, distance in rows(
            self.db, sql, self.vector, limit, *values
        ):
            if id not in self.candidates:
                stems = self.stems & _stems(f"{heading} {text}")
                distance = 1.0 if math.isnan(distance) else distance  # from a vector of zeros
                self.candidates[id] = _Candidate(id, document, text, distance, stems)
            found.append(self.candidates[id])
        return found

    def _about(self, entity: int) -> list[_Candidate]:
        return self.nearest("document_id = $3", _PER_ENTITY, entity)

    def _mention_counts(self, entities: Iterable[int]) -> Counter[int]:
        sql = f"""SELECT target_id, count(DISTINCT chunk_id) FROM graph.edges
            WHERE target_id = ANY(?::bigint[]) AND relation = '{MENTIONS}' GROUP BY target_id"""
        return Counter(dict(rows(self.db, sql, list(entities))))

    def _mentioning(self, entity: int) -> list[_Candidate]:
        test = f"""id IN (
            SELECT chunk_id FROM graph.edges WHERE target_id = $3 AND relation = '{MENTIONS}'
        )"""
        return self.nearest(test, _PER_ENTITY, entity)

    def start_from(self, entities: list[_Named]) -> None:
        counts = self._mention_counts(named.id for named in entities)
        for id, has_document, confidence in entities:
            rarity = _rarity(counts[id])
            for chunk in self._about(id) if has_document else ():
                chunk.bonus += _ABOUT * confidence * (1 + rarity) / 2
                chunk.path = ((id, None),)
            for chunk in self._mentioning(id) if counts[id] else ():
                chunk.bonus += _MENTION * confidence * rarity
                chunk.path = chunk.path or ((id, None), (chunk.document, MENTIONS))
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
                score = _LENT * lent + (1 - _LENT) * own - _WEAK_LINK * (1 - strength)
                score += _NEW_WORDS * self._coverage(target.stems - lender.stems)
                score = min(score, lent) - _HOP
                if target is not lender and max(score, own) > target.score:
                    target.score = max(score, own)
                    if len(target.path) != 1:
                        target.path = _joined(path, steps)

    def _links(self, lenders: list[_Candidate]) -> Iterator[_Link]:
        sql = f"""SELECT DISTINCT chunk_id, target_id FROM graph.edges
            WHERE chunk_id = ANY(?::bigint[]) AND relation = '{MENTIONS}' ORDER BY 1, 2"""
        mentioned = rows(self.db, sql, [lender.id for lender in lenders])
        ways: list[_Way] = [(lender, lender.document, 1, ()) for lender in lenders]
        ways += [(self.candidates[c], id, 1, ((id, MENTIONS),)) for c, id in mentioned]
        ways += [*self._namesakes(ways), *self._further(ways)]
        entities = list({id for _, id, _, _ in ways})
        counts = self._mention_counts(entities)
        sql = "SELECT id FROM graph.documents WHERE id = ANY(?::bigint[])"
        about = {id: self._about(id) for (id,) in rows(self.db, sql, entities)}
        only_here = {id for _, id in mentioned if counts[id] == 1}
        mentioning = {
            id: self._mentioning(id)
            for id in entities
            if 0 < counts[id] < _HUB and id not in only_here
        }
        for lender, id, sureness, steps in ways:
            rarity = _rarity(counts[id] - 1)
            for target in about.get(id, ()) if steps else ():
                yield _Link(lender, target, sureness * (_OWN + (1 - _OWN) * rarity), steps)
            strength = sureness * rarity * (_SHARED if steps else _BACKWARD)
            for target in mentioning.get(id, ()):
                yield _Link(lender, target, strength, (*steps, (target.document, MENTIONS)))

    def _namesakes(self, ways: list[_Way]) -> list[_Way]:
        """To documents of the same name, since resolution keeps apart what it is unsure of."""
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
            (lender, other, _NAMESAKE, (*steps, (other, NAMESAKE)))
            for lender, id, _, steps in ways
            for other in others.get(id, ())
        ]

    def _further(self, ways: list[_Way]) -> list[_Way]:
        """Along the edges that a user added, which no chunk states."""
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


_UNTELLING = names.FUNCTION_WORDS | {"s"}


def _joined(path: _Path, steps: _Path) -> _Path:
    """Without the loop, if the steps come back to an entity on the path."""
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
