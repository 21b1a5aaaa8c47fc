"""What names mean at one point of a statement, and what binding it has gathered so far."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple, Protocol, TypeVar

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.limits.stack import make_room
from sqlvec.schema import FunctionDef, Pin, TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.parameters import Parameters
from sqlvec.sql.binder.variables import Variables
from sqlvec.sql.tree import free_columns

T = TypeVar("T")

MAX_NESTED, MAX_EXPANSIONS = 100, 10_000  # views and SQL functions, in one statement
_USUALLY_NESTED = 2  # which Python's default recursion limit allows for


@dataclass(slots=True)
class Uses:
    """The objects that a text names itself, by oid. Views and functions answer for their own."""

    relations: set[int] = field(default_factory=set)
    columns: set[tuple[int, int]] = field(default_factory=set)  # a relation, and a column's id
    functions: set[int] = field(default_factory=set)
    types: set[int] = field(default_factory=set)
    keys: set[int] = field(default_factory=set)  # primary keys by which GROUP BY omits columns
    pins: dict[str, Pin] = field(default_factory=dict)


@dataclass(slots=True)
class Statement:
    """What is learnt about the statement as a whole."""

    parameters: Parameters
    root: s.Statement | None = None
    locks_rows: bool = False
    checks_function: bool = False  # it is CREATE FUNCTION, which calls nothing
    written: set[int] = field(default_factory=set)  # the oids of the tables bound as targets
    has_target: bool = False  # whether the root's own is among them
    expansions: int = 0  # of views and SQL functions
    # Whether outer joins mark their real rows. That has a cost, so it is done once it is asked for.
    marks_rows: bool = False
    wants_marks: bool = False

    @property
    def may_write_any(self) -> bool:
        """Whether it is too early to tell what is written, as in a default or before the target."""
        return self.root is None or (isinstance(self.root, s.Write) and not self.has_target)


class Note(NamedTuple):
    """What a node of the syntax tree turned out to mean, and where."""

    node: s.Node
    meaning: Any
    scope: Scope


@dataclass(frozen=True, slots=True)
class Text:
    """The SQL being bound: the statement's own, or that of a view or function within it."""

    statement: Statement
    names: Names
    uses: Uses = field(default_factory=Uses)
    pins: Mapping[str, Pin] = field(default_factory=dict)
    function: FunctionDef | None = None
    arguments: Sequence[e.Expr] = ()  # of `function`
    expanding: tuple[int, ...] = ()  # the oids of the views and functions around this text
    inline: bool = True  # whether its calls of SQL functions become their bodies
    variables: Variables | None = None  # of the program that it is part of
    notes: dict[int, Note] | None = None  # by the `id` of each node, if the text is to be shown

    @property
    def is_direct(self) -> bool:
        """Whether it is a statement's own text, as opposed to any that is stored."""
        is_stored = self.expanding or self.pins or not self.names.reads_bodies
        return self.statement.root is not None and not is_stored

    def around(self, oid: int) -> tuple[int, ...]:
        """Return the `expanding` of a view or function that this text uses."""
        self.statement.expansions += 1
        if len(self.expanding) >= MAX_NESTED or self.statement.expansions > MAX_EXPANSIONS:
            raise errors.StatementTooComplex(
                "statement expands too many views and functions",
                hint=f"They may be nested {MAX_NESTED} deep, and used {MAX_EXPANSIONS} times.",
            )
        if len(self.expanding) > _USUALLY_NESTED:
            make_room()
        return (*self.expanding, oid)


@dataclass(frozen=True, slots=True)
class Field:
    """A column under the name by which a query knows it."""

    name: str
    value: e.Expr
    origins: tuple[tuple[int, int], ...] = ()  # what naming it adds to `Uses.columns`


@dataclass(frozen=True, slots=True)
class Relation:
    """An entry of FROM."""

    name: str | None
    fields: tuple[Field, ...]
    schema: str | None = None  # if it goes by its own name, which the schema may then qualify
    scan: p.Scan | None = None  # if it is a table
    definition: TableDef | ViewDef | None = None  # which gives its rows a type of their own
    qualified_only: bool = False  # as for the inputs of a join, whose own columns come first
    nullable: bool = False  # an outer join may put NULLs in place of its row
    scalar: bool = False  # a function of one value, for which its name stands
    forbidden: bool = False  # within sight of a LATERAL item, which may not use it
    system: tuple[Field, ...] = ()  # such as `ctid`; no star stands for them
    # With a `definition`, the fields of its whole row: they follow neither aliases nor pins.
    row: tuple[Field, ...] = ()
    missing: e.Expr | None = None  # whether it has no row, if that is known apart from the fields

    def find(self, name: str) -> list[Field]:
        found = [field for field in self.fields if field.name == name]
        return found or [field for field in self.system if field.name == name]


@dataclass(frozen=True, slots=True)
class Query:
    """A plan, with a name for each of its columns."""

    plan: p.Plan
    names: tuple[str, ...]
    returns_rows: bool = True


class Cte(Protocol):
    """An entry of WITH, as FROM sees it."""

    def scan(self) -> Query:
        """Return a new scan of its rows."""


WindowKey = tuple[tuple[e.Expr, ...], tuple[e.SortKey, ...], p.Frame]


@dataclass(slots=True)
class Block:
    """Calls that one SELECT computes in nodes of their own. Expressions use their results."""

    aggregates: dict[e.AggregateCall, e.ColumnRef] = field(default_factory=dict)
    groupings: dict[tuple[e.Expr, ...], e.ColumnRef] = field(default_factory=dict)
    windows: dict[WindowKey, dict[e.AggregateCall, e.ColumnRef]] = field(default_factory=dict)
    sets: dict[e.Call, e.ColumnRef] = field(default_factory=dict)
    named_windows: dict[str, s.Window] = field(default_factory=dict)
    subquery_names: dict[int, str] = field(default_factory=dict)  # by the `id` of the syntax node
    # Those in GROUP BY are bound once, so that they are equal wherever else they are written.
    key_subqueries: dict[s.Subquery, Query | None] = field(default_factory=dict)
    merge_action: str | None = None  # in the RETURNING of a MERGE

    @property
    def aggregate_ids(self) -> set[int]:
        return {column.id for column in (*self.aggregates.values(), *self.groupings.values())}

    @property
    def window_ids(self) -> set[int]:
        return {column.id for calls in self.windows.values() for column in calls.values()}


@dataclass(frozen=True, slots=True)
class Scope:
    text: Text
    parent: Scope | None = None  # that of the expression or FROM item that this query stands in
    relations: tuple[Relation, ...] = ()
    ctes: Mapping[str, Cte] = field(default_factory=dict)
    clause: clauses.Clause = clauses.VALUE
    block: Block = field(default_factory=Block)

    @staticmethod
    def outermost(names: Names, inline: bool = True) -> Scope:
        """Return a scope for SQL that has no parameters."""
        return Scope(Text(Statement(Parameters(())), names, inline=inline))

    @property
    def names(self) -> Names:
        return self.text.names

    def noted(self, node: s.Node, meaning: T) -> T:
        if self.text.notes is not None:
            self.text.notes[id(node)] = Note(node, meaning, self)
        return meaning

    def nested(self) -> Scope:
        return Scope(self.text, self, ctes=self.ctes)

    def within(self, clause: clauses.Clause) -> Scope:
        return replace(self, clause=clause)

    def seeing(self, relations: Sequence[Relation]) -> Scope:
        return replace(self, relations=tuple(relations))

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def column_ids(self) -> set[int]:
        """Return the ids of the columns that this level's own FROM provides."""
        ids: set[int] = set()
        for relation in self.relations:
            ids.update(column.id for column in (relation.scan.outputs if relation.scan else ()))
            for value in (column.value for column in relation.fields):
                ids.update([value.id] if isinstance(value, e.ColumnRef) else free_columns(value))
        return ids

    def use(self, field: Field) -> e.Expr:
        self.text.uses.columns.update(field.origins)
        return field.value

    def local_field(self, name: str) -> Field | None:
        """Return the column of this level's own FROM that an unqualified name means."""
        found = [(r, f) for r in self.relations if not r.qualified_only for f in r.find(name)]
        if len(found) > 1:
            raise errors.AmbiguousColumn(f'column reference "{name}" is ambiguous')
        return next((field for relation, field in found if _allowed(relation)), None)

    def find_field(self, name: str) -> Field | None:
        return next(filter(None, (scope.local_field(name) for scope in self.outwards())), None)

    def find_relation(self, qualifier: Sequence[str]) -> Relation | None:
        *schema, name = qualifier
        for scope in self.outwards():
            found = [r for r in scope.relations if r.name == name and schema in ([], [r.schema])]
            if len(found) > 1:
                raise errors.AmbiguousAlias(f'table reference "{name}" is ambiguous')
            if found:
                return _allowed(found[0])
        return None

    def relation(self, qualifier: Sequence[str]) -> Relation:
        if len(qualifier) > 2:
            raise errors.unsupported("a name qualified by a database")
        if found := self.find_relation(qualifier):
            return found
        name = qualifier[-1]
        for relation in self._visible_relations():
            if relation.scan and relation.scan.table.name == name != relation.name:
                raise errors.UndefinedTable(
                    f'invalid reference to FROM-clause entry for table "{name}"',
                    hint=f'Perhaps you meant to reference the table alias "{relation.name}".',
                )
        raise errors.UndefinedTable(f'missing FROM-clause entry for table "{name}"')

    def no_such_column(self, parts: Sequence[str]) -> errors.Error:
        known = {
            field.name: f"{relation.name}.{field.name}"
            for relation in self._visible_relations()
            for field in relation.fields
            if relation.name
        }
        close = get_close_matches(parts[-1], known, n=1, cutoff=0.7)
        hint = f'Perhaps you meant to reference the column "{known[close[0]]}".' if close else None
        written = ".".join(parts) if len(parts) > 1 else f'"{parts[0]}"'
        return errors.UndefinedColumn(f"column {written} does not exist", hint=hint)

    def _visible_relations(self) -> Iterator[Relation]:
        return (relation for scope in self.outwards() for relation in scope.relations)


def _allowed(relation: Relation) -> Relation:
    if relation.forbidden:
        raise errors.InvalidColumnReference(
            f'invalid reference to FROM-clause entry for table "{relation.name}"',
            detail="The combining JOIN type must be INNER or LEFT for a LATERAL reference.",
        )
    return relation
