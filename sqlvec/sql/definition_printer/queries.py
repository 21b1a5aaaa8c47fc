"""Queries, in the layout that PostgreSQL gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlvec.catalog.names import Names
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.results import UNNAMED, column_name
from sqlvec.sql.binder.scope import Text
from sqlvec.sql.definition_printer.sources import STEP, SourcePrinter, name_list
from sqlvec.sql.deparse import direction
from sqlvec.types.text import TEXT, quote_identifier


def _is_untyped(node: s.Expr) -> bool:
    return isinstance(node, s.Literal) and node.kind in ("string", "null")


def _has_tail(node: s.Query) -> bool:
    return bool(node.with_ or node.order or node.limit or node.offset or node.locking)


@dataclass(frozen=True, eq=False)
class _Target:
    """A result column."""

    text: str
    key: str | None  # its text as a key of GROUP BY or ORDER BY
    name: str  # by which its own query knows it
    label: str  # what it is to be called
    written: s.Expr | None = None
    value: e.Expr | None = None
    is_named: bool = False  # its text gives it its label

    def labelled(self, named: bool) -> str:
        if self.is_named or (self.label == UNNAMED and not named):
            return self.text
        return f"{self.text} AS {quote_identifier(self.label)}"


class QueryPrinter(SourcePrinter):
    def __init__(self, names: Names, text: Text, source: str, pretty: bool) -> None:
        super().__init__(names, text, source, pretty)
        self._depth = 0

    def subquery(self, node: s.Query) -> str:
        return f"({self.query(node, named=False)})"

    def query(self, node: s.Query, names: Sequence[str] = (), named: bool = True) -> str:
        """Print a query.

        `names` replace those of its columns. Unless `named`, nothing reads them.
        """
        if self.note(node) is None:  # a subquery that repeats a key of GROUP BY is bound once
            equals = (note.node for note in (self.text.notes or {}).values() if note.node == node)
            node = next((equal for equal in equals if isinstance(equal, s.Query)), node)
        outside = self.indent, self._qualify, self._outer_items
        self._outer_items, common_tables = len(self._items), len(self._common_tables)
        self._depth += 1
        text = self._with(node.with_) if node.with_ else ""
        if isinstance(node, s.Select):
            text += self._select(node, names, named)
        elif isinstance(node, s.SetOperation):
            text += self._set_operation(node, names, named) + self._order_by_position(node)
        else:
            assert isinstance(node, s.Values)
            text += self._values(node, names)
        text += self._limits(node)
        self._depth -= 1
        del self._items[self._outer_items :], self._common_tables[common_tables:]
        self.indent, self._qualify, self._outer_items = outside
        return text

    def _with(self, node: s.With) -> str:
        self._common_tables += [table.name for table in node.tables]
        self.indent += STEP
        tables = ", ".join(map(self._common_table, node.tables))
        self.indent -= STEP
        return f" WITH {'RECURSIVE ' * node.recursive}{tables}{self.line()}"

    def _common_table(self, node: s.CommonTable) -> str:
        assert isinstance(node.statement, s.Query)  # a view cannot write
        text = quote_identifier(node.name) + (
            f"({name_list(node.columns)})" if node.columns else ""
        )
        how = {None: "", True: "MATERIALIZED ", False: "NOT MATERIALIZED "}[node.materialized]
        text += f" AS {how}({self.line()}{self.query(node.statement)}{self.line()})"
        if search := node.search:
            text += f" SEARCH {'DEPTH' if search.depth_first else 'BREADTH'} FIRST"
            text += f" BY {name_list(search.columns)} SET {quote_identifier(search.into)}"
        if cycle := node.cycle:
            text += f" CYCLE {name_list(cycle.columns)} SET {quote_identifier(cycle.mark)}"
            if cycle.marked and cycle.unmarked:
                text += f" TO {self.expression(cycle.marked)}"
                text += f" DEFAULT {self.expression(cycle.unmarked)}"
            text += f" USING {quote_identifier(cycle.path)}"
        return text

    def _set_operation(self, node: s.SetOperation, names: Sequence[str], named: bool) -> str:
        def arm(part: s.Query, named: bool) -> str:
            same = (node.operator, node.all)
            chains = part is node.left and isinstance(part, s.SetOperation)
            chains = (
                chains and isinstance(part, s.SetOperation) and (part.operator, part.all) == same
            )
            if _has_tail(part) or (isinstance(part, s.SetOperation) and not chains):
                return f"({self.query(part, names, named)})"
            return self.query(part, names, named)

        operator = node.operator.upper() + " ALL" * node.all
        left, right = arm(node.left, named), arm(node.right, False)
        return f"{left}{self.line()}{operator}{self.line()}{right}"

    def _order_by_position(self, node: s.Query) -> str:
        names = getattr(self.meaning(node), "names", ())

        def key(item: s.SortItem) -> str:
            match item.expression:
                case s.ColumnName((name,)) if name in names:
                    return str(names.index(name) + 1)
            return self.sort_key(item.expression)

        keys = ", ".join(key(item) + direction(item) for item in node.order)
        return f"{self.line(2)}ORDER BY {keys}" if keys else ""

    def _values(self, node: s.Values, names: Sequence[str]) -> str:
        query = self.meaning(node)
        types = [column.type for column in query.plan.columns] if query else []
        rows = (
            ",".join(
                self.typed(cell, types[i] if len(types) == len(row) and _is_untyped(cell) else None)
                for i, cell in enumerate(row)
            )
            for row in node.rows
        )
        text = f" VALUES {', '.join(f'({row})' for row in rows)}{self._order_by_position(node)}"
        if not names or (query and tuple(names) == query.names):
            return text
        targets = (f"column{i} AS {quote_identifier(name)}" for i, name in enumerate(names, 1))
        return f' SELECT {", ".join(targets)}{self.line(3)}FROM ({text}) "*VALUES*"'

    def _limits(self, node: s.Query) -> str:
        text = f"{self.line(1)}OFFSET {self.expression(node.offset)}" if node.offset else ""
        if node.limit and node.with_ties:
            text += f"{self.line(1)}FETCH FIRST ({self.expression(node.limit)}) ROWS WITH TIES"
        elif node.limit:
            limit = self.expression(node.limit)
            text += f"{self.line(1)}LIMIT {'ALL' if limit == 'NULL' else limit}"
        return text

    # SELECT

    def _select(self, node: s.Select, names: Sequence[str], named: bool) -> str:
        clause = self.line()
        self.indent += STEP
        alone = len(node.from_) == 1 and not isinstance(node.from_[0], s.Join)
        self._qualify = True
        self._name_merged_columns(node.from_)
        items = f",{clause}    ".join(self._from_item(item) for item in node.from_)
        self._qualify = self._depth > 1 or not alone
        targets = list(self._targets(node, names))
        text = " SELECT"
        if node.distinct_on:
            text += (
                f" DISTINCT ON ({', '.join(self._key(key, targets) for key in node.distinct_on)})"
            )
        elif node.distinct:
            text += " DISTINCT"
        for i, target in enumerate(targets):
            start = "" if target.text.startswith("\n") else f"{clause}    " if i else " "
            text += "," * bool(i) + start + target.labelled(named)
        windows = (f"{quote_identifier(name)} AS {self.window(w)}" for name, w in node.windows)
        clauses = {
            "   FROM": items,
            "  WHERE": self.expression(node.where) if node.where else "",
            "  GROUP BY": ", ".join(self._group(key, targets) for key in node.group),
            " HAVING": self.expression(node.having) if node.having else "",
            "  WINDOW": ", ".join(windows),
            "  ORDER BY": ", ".join(
                self._key(i.expression, targets) + direction(i) for i in node.order
            ),
        }
        text += "".join(f"{clause}{word} {part}" for word, part in clauses.items() if part)
        text += "".join(f"{clause} {self._locking(locking, node)}" for locking in node.locking)
        self.indent -= STEP
        return text

    def _targets(self, node: s.Select, names: Sequence[str]) -> Iterator[_Target]:
        given = iter(names)
        for target in node.targets:
            written, note = target.expression, self.note(target.expression)
            assert note is not None or isinstance(written, s.Field)
            if note and isinstance(note.meaning, list):
                for field in (field for relation in note.meaning for field in relation.fields):
                    yield self._column_target(field.value, field.name, next(given, field.name))
            elif isinstance(written, s.Field) and written.name is None:
                for name, _ in self.meaning(written.operand).type.fields:
                    text = self.expression(s.Field(written.operand, name))
                    yield _Target(text, f"({text})", name, next(given, name))
            else:
                assert note is not None
                name = target.alias or column_name(written, note.scope)
                if isinstance(written, s.ColumnName) and id(note.meaning) in self._columns:
                    yield self._column_target(note.meaning, name, next(given, name), written)
                    continue
                is_text = _is_untyped(written)
                text = self.typed(written, TEXT if is_text and self._depth == 1 else None)
                # A constant is no key: in GROUP BY or ORDER BY it would be read as a position.
                key = None if isinstance(written, s.Literal) else self.sort_key(written)
                yield _Target(text, key, name, next(given, name), written, note.meaning)

    def _column_target(
        self, value: e.Expr, name: str, label: str, written: s.Expr | None = None
    ) -> _Target:
        text = self._reference(value, name)
        is_named = self._columns.get(id(value), ("", name))[1] == label
        return _Target(text, text, name, label, written, value, is_named)

    def _target_named(self, node: s.Expr, targets: Sequence[_Target]) -> _Target | None:
        """Return the result column that a key of GROUP BY, ORDER BY or DISTINCT ON stands for."""
        if isinstance(node, s.Literal):
            return targets[int(node.text) - 1]
        if self.note(node):  # it was bound in its own right
            return None
        name = node.parts if isinstance(node, s.ColumnName) else ()
        named = (target for target in targets if (target.name,) == name)
        return next(named, None) or next((t for t in targets if t.written == node), None)

    def _key(self, node: s.Expr, targets: Sequence[_Target]) -> str:
        target = self._target_named(node, targets)
        value = target.value if target else self.meaning(node)
        if value and (known := self._columns.get(id(value))):
            hidden = any(other.label == known[1] and other.value is not value for other in targets)
            return self._reference(value, known[1], qualify=hidden)
        return (target.key or str(targets.index(target) + 1)) if target else self.sort_key(node)

    def _group(self, node: s.Expr, targets: Sequence[_Target]) -> str:
        if isinstance(node, s.GroupingSet):
            word = "GROUPING SETS " if node.kind == "sets" else node.kind.upper()
            return f"{word}({', '.join(self._group(item, targets) for item in node.items)})"
        if isinstance(node, s.Row) and self.note(node) is None:
            return f"({', '.join(self._group(item, targets) for item in node.fields)})"
        return self._key(node, targets)

    def _locking(self, node: s.Locking, select: s.Select) -> str:
        sources = (self.meaning(item) for item in select.from_)
        named = {r.name: r for source in sources for r in source.relations}
        tables = ", ".join(self._item_name(named[name.name]) for name in node.tables)
        parts = f"FOR {node.strength.upper()}", tables and f"OF {tables}", (node.wait or "").upper()
        return " ".join(filter(None, parts))
