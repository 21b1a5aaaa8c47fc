"""The binary forms of tsvector and tsquery."""

import struct
from collections.abc import Iterator

from sqlvec.types.text_search import query, tsvector
from sqlvec.types.text_search.configurations import LONGEST_LEXEME
from sqlvec.types.text_search.query import Lexeme, Node, Query
from sqlvec.types.text_search.tsquery import TsqueryType
from sqlvec.types.wire.forms import Form, Unpacker, binary_form, decode_text

_LEXEME, _OPERATOR = 1, 2
_CODES = {query.NOT: 1, query.AND: 2, query.OR: 3, query.PHRASE: 4}
_OPERATORS = {code: operator for operator, code in _CODES.items()}


@binary_form.register
def _vector(type: tsvector.TsvectorType) -> Form:
    """Return the binary form of tsvector.

    An occurrence has its weight in the top two bits, where ours has it in the bottom two.
    """

    def send(vector: bytes) -> bytes:
        parts = [tsvector.size(vector).to_bytes(4)]
        for lexeme, found in tsvector.entries(vector).items():
            turned = [each >> 2 | (each & 3) << 14 for each in found]
            parts += [lexeme, struct.pack(f">xH{len(turned)}H", len(turned), *turned)]
        return b"".join(parts)

    def receive(data: bytes) -> bytes:
        source = Unpacker(data)
        occurrences: dict[bytes, list[int]] = {}
        for _ in range(source.number("I")):
            found = occurrences.setdefault(_read_word(source), [])
            found += [(each & 0x3FFF) << 2 | each >> 14 for each in source.counted("H")]
            if min(found, default=4) < 4:
                raise ValueError("positions count from 1")
        source.end()
        return tsvector.build(occurrences)

    return Form(send, receive)


def _read_word(source: Unpacker) -> bytes:
    word = source.terminated()
    if not decode_text(word) or len(word) > LONGEST_LEXEME:
        raise ValueError("not a lexeme")
    return word


@binary_form.register
def _query(type: TsqueryType) -> Form:
    return Form(_send_query, _receive_query)


def _send_query(value: Query) -> bytes:
    items = list(_items(value.root)) if value.root else []
    return len(items).to_bytes(4) + b"".join(items)


def _items(node: Node) -> Iterator[bytes]:
    """List a query's items, each operator before its right operand and that before its left."""
    if isinstance(node, Lexeme):
        yield bytes([_LEXEME, node.weights, node.prefix]) + node.word + b"\0"
        return
    for position in reversed(range(len(node.parts))):
        if position or node.operator == query.NOT:
            distance = node.distances[position - 1].to_bytes(2) if node.distances else b""
            yield bytes([_OPERATOR, _CODES[node.operator]]) + distance
        yield from _items(node.parts[position])


def _receive_query(data: bytes) -> Query:
    source = Unpacker(data)
    items = [_read_item(source) for _ in range(source.number("I"))]
    source.end()
    stack: list[Node] = []
    for item in reversed(items):
        if isinstance(item, Lexeme):
            stack.append(item)
            continue
        operator, distances = item
        if len(stack) < (count := 1 if operator == query.NOT else 2):
            raise ValueError("an operand is missing")
        stack[-count:] = [query.operation(operator, stack[-count:], distances)]
    if len(stack) > 1:
        raise ValueError("an operator is missing")
    return Query(stack[0] if stack else None)


def _read_item(source: Unpacker) -> Lexeme | tuple[str, tuple[int, ...]]:
    kind, code = source.numbers("BB")
    if kind == _LEXEME and code < 16:
        is_prefix = bool(source.number("B"))
        return Lexeme(_read_word(source), code, is_prefix)
    if kind != _OPERATOR or code not in _OPERATORS:
        raise ValueError("not an item")
    if _OPERATORS[code] == query.PHRASE:
        return query.PHRASE, (query.checked_distance(source.number("H")),)
    return _OPERATORS[code], ()
