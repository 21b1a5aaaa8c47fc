"""Items of FROM, each under a name that no other in sight has, and references to their columns."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from sqlvec.catalog.names import Names, qualified
from sqlvec.schema import TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.scope import Field, Relation, Text
from sqlvec.sql.definition_printer.expressions import ExpressionPrinter
from sqlvec.types.text import quote_identifier

STEP = 8
_JOINS = {"inner": "", "left": "LEFT ", "right": "RIGHT ", "full": "FULL ", "cross": "CROSS "}


def name_list(names: Iterable[str]) -> str:
    return ", ".join(map(quote_identifier, names))


def _unused(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{name[:56]}_{number}" for number in count(1))
    return name if name not in taken else next(other for other in numbered if other not in taken)


def _distinct(names: Iterable[str]) -> list[str]:
    result: list[str] = []
    for name in names:
        result.append(_unused(name, result))
    return result


def _joins_and_items(items: Iterable[s.FromItem]) -> Iterator[s.FromItem]:
    """Yield each item of FROM, and after a join what it joins."""
    for item in items:
        yield item
        if isinstance(item, s.Join):
            yield from _joins_and_items((item.left, item.right))


class SourcePrinter(ExpressionPrinter):
    def __init__(self, names: Names, text: Text, source: str, pretty: bool) -> None:
        super().__init__(names, text, source, pretty)
        self._columns: dict[int, tuple[str, str]] = {}  # by a value's `id`: its item, and its name
        self._renamed: dict[int, str] = {}  # by a value's `id`: a name that it must be given
        self._items: list[str] = []  # the names of the items of FROM that are in sight
        self._outer_items = 0  # how many of those are of enclosing queries
        self._common_tables: list[str] = []
        self._qualify = False
        self._columns_printed = 0
        joins = [note.node for note in (text.notes or {}).values() if isinstance(note.node, s.Join)]
        self._joins_by_name = any(join.using or join.natural or join.alias for join in joins)

    @abstractmethod
    def query(self, node: s.Query) -> str: ...

    # Columns

    def _reference(self, value: e.Expr, name: str, qualify: bool = False) -> str:
        self._columns_printed += 1
        item, name = self._columns.get(id(value), (None, name))
        return qualified(item if item and (self._qualify or qualify) else None, name)

    def _item_name(self, relation: Relation) -> str:
        known = (self._columns.get(id(field.value)) for field in relation.fields + relation.system)
        items = (item for item, _ in filter(None, known) if item)
        return quote_identifier(next(items, relation.name or ""))

    def column(self, node: s.ColumnName | s.Star) -> str:
        note = self.note(node)
        parts = node.parts if isinstance(node, s.ColumnName) else node.qualifier
        if note and id(note.meaning) in self._columns:
            return self._reference(note.meaning, parts[-1])
        is_field = note and isinstance(node, s.ColumnName) and note.scope.find_field(parts[-1])
        if note and not is_field and (relation := note.scope.find_relation(parts[-2:])):
            self._columns_printed += 1
            return self._item_name(relation) + ".*" * isinstance(node, s.Star)
        return ".".join(map(quote_identifier, parts))

    def star(self, relations: Sequence[Relation]) -> list[tuple[str, str]]:
        fields = (field for relation in relations for field in relation.fields)
        return [(self._reference(field.value, field.name), field.name) for field in fields]

    # FROM

    def _name_merged_columns(self, items: Sequence[s.FromItem]) -> None:
        """Give each USING column a name that no other column has, if one must go unqualified.

        A column that a join computes from both its sides belongs to no item of FROM.
        """
        merged = [each for node in _joins_and_items(items) for each in self._merged(node)]
        computed = [f for f, *sides in merged if all(f.value is not side.value for side in sides)]
        if not computed:
            return
        reserved: list[str] = []
        for same in merged:
            name = self._renamed.get(id(same[0].value)) or _unused(same[0].name, reserved)
            reserved.append(name)
            self._renamed.update((id(field.value), name) for field in same)
        taken = self._field_names().union(reserved)
        for node in _joins_and_items(items):
            for field in self._fields(node):
                if field.name in reserved:
                    self._renamed.setdefault(id(field.value), _unused(field.name, taken))
        self._columns.update((id(f.value), ("", self._name(f))) for f in computed)

    def _merged(self, node: s.FromItem) -> list[tuple[Field, Field, Field]]:
        """List the columns that a join merges, each with the two that it is made of."""
        if not isinstance(node, s.Join):
            return []
        left, right = ({f.name: f for f in self._fields(side)} for side in (node.left, node.right))
        names = [name for name in left if name in right] if node.natural else node.using
        fields = zip(self._fields(node), names, strict=False)
        return [(field, left[name], right[name]) for field, name in fields]

    def _fields(self, node: s.FromItem) -> tuple[Field, ...]:
        relation: Relation = self.meaning(node).relations[-1]
        return relation.fields

    def _name(self, field: Field) -> str:
        return self._renamed.get(id(field.value), field.name)

    def _from_item(self, node: s.FromItem) -> str:
        relation: Relation = self.meaning(node).relations[-1]
        match node:
            case s.FromTable():
                return self._table(node, relation)
            case s.FromQuery():
                text = f"{'LATERAL ' * node.lateral}({self.query(node.query)})"
                return f"{text} {self._alias(relation, node.alias, 'unnamed_subquery')}"
            case s.FromFunction():
                return self._functions(node, relation)
        assert isinstance(node, s.Join)
        return self._join(node, relation)

    def _introduce(self, name: str, fields: Iterable[Field], columns: Iterable[str]) -> str:
        self._items.append(name := _unused(name, self._items))
        for field, column in zip(fields, columns, strict=True):
            self._columns[id(field.value)] = name, column
        return name

    def _alias(
        self, relation: Relation, alias: s.Alias | None, name: str, full: bool = False
    ) -> str:
        own = [field.name for field in relation.fields]
        columns = _distinct(map(self._name, relation.fields))
        name = self._introduce(alias.name if alias else name, relation.fields, columns)
        listed = columns and (full or columns != own or (alias and alias.columns))
        return quote_identifier(name) + (f"({name_list(columns)})" if listed else "")

    def _table(self, node: s.FromTable, relation: Relation) -> str:
        found = self.meaning(node.name)
        if found is None:  # an entry of WITH
            alias = self._alias(relation, node.alias, node.name.name)
            name = quote_identifier(node.name.name)
            return name if alias == name else f"{name} {alias}"
        hidden = found.name in self._common_tables
        text = qualified(found.schema, found.name) if hidden else self.names.relation_name(found)
        columns = list(map(self._name, relation.fields))
        is_renamed = columns != [field.name for field in relation.fields]
        listed = columns if is_renamed or (node.alias and node.alias.columns) else []
        if isinstance(found, TableDef | ViewDef):
            # Columns may have been renamed or added since, and a join may go by their old names.
            old = {field.origins[0][1]: self._name(field) for field in relation.fields}
            now = {column.id: column.name for column in found.visible_columns}
            if listed or self._joins_by_name:
                taken = self._field_names()
                kept = [old.get(id) or _unused(name, taken) for id, name in now.items()]
                listed = kept if kept != list(now.values()) else []
            else:
                columns = [now[id] for id in old]
        name = self._introduce(
            node.alias.name if node.alias else found.name,
            relation.fields + relation.system,
            [*columns, *(field.name for field in relation.system)],
        )
        if name != found.name or listed:
            text += f" {quote_identifier(name)}"
        return f"{text}({name_list(listed)})" if listed else text

    def _field_names(self) -> set[str]:
        notes = (note for note in (self.text.notes or {}).values())
        sources = (note.meaning for note in notes if isinstance(note.node, s.FromItem))
        return {f.name for source in sources for r in source.relations for f in r.fields}

    def _functions(self, node: s.FromFunction, relation: Relation) -> str:
        printed = self._columns_printed
        calls = [self.expression(call) for call in node.calls]
        calls = [
            text if isinstance(call, s.FunctionCall) else f"COALESCE({text})"
            for text, call in zip(calls, node.calls, strict=True)
        ]
        text = f"ROWS FROM({', '.join(calls)})" if calls[1:] else calls[0]
        if self._columns_printed > printed and len(self._items) > self._outer_items:
            text = f"LATERAL {text}"
        text += " WITH ORDINALITY" * node.ordinality
        alias = self._alias(relation, node.alias, relation.name or "", full=not node.definitions)
        if node.definitions:
            columns = (f"{quote_identifier(name)} {self.type(t)}" for name, t in node.definitions)
            alias += f"({', '.join(columns)})"
        return f"{text} {alias}"

    def _join(self, node: s.Join, relation: Relation) -> str:
        left, right = self._from_item(node.left), self._from_item(node.right)
        if self.pretty and isinstance(node.right, s.Join) and not node.right.alias:
            right = f"({right})"
        using = [self._name(field) for _, field, _ in self._merged(node)]
        text = f"{left}{self.line(5 - STEP)}{_JOINS[node.kind]}JOIN {right}"
        if using:
            text += f" USING ({name_list(using)})"
            text += f" AS {quote_identifier(node.using_alias)}" if node.using_alias else ""
        elif node.kind != "cross":
            condition = self.expression(node.on) if node.on else "TRUE"
            text += f" ON {condition}" if self.pretty else f" ON ({condition})"
        if node.alias:
            return f"({text}) {self._alias(relation, node.alias, '')}"
        return text if self.pretty else f"({text})"
