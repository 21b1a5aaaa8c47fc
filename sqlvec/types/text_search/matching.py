"""Whether a document satisfies a query: the `@@` operator, and look-ups in an inverted index."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from sqlvec.types.base import Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.operator_classes import (
    EVERYTHING,
    AtLeast,
    Lookup,
    OperatorClass,
    Term,
    all_of,
    any_of,
    register_operator_class,
)
from sqlvec.types.registry import Bulk, Volatility, function
from sqlvec.types.text import TEXT
from sqlvec.types.text_search import tsvector
from sqlvec.types.text_search.bulk_search import scan
from sqlvec.types.text_search.configurations import configuration, default_oid
from sqlvec.types.text_search.query import AND, NOT, OR, PHRASE, Lexeme, Node, Query
from sqlvec.types.text_search.tsquery import TSQUERY, all_words
from sqlvec.types.text_search.tsvector import TSVECTOR

# Where a lexeme is in some document. None if it is there, but its positions were stripped.
Locate = Callable[[Lexeme], Collection[int] | None]


class Places(NamedTuple):
    """The positions at which part of a phrase ends, or if `negated` does not."""

    ends: frozenset[int] = frozenset()
    negated: bool = False
    width: int = 0  # from its start to its end

    def __bool__(self) -> bool:
        return self.negated or bool(self.ends)


def _combine(operator: str, left: Places, right: Places, distance: int) -> Places:
    if operator == OR and not (left and right):
        return left or right or Places()
    if not (left and right):
        return Places()
    if operator == PHRASE:
        width, shifts = left.width + distance + right.width, (distance + right.width, 0)
    else:
        width = max(left.width, right.width)
        shifts = (width - left.width, width - right.width)
    a, b = (
        frozenset([end + shift for end in side.ends]) if shift else side.ends
        for side, shift in zip((left, right), shifts, strict=True)
    )
    # By De Morgan's law, OR is AND with both sides and the result negated.
    flip = operator == OR
    without_a, without_b = left.negated != flip, right.negated != flip
    if without_a and without_b:
        return Places(a | b, not flip, width)
    return Places(b - a if without_a else a - b if without_b else a & b, flip, width)


def places(node: Node, locate: Locate) -> Places | None:
    """Find where a part of a phrase ends, or return None if that needs stripped positions."""
    if isinstance(node, Lexeme):
        positions = locate(node)
        return None if positions is None else Places(frozenset(positions))
    found = places(node.parts[0], locate)
    if node.operator == NOT:
        return None if found is None else found._replace(negated=not found.negated)
    for index, part in enumerate(node.parts[1:]):
        if node.operator != OR and found is not None and not found:
            return Places()
        other = places(part, locate)
        if found is not None and other is not None:
            distance = node.distances[index] if node.distances else 0
            found = _combine(node.operator, found, other, distance)
        else:
            found = Places() if node.operator != OR and other is not None and not other else None
    return found


def holds(node: Node, locate: Locate) -> bool:
    if isinstance(node, Lexeme):
        positions = locate(node)
        return positions is None or bool(positions)
    if node.operator == PHRASE:
        return bool(places(node, locate))
    if node.operator == NOT:
        return not holds(node.parts[0], locate)
    return (all if node.operator == AND else any)(holds(part, locate) for part in node.parts)


def _locate_in(vector: bytes, lexeme: Lexeme) -> list[int] | None:
    entries = [packed for _, packed in tsvector.find(vector, lexeme.key)]
    if b"" in entries:
        return None
    occurrences = [found for packed in entries for found in tsvector.unpack(packed)]
    return [found >> 2 for found in occurrences if lexeme.allows(found)]


def _is_plain(node: Node) -> bool:
    return isinstance(node, Lexeme) and not node.weights


def _compile(node: Node) -> Callable[[bytes], bool]:
    """Return a test of a tsvector that reads positions only where it must."""
    if isinstance(node, Lexeme):
        key = node.key
        if node.weights:
            return lambda vector: holds(node, partial(_locate_in, vector))
        return lambda vector: key in vector
    keys = [part.key for part in node.parts if isinstance(part, Lexeme)]
    if node.operator == PHRASE:
        return lambda vector: (
            all(map(vector.__contains__, keys)) and holds(node, partial(_locate_in, vector))
        )
    tests = [_compile(part) for part in node.parts]
    if node.operator == NOT:
        return lambda vector: not tests[0](vector)
    combine = all if node.operator == AND else any
    if all(map(_is_plain, node.parts)):
        return lambda vector: combine(map(vector.__contains__, keys))
    return lambda vector: combine(test(vector) for test in tests)


def _all_match(vectors: Column, query: Query) -> Column | None:
    if (root := query.root) is None:
        return None
    return scan(vectors, query, lambda documents: documents.satisfy(root))


@function("@@ @@@ ts_match_vq", [TSVECTOR, TSQUERY], BOOL, bulk=Bulk(0, _all_match))
def _matches(vector: bytes, query: Query) -> bool:
    if len(vector) > tsvector.MOST_SCANNED and query.root is not None:
        return holds(query.root, partial(_locate_in, vector))
    return query.root is not None and query.derived(_compile)(vector)


@function(
    "@@ @@@ ts_match_qv",
    [TSQUERY, TSVECTOR],
    BOOL,
    bulk=Bulk(1, lambda query, vectors: _all_match(vectors, query)),
)
def _is_matched_by(query: Query, vector: bytes) -> bool:
    return _matches(vector, query)


@function("@@", [TEXT, TSQUERY], BOOL, volatility=Volatility.STABLE)
def _text_matches(text: str, query: Query) -> bool:
    return _matches(tsvector.of_sequence(configuration(default_oid()).lexemes(text)), query)


@function("@@", [TEXT, TEXT], BOOL, volatility=Volatility.STABLE)
def _text_matches_words(text: str, words: str) -> bool:
    return _text_matches(text, all_words(configuration(default_oid()), words))


def _lookup(node: Node) -> Lookup:
    """Return the index look-up for a query.

    The index knows which lexemes a row has, but not where, how heavy, or which it lacks.
    """
    if isinstance(node, Lexeme):
        return Lookup(Term(node.word, node.prefix), exact=not node.weights)
    if node.operator == NOT:
        return Lookup(EVERYTHING)
    parts = [_lookup(part) for part in node.parts]
    match = (any_of if node.operator == OR else all_of)(part.match for part in parts)
    return Lookup(match, exact=node.operator != PHRASE and all(part.exact for part in parts))


def _query_lookup(type: Type, query: Query) -> Lookup:
    return query.derived(_lookup) if query.root else Lookup(AtLeast(1, ()), exact=True)


register_operator_class(
    OperatorClass(
        "tsvector_ops",
        ("gin", "gist"),
        TSVECTOR,
        default=True,
        entries=lambda type, vector: tsvector.lexemes(vector),
        lookups={"@@": _query_lookup, "@@@": _query_lookup},
    )
)
