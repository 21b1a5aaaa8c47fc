"""What an extractor finds in a chunk, and the default one, which needs no language model."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import msgspec
import regex

from sqlvec import errors
from sqlvec.graph import names
from sqlvec.graph.arguments import each_of
from sqlvec.graph.names import FUNCTION_WORDS, HONORIFICS, Token, word_set
from sqlvec.graph.schema import (
    APPEARS_WITH,
    NAME,
)


class Entity(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that a text names.

    Entities of one name stay apart if their types or qualifiers differ.
    """

    name: str
    type: str = NAME
    aliases: tuple[str, ...] = ()
    qualifier: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.name} ({self.qualifier})" if self.qualifier else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.full_name, self.name, *self.aliases


class Relation(msgspec.Struct, frozen=True):
    """A link between two of the chunk's entities, by their names."""

    source: str
    type: str
    target: str


class Extraction(msgspec.Struct, omit_defaults=True):
    entities: list[Entity] = []
    relations: list[Relation] = []


Found = Extraction | Mapping[str, Any] | Iterable[Any]
Extractor = Callable[[str], Found | Awaitable[Found]]


def _converted(value: Any, kind: type[Any]) -> Any:
    """Make a `kind` from a struct, a dict, its fields in order, or its first field alone."""
    try:
        if isinstance(value, str | tuple | list):
            fields = [value] if isinstance(value, str) else value
            value = dict(zip(kind.__struct_fields__, fields, strict=False))
        elif isinstance(value, kind):
            value = msgspec.structs.asdict(value)
        return msgspec.convert(value, kind, from_attributes=True)
    except msgspec.ValidationError as error:
        raise errors.DatatypeMismatch(f"not a valid {kind.__name__}: {error}") from None


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= names.LONGEST_NAME:
        raise errors.InvalidParameterValue(
            f"a name has 1 to {names.LONGEST_NAME} characters, and {name[:40]!r} has {len(name)}"
        )
    if regex.search(r"[\0\p{Cs}]", name):
        raise errors.CharacterNotInRepertoire(f"the name {name!r} is not text")
    return name


def checked_entity(value: Any) -> Entity:
    entity = _converted(value, Entity)
    return Entity(
        _checked_name(entity.name),
        entity.type,
        tuple(map(_checked_name, entity.aliases)),
        entity.qualifier and _checked_name(entity.qualifier),
    )


def checked(found: Any) -> Extraction:
    """Validate what a user's extractor gave.

    A relation's end that is not among the entities joins them.
    """
    if isinstance(found, Extraction):
        found = msgspec.structs.asdict(found)
    elif isinstance(found, Iterable) and not isinstance(found, Mapping | str | bytes):
        found = {"entities": found}
    if not isinstance(found, Mapping) or found.keys() - {"entities", "relations"}:
        raise errors.DatatypeMismatch(
            f"an extractor gives an Extraction, a dict like one, or entities, not {found!r:.60}"
        )
    entities = list(map(checked_entity, each_of(found.get("entities", ()))))
    relations = [
        Relation(_checked_name(each.source), each.type, _checked_name(each.target))
        for each in (_converted(value, Relation) for value in each_of(found.get("relations", ())))
    ]
    known = {names.key(name) for entity in entities for name in entity.spellings}
    ends = dict.fromkeys(end for each in relations for end in (each.source, each.target))
    entities += [Entity(end) for end in ends if names.key(end) not in known]
    return Extraction(entities, relations)


_PARTICLES = word_set("of de del della der di da du van von la le al bin")
_ABBREVIATIONS = HONORIFICS | word_set("st mt ft no vs v")
_CALENDAR = word_set(
    """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday"""
)
_TYPES_BY_HEAD = {
    head: type
    for type, heads in {
        "organization": """academy agency airlines army association bank board club college
            commission committee company council department foundation group institute laboratory
            labs league ministry party records school society team union university""",
        "place": """airport avenue bay bridge canal city coast county desert district forest island
            islands kingdom lake mount mountains ocean park province republic river road sea square
            states street valley""",
        "event": """award awards battle championship conference cup election festival games olympics
            prize revolution summit tournament war""",
    }.items()
    for head in heads.split()
}
_LONGEST_RUN = 8  # words
_CODE = regex.compile(r"`([^\W\d][\w./-]{2,60})(?:\(\))?`")
_PREDICATE = regex.compile(
    r" (?:\(|(?:[a-z]+ed|[a-z]*[^\Wsua]s|was|has|had|led|wrote|built|made|met|won|said|will)\b)"
)
_WRAPPED = regex.compile(r" ?\n(?<=.{45}[\w,] ?\n)(?=\w)")  # a long line that goes on in the next
_BREAK = regex.compile(r"[.!?:|\n]")


def extract(text: str) -> Extraction:
    """Find entities: runs of capitalised words, and names in backticks.

    Neighbours in a sentence are related.

    >>> [entity.name for entity in extract("She joined the Bank of England in May.").entities]
    ['Bank of England']
    """
    text = _WRAPPED.sub(" ", text)
    tokens = names.tokens(text)
    common = {token.word for token in tokens if not token.is_capital}
    entities: dict[str, Entity] = {}
    relations: dict[Relation, None] = {}
    for sentence in _sentences(text, tokens):
        found: list[str] = []
        for run in _runs(text, sentence, common):
            name = " ".join(text[run[0].start : run[-1].end].split())
            name = name[:-2] if name.endswith(("'s", "’s")) else name
            if len(name) > names.LONGEST_NAME:
                continue
            if found and text[run[0].start - 1] == "(" and _abbreviates(name, found[-1]):
                entities[found[-1]] = Entity(found[-1], type_of(found[-1]), (name,))
            else:
                entities.setdefault(name, Entity(name, type_of(name)))
                found.append(name)
        relations |= {Relation(a, APPEARS_WITH, b): None for a, b in pairwise(found)}
    for name in _CODE.findall(text):
        entities.setdefault(name, Entity(name, type_of(name)))
    return Extraction(list(entities.values()), list(relations))


def type_of(name: str) -> str:
    """Guess an entity's type from its name.

    It depends on the key alone, so that the spellings of a name agree.
    """
    head = names.key(name).partition(" of ")[0].split() if " " in names.key(name) else []
    return next((_TYPES_BY_HEAD[w] for w in head[-1:] + head[:1] if w in _TYPES_BY_HEAD), NAME)


def _abbreviates(short: str, name: str) -> bool:
    initials = "".join(word[0] for word in names.words(name) if word not in FUNCTION_WORDS)
    return len(initials) > 1 and names.key(short) == initials


def _is_abbreviation(token: Token) -> bool:
    return token.word in _ABBREVIATIONS or (token.is_capital and len(token.word) == 1)


def _sentences(text: str, tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for at, (before, token) in enumerate(pairwise(tokens), 1):
        gap = text[before.end : token.start]
        if gap in (" ", ", ", ".") or not _BREAK.search(gap):
            continue
        if gap != ". " or not (_is_abbreviation(before) or "." in text[before.start : before.end]):
            yield tokens[start:at]
            start = at
    if tokens:
        yield tokens[start:]


def _runs(text: str, sentence: list[Token], common: set[str]) -> Iterator[list[Token]]:
    run: list[Token] = []
    for token in [*sentence, None]:
        if run and not (token and _continues(text, run, token)):
            if name := _trimmed(text, run, run[0] is sentence[0], common):
                yield name
            run = []
        if token and (run or token.is_capital):
            run.append(token)


def _continues(text: str, run: list[Token], token: Token) -> bool:
    last = run[-1]
    gap = text[last.end : token.start]
    if gap not in (" ", "-", ". ", ".", "", "\xa0") or text.endswith(("'s", "’s"), 0, last.end):
        return False
    if token.is_capital or token.word in _PARTICLES or text[token.start] == "&":
        return True
    if token.word.isdecimal():  # as in Apollo 11, but not a year or a day
        return (
            last.is_capital and (gap == "-" or len(token.word) < 4) and last.word not in _CALENDAR
        )
    return token.word == "the" and last.word == "of"


def _trimmed(text: str, run: list[Token], opens: bool, common: set[str]) -> list[Token]:
    """Return `run` without the words that have a capital only because they open a sentence."""

    def is_plain(token: Token) -> bool:
        return token.end - token.start < 2 or text[token.start + 1 : token.end].islower()

    first = run[0]
    if opens and is_plain(first):
        is_alone = not any(token.is_capital or token.word.isdecimal() for token in run[1:2])
        is_verb = first.word.endswith(("ed", "ing", "ly")) and len(first.word) > 5
        is_subject = bool(_PREDICATE.match(text, first.end))
        is_subject |= text.endswith(("'s", "’s"), 0, first.end) or first.word in _TYPES_BY_HEAD
        if first.word in FUNCTION_WORDS or (
            is_alone and (first.word in common or is_verb or not is_subject)
        ):
            run = run[1:]
    while run and (not run[0].is_capital or run[0].word == "the"):
        run = run[1:]
    while run and not (run[-1].is_capital or run[-1].word.isdecimal()):
        run = run[:-1]
    is_name = any(
        len(token.word) > 1
        and token.is_capital
        and not (is_plain(token) and (token.word in FUNCTION_WORDS or token.word in _CALENDAR))
        for token in run
    )
    return run if is_name and len(run) <= _LONGEST_RUN else []
