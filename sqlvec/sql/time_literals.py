"""Fixes the meaning of the dates and times that a view spells out, as its text is bound anew."""

from dataclasses import replace

from sqlvec.catalog.names import Names
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.coercion import Quoted
from sqlvec.sql.binder.results import bind_query
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.parser import parse
from sqlvec.sql.parser.tokens import Kind, Lexer
from sqlvec.types.text import quote_literal


def with_absolute_times(source: str, names: Names) -> str:
    """Return a query's text with no literal that depends on the time zone, DateStyle or the clock.

    In Tokyo, `at > '2020-01-01'` becomes `at > '2020-01-01 00:00:00+09'`.
    """
    text = replace(Scope.outermost(names, inline=False).text, notes={})
    (query,) = parse(source).statements
    assert isinstance(query, s.Query)
    bind_query(query, Scope(text))
    meanings = (note.meaning for note in (text.notes or {}).values())
    bound = {literal.position: literal for literal in meanings if isinstance(literal, Quoted)}
    by_text = {literal.text: literal for literal in bound.values() if literal.read_late_as}
    for token in reversed(Lexer(source, placeholders=False).tokens):
        # A subquery that repeats a key of GROUP BY is bound only once, and must still repeat it.
        literal = bound.get(token.position) or by_text.get(token.text)
        if token.kind is Kind.STRING and literal and literal.read_late_as:
            type = literal.read_late_as[0]
            absolute = quote_literal(type.format(type.parse(token.text)))
            source = source[: token.start] + absolute + source[token.end :]
    return source
