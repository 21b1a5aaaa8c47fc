"""Turn sqlglot's tree of a query or write into ours, admitting only the nodes and args listed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.outline import Outline
from sqlvec.sql.parser.query_outline import outline_joins, outline_statement
from sqlvec.sql.parser.reader import Reader, make_room_for_chain

_MODIFIERS = {"with_", "order", "limit", "offset", "locks"}
_CLAUSES = {"distinct", "into", "from_", "joins", "where", "group", "having", "windows"}
_ARGS: dict[type, set[str]] = {
    exp.Select: {"expressions", *_CLAUSES, *_MODIFIERS},
    **{
        kind: {"this", "expression", "distinct", *_MODIFIERS}
        for kind in (exp.Union, exp.Intersect, exp.Except)
    },
    exp.Subquery: {"this"},
    exp.Table: {"this", "joins"},
    exp.Join: {"this", "side", "kind", "method", "on", "using"},
    exp.Insert: {"with_", "this", "expression", "default", "conflict", "returning"},
    exp.OnConflict: {"conflict_keys", "action", "expressions", "where"},
    exp.Update: {"with_", "this", "expressions", "from_", "where", "returning"},
    exp.Delete: {"with_", "this", "using", "where", "returning"},
    exp.Merge: {"with_", "this", "using", "on", "whens", "returning"},
}


def query(reader: Reader) -> s.Query:
    result, _ = _Converter(outline_statement(reader, writes=False)).statement()
    assert isinstance(result, s.Query)
    return result


def query_or_write(reader: Reader) -> s.Query | s.Write:
    return _Converter(outline_statement(reader, writes=True)).statement()[0]


def top_statement(reader: Reader) -> s.Statement:
    """Read what `query_or_write` does, or a SELECT INTO."""
    result, into = _Converter(outline_statement(reader, writes=True)).statement(into_allowed=True)
    if into and isinstance(result, s.Query):
        name, temporary = into
        return s.CreateTableAs(name, (), result, temporary=temporary, position=result.position)
    return result


def joined_tables(reader: Reader) -> s.FromItem:
    select, _ = _Converter(outline_joins(reader)).statement()
    assert isinstance(select, s.Select)
    return select.from_[0]


class _Converter:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.take = outline.take
        self.into: tuple[s.Name, bool] | None = None
        self.into_allowed = False

    def statement(
        self, into_allowed: bool = False
    ) -> tuple[s.Query | s.Write, tuple[s.Name, bool] | None]:
        node = self.admit(self.outline.parse())
        result: s.Query | s.Write
        if isinstance(node, exp.Insert):
            result = self.insert(node)
        elif isinstance(node, exp.Update):
            result = self.update(node)
        elif isinstance(node, exp.Delete):
            result = self.delete(node)
        elif isinstance(node, exp.Merge):
            result = self.merge(node)
        else:
            self.into_allowed = into_allowed
            result = self.query(node)
        self.outline.finish()
        return replace(result, position=self.outline.position), self.into

    def admit(self, node: Any) -> Any:
        if type(node) not in _ARGS:
            raise self.outline.rejection(node)
        for name, value in node.args.items():
            if value and name not in _ARGS[type(node)]:
                raise self.outline.rejection(value if isinstance(value, exp.Expr) else node)
        return node

    def items(self, node: Any, clause: str) -> tuple[Any, ...]:
        """Return the items of a clause that is a list."""
        found = node.args.get(clause)
        return tuple(map(self.take, found.expressions)) if found else ()

    def item(self, node: Any, clause: str, arg: str = "this") -> Any:
        found = node.args.get(clause)
        return self.take(found.args[arg]) if found else None

    def inner(self, nodes: Iterable[Any] | None) -> tuple[Any, ...]:
        return tuple(self.take(node.this) for node in nodes or ())

    def with_(self, node: Any) -> s.With | None:
        if not (found := node.args.get("with_")):
            return None
        tables = tuple(self.take(table.args["alias"]) for table in found.expressions)
        make_room_for_chain(4 * len(tables))  # each may add several nodes to the depth of the plan
        return s.With(tables, bool(found.args.get("recursive")), position=tables[0].position)

    def query(self, node: Any) -> s.Query:
        spine = []  # a loop, because a thousand UNIONs lean to the left
        while isinstance(self.admit(node), exp.SetOperation | exp.Subquery):
            spine.append(node)
            node = node.this
        if not isinstance(node, exp.Select):
            raise self.outline.rejection(node)
        if node.parent and not isinstance(node.parent, exp.Insert) and node.args.get("locks"):
            raise errors.FeatureNotSupported(
                "FOR UPDATE is not allowed with UNION/INTERSECT/EXCEPT",
                position=self.outline.origin(node.args["locks"][0]).position,
            )
        result = self.modified(node, self.select(node))
        for link in reversed(spine):
            if isinstance(link, exp.SetOperation):
                result = self.modified(link, self.set_operation(link, result))
        return result

    def set_operation(self, node: Any, left: s.Query) -> s.Query:
        right = self.query(node.expression)
        every = not node.args.get("distinct")
        return s.SetOperation(node.key, left, right, every, position=right.position)

    def select(self, node: Any) -> s.Query:
        into_allowed, self.into_allowed = self.into_allowed, False
        targets = tuple(self.take(item) for item in node.expressions if type(item) is not exp.Null)
        if targets and isinstance(targets[0], s.Query):
            return targets[0]
        if into := node.args.get("into"):
            if not into_allowed:
                raise errors.SqlSyntaxError(
                    "SELECT ... INTO is not allowed here",
                    position=self.outline.origin(into).position,
                )
            self.into = self.take(into.this)
        distinct, source = node.args.get("distinct"), node.args.get("from_")
        return s.Select(
            targets,
            self.from_list(source.this, node.args.get("joins")) if source else (),
            self.item(node, "where"),
            self.items(node, "group"),
            self.item(node, "having"),
            self.inner(node.args.get("windows")),
            bool(distinct),
            self.items(distinct, "on")[0] if distinct and distinct.args.get("on") else (),
            position=targets[0].position if targets else None,
        )

    def modified(self, node: Any, query: s.Query) -> s.Query:
        """Return `query` with the clauses that any query may have, beside those it has already."""
        if not any(map(node.args.get, _MODIFIERS)):
            return query
        order = node.args.get("order")
        limit, with_ties = self.item(node, "limit", "expression") or (None, query.with_ties)
        clauses = {
            "with_": ("WITH", self.with_(node)),
            "order": ("ORDER BY", self.inner(order and order.expressions)),
            "limit": ("LIMIT", limit),
            "offset": ("OFFSET", self.item(node, "offset", "expression")),
        }
        changes: dict[str, Any] = {}
        for field, (keyword, value) in clauses.items():
            if value and getattr(query, field):
                position = (value[0] if isinstance(value, tuple) else value).position
                raise errors.SqlSyntaxError(
                    f"multiple {keyword} clauses not allowed", position=position
                )
            changes[field] = value or getattr(query, field)
        if with_ties and not changes["order"]:
            raise errors.SqlSyntaxError("WITH TIES cannot be specified without ORDER BY clause")
        locks = (self.take(lock.expressions[0]) for lock in node.args.get("locks") or ())
        locking = (*query.locking, *filter(None, locks))
        return replace(query, with_ties=with_ties, locking=locking, **changes)

    def from_list(self, table: Any, joins: list[Any] | None = None) -> tuple[s.FromItem, ...]:
        """Convert the items of FROM.

        sqlglot lists commas among the joins, but they bind less tightly.
        """
        found = [self.take(self.admit(table))]
        for join in (*(table.args.get("joins") or ()), *(joins or ())):
            (right,) = self.from_list(self.admit(join).this)
            on, using = join.args.get("on"), join.args.get("using")
            if not (on or using or join.kind or join.method):
                found.append(right)
                continue
            columns, using_alias = self.take(using[0]) if using else ((), None)
            found[-1] = s.Join(
                (join.side or join.kind or "inner").lower(),  # type: ignore[arg-type]
                found[-1],
                right,
                self.take(on) if on else None,
                columns,
                natural=bool(join.method),
                using_alias=using_alias,
                position=right.position,
            )
        return tuple(found)

    def insert(self, node: Any) -> s.Insert:
        head: s.Insert = self.take(node.this)
        conflict = None
        if found := node.args.get("conflict"):
            (target,) = self.inner(self.admit(found).args["conflict_keys"])
            assignments = self.inner(found.expressions)
            conflict = replace(target, assignments=assignments, where=self.item(found, "where"))
        return replace(
            head,
            source=self.query(node.expression) if node.expression else None,
            on_conflict=conflict,
            returning=self.items(node, "returning"),
            with_=self.with_(node),
        )

    def update(self, node: Any) -> s.Update:
        source = node.args.get("from_")
        return s.Update(
            self.take(node.this),
            self.inner(node.expressions),
            self.from_list(source.this) if source else (),
            self.item(node, "where"),
            self.items(node, "returning"),
            self.with_(node),
        )

    def merge(self, node: Any) -> s.Merge:
        head: s.Merge = self.take(node.this)
        return replace(
            head,
            clauses=tuple(
                self.take(when.args["condition"]) for when in node.args["whens"].expressions
            ),
            returning=self.items(node, "returning"),
            with_=self.with_(node),
        )

    def delete(self, node: Any) -> s.Delete:
        return s.Delete(
            self.take(node.this),
            tuple(item for table in node.args.get("using") or () for item in self.from_list(table)),
            self.item(node, "where"),
            self.items(node, "returning"),
            self.with_(node),
        )
