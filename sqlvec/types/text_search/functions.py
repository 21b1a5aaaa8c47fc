"""Making, editing and inspecting tsvectors and tsqueries."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlvec import errors
from sqlvec.types.arrays import array_of, flatten
from sqlvec.types.base import Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT2, INT4
from sqlvec.types.json import JSON, JSONB, Jsonb
from sqlvec.types.json.documents import DocumentType
from sqlvec.types.records import RECORD
from sqlvec.types.registry import Form, function
from sqlvec.types.text import CHAR, TEXT
from sqlvec.types.text_search import tsvector
from sqlvec.types.text_search.configurations import Configuration, configured
from sqlvec.types.text_search.query import (
    AND,
    NOT,
    OR,
    PHRASE,
    Node,
    Operation,
    Query,
    checked_distance,
    count_nodes,
    operands,
    operation,
    show,
)
from sqlvec.types.text_search.tsquery import TSQUERY
from sqlvec.types.text_search.tsvector import TSVECTOR, WEIGHTS, build, entries

TEXTS = array_of(TEXT)
_JSON_KINDS = {"string": "string", "numeric": "number", "boolean": "boolean", "key": "key"}


@configured("to_tsvector", [TEXT], TSVECTOR)
def _to_tsvector(configuration: Configuration, text: str) -> bytes:
    return tsvector.of_sequence(configuration.lexemes(text))


def _texts(type: DocumentType, value: Value, kinds: set[str]) -> Iterator[str]:
    kind = type.kind(value)
    if kind == "object":
        for key, member in type.members(value):
            yield from [key] if "key" in kinds else []
            yield from _texts(type, member, kinds)
    elif kind == "array":
        for element in type.elements(value):
            yield from _texts(type, element, kinds)
    elif kind in kinds:
        yield type.text(value) or ""


def _read_kinds(flags: Jsonb) -> set[str]:
    kinds = set()
    for flag in flags.root if isinstance(flags.root, list) else [flags.root]:
        if not isinstance(flag, str) or flag.lower() not in (*_JSON_KINDS, "all"):
            raise errors.InvalidParameterValue(
                f"wrong flag in flag array: {JSONB.format(Jsonb(flag))}",
                hint='The flags are "string", "numeric", "boolean", "key" and "all".',
            )
        kinds |= {kind for name, kind in _JSON_KINDS.items() if flag.lower() in (name, "all")}
    return kinds


def _register_documents(type: DocumentType) -> None:
    @configured("to_tsvector", [type], TSVECTOR)
    @configured(f"{type.name}_to_tsvector", [type, JSONB], TSVECTOR)
    def convert(configuration: Configuration, document: Value, flags: Jsonb | None = None) -> bytes:
        sequence: list[bytes | None] = []
        for text in _texts(type, document, {"string"} if flags is None else _read_kinds(flags)):
            lexemes = configuration.lexemes(text)
            # A gap keeps a phrase from matching across two values.
            sequence += [*lexemes, None] if any(lexemes) else lexemes
        return tsvector.of_sequence(sequence)


_register_documents(JSON)
_register_documents(JSONB)

function("length", [TSVECTOR], INT4)(tsvector.size)


@function("strip", [TSVECTOR], TSVECTOR)
def _strip(vector: bytes) -> bytes:
    return build(dict.fromkeys(tsvector.lexemes(vector), ()))


def _weight(letter: str | None) -> int:
    if letter is None:
        raise errors.NullValueNotAllowed("weight array may not contain nulls")
    if not letter or letter.upper() not in WEIGHTS:
        raise errors.InvalidParameterValue(f'unrecognized weight: "{letter}"')
    return WEIGHTS.index(letter.upper())


def _encoded(lexemes: list[Any]) -> set[bytes]:
    return {lexeme.encode() for lexeme in flatten(lexemes) if lexeme is not None}


@function("setweight", [TSVECTOR, CHAR], TSVECTOR)
def _set_weight(vector: bytes, letter: str) -> bytes:
    return tsvector.weighted(vector, _weight(letter))


@function("setweight", [TSVECTOR, CHAR, TEXTS], TSVECTOR)
def _set_weight_of(vector: bytes, letter: str, lexemes: list[Any]) -> bytes:
    changed, chosen = entries(_set_weight(vector, letter)), _encoded(lexemes)
    return build(entries(vector) | {lexeme: changed[lexeme] for lexeme in chosen & changed.keys()})


function("|| tsvector_concat", [TSVECTOR, TSVECTOR], TSVECTOR)(tsvector.concatenate)


@function("ts_delete", [TSVECTOR, TEXTS], TSVECTOR)
def _delete(vector: bytes, lexemes: list[Any]) -> bytes:
    unwanted = _encoded(lexemes)
    return build({word: found for word, found in entries(vector).items() if word not in unwanted})


function("ts_delete", [TSVECTOR, TEXT], TSVECTOR)(lambda vector, lexeme: _delete(vector, [lexeme]))


@function("ts_filter", [TSVECTOR, array_of(CHAR)], TSVECTOR)
def _filter(vector: bytes, letters: list[Any]) -> bytes:
    weights = set(map(_weight, flatten(letters)))
    kept = {word: [n for n in found if n & 3 in weights] for word, found in entries(vector).items()}
    return build({word: found for word, found in kept.items() if found})


@function("tsvector_to_array", [TSVECTOR], TEXTS)
def _to_array(vector: bytes) -> list[str]:
    return [lexeme.decode() for lexeme in tsvector.lexemes(vector)]


@function("array_to_tsvector", [TEXTS], TSVECTOR)
def _from_array(lexemes: list[Any]) -> bytes:
    if None in flatten(lexemes):
        raise errors.NullValueNotAllowed("lexeme array may not contain nulls")
    if "" in flatten(lexemes):
        raise errors.ZeroLengthCharacterString("lexeme array may not contain empty strings")
    return build(dict.fromkeys(_encoded(lexemes), ()))


_ENTRY_COLUMNS = (("lexeme", TEXT), ("positions", array_of(INT2)), ("weights", TEXTS))


@function("unnest", [TSVECTOR], RECORD, form=Form.SET, columns=_ENTRY_COLUMNS)
def _unnest(vector: bytes) -> Iterable[tuple[Value, ...]]:
    return [
        (lexeme.decode(), [n >> 2 for n in found] or None, [WEIGHTS[n & 3] for n in found] or None)
        for lexeme, found in entries(vector).items()
    ]


def _apply(operator: str, *queries: Query, distance: int = 1) -> Query:
    roots = [query.root for query in queries if query.root]
    return Query(operation(operator, roots, [distance]) if roots else None)


_TWO_QUERIES = [TSQUERY, TSQUERY]
function("&& tsquery_and", _TWO_QUERIES, TSQUERY)(lambda a, b: _apply(AND, a, b))
function("|| tsquery_or", _TWO_QUERIES, TSQUERY)(lambda a, b: _apply(OR, a, b))
function("<-> tsquery_phrase", _TWO_QUERIES, TSQUERY)(lambda a, b: _apply(PHRASE, a, b))
function("tsquery_phrase", [*_TWO_QUERIES, INT4], TSQUERY)(
    lambda a, b, distance: _apply(PHRASE, a, b, distance=checked_distance(distance))
)
function("!! tsquery_not", [TSQUERY], TSQUERY)(lambda query: _apply(NOT, query))
function("numnode", [TSQUERY], INT4)(lambda query: count_nodes(query.root))


def _words(query: Query) -> set[bytes]:
    return {lexeme.word for lexeme in operands(query.root)}


function("@>", _TWO_QUERIES, BOOL)(lambda a, b: _words(a) >= _words(b))
function("<@", _TWO_QUERIES, BOOL)(lambda a, b: _words(a) <= _words(b))


def _without_negations(node: Node) -> Node | None:
    if not isinstance(node, Operation):
        return node
    parts = [_without_negations(part) for part in node.parts]
    kept = [part for part in parts if part]
    if node.operator == NOT or not kept or (node.operator == OR and len(kept) < len(parts)):
        return None
    pairs = zip(parts, (0, *node.distances), strict=False)
    return operation(node.operator, kept, [distance for part, distance in pairs if part][1:])


@function("querytree", [TSQUERY], TEXT)
def _indexable_part(query: Query) -> str:
    if query.root is None:
        return ""
    return show(node) if (node := _without_negations(query.root)) else "T"
