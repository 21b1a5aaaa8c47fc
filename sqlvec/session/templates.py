"""Plans for statements that differ only in their literals, as a script's do, and some drivers'.

    SELECT title FROM docs WHERE id = 7 LIMIT 1
    SELECT title FROM docs WHERE id = 8 LIMIT 1    ->    ... WHERE id = $1 LIMIT 1

Only literals that have been seen to vary become parameters. A template is used only once it has
been bound beside a real statement, under the present catalog, and has come out the same.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.session.arguments import Arguments
from sqlvec.session.core import SessionCore
from sqlvec.session.parameters import reader
from sqlvec.session.plan_cache import PlanCache, common, parsed
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Context, Result
from sqlvec.session.statement import Statement
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.binder import Bindable, Bound, bind
from sqlvec.sql.binder.coercion import fold
from sqlvec.sql.binder.scalars import integer_type
from sqlvec.sql.parser import parse
from sqlvec.sql.parser.tokenizer import NUMBER_LIST, is_number_list
from sqlvec.sql.syntax import Script
from sqlvec.sql.tree import Node, transform, walk
from sqlvec.types.arrays import array_of
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.number_lists import literals_type
from sqlvec.types.numeric import NUMERIC

_LONGEST, _MOST_LITERALS = 1 << 20, 5000
_PLANNED = re.compile(r"\s*(?:select|insert|update|delete|with)\b", re.IGNORECASE)
_NUMBER = r"[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]++)?+(?![\w.])"
_TOKEN = re.compile(
    rf"""((?<![\w&])(?:'[^']*+(?:''[^']*+)*+'|"[^"]*+")"""
    rf"|(?<![\w.])(?i:array) ?{NUMBER_LIST}"
    rf"|(?<=[\s(,])-{_NUMBER}(?!\s*::)|(?<![\w.]){_NUMBER})"
)
# After any of these, `_TOKEN` could mistake what is a literal.
_UNREAD = re.compile(r"""['"$]|--|/\*""")


def _kind(token: str) -> Type | str:
    """Return a literal's type, or the token itself if no parameter can stand for it."""
    if token[-1] == "]":
        listed = token[token.index("[") :]
        return array_of(literals_type(listed[1:-1])) if is_number_list(listed) else token
    if token[0] in "'\"":
        return UNKNOWN if token[0] == "'" else token
    return (token.lstrip("-").isdigit() and integer_type(token)) or NUMERIC


def _value(token: str, type: Type) -> str | int:
    if type is UNKNOWN:
        return token[1:-1].replace("''", "'")
    if token[-1] == "]":
        return f"{{{token[token.index('[') + 1 : -1]}}}"
    return token if type is NUMERIC else int(token)


@dataclass(slots=True)
class _Proof:
    """The definitions and settings under which some session has found a template good."""

    under: object = None


@dataclass(eq=False, slots=True)
class Template:
    plans: Plans
    types: tuple[Type, ...]
    proof: _Proof
    context: Context | None = None  # under which it was found good
    is_bad: bool = False


class Instance(NamedTuple):
    sql: str
    template: Template
    values: list[Any]

    def literal_statement(self) -> Bindable:
        (statement,) = parse(self.sql).statements
        assert isinstance(statement, Bindable)
        return statement

    def run(self, session: SessionCore, arguments: Arguments) -> Result:
        session.transaction.start_statement()
        if not self.is_faithful(session.context()):
            return Plans(self.literal_statement()).run(session, arguments)
        literals = Arguments(self.values, self.template.types, is_whole=arguments.is_whole)
        try:
            return self.template.plans.run(session, literals)
        except (errors.DataError, errors.ProgrammingError):
            bind(self.literal_statement(), session.names())  # its error shows the literal's place
            raise

    def is_faithful(self, context: Context) -> bool:
        """Return whether the template's plan is this statement's, and as good for other values."""
        template = self.template
        if template.context is context or template.is_bad:
            return not template.is_bad
        names = context.names()
        under = names.shared.objects, names.temporary.objects, context.settings
        if template.proof.under != under:
            literal = bind(self.literal_statement(), context.names())
            try:
                general = bind(template.plans.statement, context.names(), template.types)
                values = [
                    reader(t)(v) for t, v in zip(general.parameter_types, self.values, strict=True)
                ]
                is_same = [*_outline(literal, ())] == [*_outline(general, values)]
                template.is_bad = not is_same or _depends_on_values(general)
            except errors.Error as error:
                if isinstance(error, errors.OperationalError):  # it was stopped
                    raise
                template.is_bad = True
            if not template.is_bad:
                template.proof.under = under
        template.context = context
        return not template.is_bad


@dataclass(slots=True)
class _Form:
    """Statements with the same text between their literals."""

    fixed: dict[int, int]  # by its position, the hash of each literal that has never varied
    varying: Sequence[int] = ()
    template: Template | None = None


class Templates:
    def __init__(self, cache: PlanCache) -> None:
        self._cache = cache

    def instance(self, sql: str) -> Statement | None:
        """Note a text that is not cached, and give it as a template's instance if it is one."""
        if len(sql) > _LONGEST or not _PLANNED.match(sql):
            return None
        parts = _TOKEN.split(sql, _MOST_LITERALS + 1)
        tokens, between = parts[1::2], "\0".join(parts[::2])
        if not 0 < len(tokens) <= _MOST_LITERALS or _UNREAD.search(between) or "\0" in sql:
            return None
        kinds = tuple(map(_kind, tokens))
        if (form := self._cache.get(key := (_Form, between, kinds))) is None:
            self._cache.put(key, _Form(dict(enumerate(map(hash, tokens)))), between, None)
            return None
        if changed := [at for at, was in form.fixed.items() if hash(tokens[at]) != was]:
            for at in changed:
                del form.fixed[at]
            form.varying = sorted([*form.varying, *changed])
            form.template = _template(parts, form.varying, kinds)
            self._cache.put(key, form, between, form.template and form.template.plans)
        if (template := form.template) is None or template.is_bad:
            return None
        values = map(_value, map(tokens.__getitem__, form.varying), template.types)
        script = Script((template.plans.statement,))
        return Statement.of(sql, script, Instance(sql, template, list(values)).run, template.plans)


def _template(parts: list[str], varying: Sequence[int], kinds: Sequence[Any]) -> Template | None:
    for number, at in enumerate(varying, 1):
        parts[2 * at + 1] = f"${number} "
    try:
        statements = parsed(sql := "".join(parts), False).statements
    except errors.Error:  # the statement's own parsing reports what is wrong with it
        return None
    if len(statements) != 1 or not isinstance(statements[0], Bindable):
        return None
    types = tuple(kinds[at] for at in varying)
    return Template(Plans(statements[0]), types, common((_Proof, sql, types), sql, _Proof))


def _outline(bound: Bound, values: Sequence[Any]) -> Iterator[object]:
    """Yield all that a literal or a parameter could change, with constants for both."""

    def settled(node: Node) -> Node:
        if isinstance(node, e.Param):
            return e.Const(node.type, values[node.index])
        if isinstance(node, e.Cast) and (text := e.deferred_literal(node)) is not None:
            return e.Const(node.type, node.type.parse(text))
        return fold(node) if isinstance(node, e.Cast) else node

    yield bound.column_names, [column.type for column in bound.plan.columns]
    numbers: dict[int, int] = {}
    for node in walk(transform(bound.plan, settled)):
        match node:
            case e.ColumnRef():
                yield numbers.setdefault(node.id, len(numbers))
            case e.Const():
                yield node
            case _:
                yield type(node), getattr(node, "type", None), getattr(node, "function", None)


def _depends_on_values(bound: Bound) -> bool:
    """Return whether the planner would do better with literals, for an index or in a join."""
    nodes = list(walk(bound.plan))
    tables = (node.table for node in nodes if isinstance(node, p.Scan))
    indexed = (column.expression or "" for table in tables for column in table.columns)
    has_joins = any(isinstance(node, p.Join) for node in nodes)
    series = (call for node in nodes if isinstance(node, p.Unnest) for call in node.calls)
    return (
        any(_TOKEN.search(text) for text in indexed)
        or any(type.name in e.NAMES_OF_OBJECTS for type in bound.parameter_types)
        or (has_joins and any(isinstance(n, e.Param) for call in series for n in walk(call)))
    )
