"""Which entity a name stands for: first within its document, and then across the graph.

Both depend only on what documents there are, and never on the order in which they came.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex

import sqlvec
from sqlvec.graph import names
from sqlvec.graph.chunking import Chunk, ChunkedDocument, Definition
from sqlvec.graph.editing import entity_id
from sqlvec.graph.extraction import Entity
from sqlvec.graph.names import FUNCTION_WORDS, HONORIFICS
from sqlvec.graph.schema import (
    DOCUMENT,
    NAME,
)
from sqlvec.integrations.connections import (
    column,
    rows,
)

_MOST_NAMESAKES = 50  # past which a name, such as "Introduction", means none of them
_QUALIFIER_WEIGHT, _ENOUGH_IN_COMMON = 3, 2  # in words
_SITE = regex.compile(r" [-|–—·] ")


def _agree(a: str | None, b: str | None) -> bool:
    return a == b or a in (DOCUMENT, NAME) or b in (DOCUMENT, NAME)


def resolve_within(draft: ChunkedDocument) -> None:
    """Settle the names of the document itself, and what its short names stand for."""
    entities = dict.fromkeys(e for c in draft.chunks if c.found for e in c.found.entities)
    own = _own_names(draft)
    own_keys = set(map(names.key, own))
    subjects = [entity for entity in entities if names.key(entity.name) in own_keys]
    own += [alias for entity in subjects for alias in entity.aliases]
    draft.type = next((each.type for each in subjects if each.type != NAME), DOCUMENT)
    draft.definitions = [Definition(name) for name in dict.fromkeys(own) if names.key(name)]

    longer: defaultdict[str, dict[str, Entity]] = defaultdict(dict)
    for entity in entities:
        key = names.key(entity.name)
        for short in (*map(names.key, entity.aliases), *_surname(entity)):
            longer[short].setdefault(key, entity)
        draft.definitions += [
            Definition(alias, entity.full_name, entity.type)
            for alias in entity.aliases
            if key not in own_keys and (alias.isupper() or " " in alias)
        ]
    for chunk in draft.chunks:
        chunk.meanings = {}
        for entity in chunk.found.entities if chunk.found else ():
            short = regex.sub(rf"^(?:{'|'.join(HONORIFICS)}) ", "", names.key(entity.name))
            meant = list(longer.get(short, {}).values())
            if len(meant) == 1 and _agree(entity.type, meant[0].type) and not entity.qualifier:
                chunk.meanings[entity.name] = meant[0].full_name, meant[0].type


def _surname(entity: Entity) -> list[str]:
    parts = names.key(entity.name).split()
    is_personal = entity.type in (NAME, "person") and 2 <= len(parts) <= 3
    if not is_personal or parts[0] in HONORIFICS or not FUNCTION_WORDS.isdisjoint(parts):
        return []
    return [] if parts[0] in names.PLACE_PREFIXES else parts[-1:]


def _own_names(draft: ChunkedDocument) -> list[str]:
    """Return a document's own names.

    They are the title, with and without what qualifies it, and a fuller form that opens the text.
    """
    title = draft.title[: names.LONGEST_NAME]
    bare = names.unqualified(_SITE.split(title)[0])[0]
    own, first = [title, bare], draft.chunks[0]
    if bare.count(", ") == 1:
        own.append(bare.partition(", ")[0])
    if first.found and first.found.entities:
        opening = first.found.entities[0].name
        parts, title_parts = names.words(opening), names.words(bare)
        if 0 <= first.text.find(opening) <= len("The ") and set(title_parts) < set(parts):
            own += [opening] * (len(title_parts) > 1)
    return own


class Subject(NamedTuple):
    """A document, as the entity that it is about."""

    id: int
    title: str
    type: str


class Mention(NamedTuple):
    entity_id: int
    type: str
    spellings: tuple[str, ...]


class Resolver:
    """Knows every name that a document defines."""

    def __init__(self, db: sqlvec.Connection) -> None:
        self._db = db
        self._opening = cache(self._read_opening)
        self._subjects: dict[str, dict[int, Subject]] = {}
        self._meanings: dict[str, dict[int, Entity]] = {}
        self._prefixes: set[str] = set()
        sql = """SELECT d.key, d.meaning, d.type, e.id, e.name, e.type
            FROM graph.definitions d JOIN graph.entities e ON e.id = d.document_id"""
        for key, meaning, type, *subject in rows(db, sql):
            if meaning is None:
                self._subjects.setdefault(key, {})[subject[0]] = Subject(*subject)
                self._prefixes.update(key[:at] for at, c in enumerate(key) if c == " ")
            else:
                meant, entity = self._meanings.setdefault(key, {}), Entity(meaning, type)
                id = entity_id(entity)
                meant[id] = min(entity, meant.get(id, entity), key=lambda each: each.name)

    def _read_opening(self, document_id: int) -> set[str]:
        sql = "SELECT text FROM graph.chunks WHERE document_id = ? AND position = 0"
        return names.content_words(" ".join(column(self._db, sql, document_id)))

    def mentions(self, document_id: int, chunk: Chunk) -> list[Mention]:
        """Return the entities that the extractor found, and the documents whose titles appear."""
        text, entities = chunk.passage, chunk.found.entities if chunk.found else []
        tokens = names.tokens(text)
        context = {token.word for token in tokens} - FUNCTION_WORDS
        found: list[Mention] = []
        extracted = {names.key(entity.name) for entity in entities}
        outside = text
        for key, start, end in self._titles(tokens):
            if key in extracted or end - start > names.LONGEST_NAME:
                continue
            if subject := self._choose(key, Entity(key), document_id, context):
                spelling = " ".join(text[start:end].split())
                found.append(Mention(subject.id, subject.type, (spelling,)))
                outside = outside[:start] + " " * (end - start) + outside[end:]
        titles = [mention.spellings[0] for mention in found]
        for entity in entities:
            # "Kiss" and "Tell" are no entities in "Kiss and Tell".
            is_part = any(entity.name in title for title in titles) and entity.name not in outside
            if not is_part:
                found.append(self._mention(entity, document_id, chunk, context))
        return found

    def _mention(self, entity: Entity, document: int, chunk: Chunk, context: set[str]) -> Mention:
        spellings, key = entity.spellings, names.key(entity.name)
        if entity.name in chunk.meanings and not entity.qualifier:
            entity = Entity(*chunk.meanings[entity.name])
        elif key not in self._subjects and len(self._meanings.get(key, ())) == 1:
            (meant,) = self._meanings[key].values()
            entity = meant if _agree(entity.type, meant.type) and not entity.qualifier else entity
        for name in dict.fromkeys([entity.full_name, names.unqualified(entity.full_name)[0]]):
            if subject := self._choose(names.key(name), entity, document, context):
                return Mention(subject.id, subject.type, spellings)
        return Mention(entity_id(entity), entity.type, spellings)

    def _choose(self, key: str, entity: Entity, document: int, context: set[str]) -> Subject | None:
        """Return the document of that name which the context points to, if it points to one."""
        namesakes = self._subjects.get(key, {})
        if len(namesakes) > _MOST_NAMESAKES:
            return namesakes.get(document)
        qualifier = names.content_words(names.unqualified(entity.full_name)[1])
        candidates = [
            (subject, rest)
            for subject in namesakes.values()
            for rest in [_rest_of_title(subject.title, key)]
            if _agree(entity.type, subject.type) and (not qualifier or not rest or qualifier & rest)
        ]
        if own := [subject for subject, _ in candidates if subject.id == document]:
            return own[0]
        if len(candidates) == 1 and not candidates[0][1]:
            return candidates[0][0]
        context, scores = (context | qualifier) - set(key.split()), []
        for subject, rest in candidates:
            score = _QUALIFIER_WEIGHT * len(context & rest)
            if score or ", " not in subject.title or not rest:  # Boston is not Boston, Lincolnshire
                score += len(context & self._opening(subject.id))
                scores.append((score + _ENOUGH_IN_COMMON * (not rest), subject))
        scores.sort(reverse=True)
        is_clear = len(scores) == 1 or (scores and scores[0][0] > scores[1][0])
        return scores[0][1] if is_clear and scores[0][0] >= _ENOUGH_IN_COMMON else None

    def _titles(self, tokens: list[names.Token]) -> Iterator[tuple[str, int, int]]:
        """Yield the longest known title at each place, if it is written as a name or is rare."""
        reached, common = 0, {token.word for token in tokens if not token.is_capital}
        for start, first in enumerate(tokens):
            key, end, best = first.word, start + 1, None
            while True:
                if end > reached and key in self._subjects:
                    best = key, end
                if key not in self._prefixes or end == len(tokens):
                    break
                key, end = f"{key} {tokens[end].word}", end + 1
            if best and _is_name(tokens, start, best[1], common):
                reached = best[1]
                yield best[0], first.start, tokens[reached - 1].end


def _rest_of_title(title: str, key: str) -> set[str]:
    """Return the words that qualify `key` in a title, as "planet" does in "Mercury (planet)"."""
    if _SITE.search(title) or not names.key(title).startswith(f"{key} "):
        return set()
    return names.content_words(title) - set(key.split())


def _is_name(tokens: list[names.Token], start: int, end: int, common: set[str]) -> bool:
    first, run = tokens[start], tokens[start:end]
    if len(run) == 1:
        is_part = any(
            a.is_capital and b.is_capital and b.start - a.end < 2 and a.word not in FUNCTION_WORDS
            for a, b in pairwise(tokens[max(start - 1, 0) : end + 1])
        )
        is_ordinary = first.word in common or first.word in FUNCTION_WORDS
        return first.is_capital and not is_ordinary and not is_part
    telling = sum(token.word not in FUNCTION_WORDS for token in run)
    return telling > 1 or any(token.is_capital for token in run[1:])
