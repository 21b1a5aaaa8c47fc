"""What the closures of one program share: its variables' types, and the ways to set them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.names import Names, row_type
from sqlvec.schema import FunctionDef, TableDef, ViewDef
from sqlvec.session.results import Result
from sqlvec.session.routines.conversions import Conversions
from sqlvec.session.routines.frame import Frame
from sqlvec.session.routines.queries import Embedded, execute
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.variables import field_position
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.arrays import array_of
from sqlvec.types.base import Type, Value
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.text import TEXT

Store = Callable[[Frame, Value, Type], None]
Row = tuple[Value, ...]


class Program:
    """A program's types under one catalog. `given` are those of the variables of its caller."""

    def __init__(
        self,
        tree: pl.Program,
        function: FunctionDef,
        result: Type,
        given: Sequence[Type],
        names: Names,
    ) -> None:
        self.tree, self.function, self.result = tree, function, result
        self.conversions = Conversions()
        self.convert = self.conversions.convert
        self.statements: list[Embedded] = []
        self.types = [*given]
        for variable in tree.variables[len(given) :]:
            self.types.append(self._declared_type(variable.type, names))
        # These take the type of whatever is assigned to them.
        self.records = {slot for slot, type in enumerate(self.types) if type is RECORD}
        self.found = len(function.modes)  # the slot of FOUND, which follows the parameters
        self.outputs = [slot for slot, mode in enumerate(function.modes) if mode != "i"]

    def _declared_type(self, written: s.TypeName | pl.CopiedType | None, names: Names) -> Type:
        if not isinstance(written, pl.CopiedType):
            return RECORD if written is None else names.type(written)
        if written.source and written.source.field is None:
            type = self.types[written.source.slot]
        elif written.source and isinstance(row := self.types[written.source.slot], RecordType):
            type = row.fields[field_position(row, *written.parts[-2:])][1]
        else:
            type = _copied_from_relation(written, names)
        return array_of(type) if written.array else type

    # Expressions and statements

    def embedded(
        self, sql: pl.Sql, statement: s.Statement | None = None, wanted: int | None = None
    ) -> Embedded:
        named = {slot for name, slot in sql.slots.items() if name[-1] in sql.words}
        records = tuple(sorted(named & self.records))
        self.statements.append(Embedded(sql, self.tree.conflict, records, statement, wanted))
        return self.statements[-1]

    def typed(self, sql: pl.Sql, wanted: Type) -> Callable[[Frame], Value]:
        """Compile an expression whose value is needed as a certain type."""
        compute, convert = self.embedded(sql).value, self.convert

        def value(frame: Frame) -> Value:
            found, type = compute(frame)
            return found if type is wanted else convert(found, type, wanted)

        return value

    def text(self, sql: pl.Sql) -> Callable[[Frame], str | None]:
        """Compile an expression whose value is needed as its type prints it."""
        compute = self.embedded(sql).value

        def text(frame: Frame) -> str | None:
            value, type = compute(frame)
            return None if value is None else type.format(value)

        return text

    def query(self, source: pl.Sql | pl.Dynamic) -> Callable[[Frame], Result]:
        if isinstance(source, pl.Sql):
            return self.embedded(source).run
        text_of = self.typed(source.text, TEXT)
        arguments = [self.embedded(argument).value for argument in source.arguments]

        def run(frame: Frame) -> Result:
            if (text := text_of(frame)) is None:
                raise errors.NullValueNotAllowed("query string argument of EXECUTE is null")
            return execute(text, [argument(frame) for argument in arguments], frame)

        return run

    # Assignment

    def store(self, target: pl.Target) -> Store:
        slot, convert = target.slot, self.convert
        variable, wanted = self.tree.variables[slot], self.types[slot]
        if target.field is not None:
            return self._store_field(slot, variable.name, target.field)
        is_record = isinstance(wanted, RecordType) and variable.name != "$case"

        def store(frame: Frame, value: Value, type: Type) -> None:
            if value is None and variable.not_null:
                raise errors.NullValueNotAllowed(
                    f'null value cannot be assigned to variable "{variable.name}" declared NOT NULL'
                )
            if wanted is not RECORD:
                frame.values[slot] = value if type is wanted else convert(value, type, wanted)
            elif is_record and not isinstance(type, RecordType):
                if value is not None:
                    message = "cannot assign non-composite value to a record variable"
                    raise errors.DatatypeMismatch(message)
                frame.values[slot] = None
            else:
                frame.values[slot], frame.types[slot] = value, self.conversions.canonical(type)

        return store

    def _store_field(self, slot: int, record: str, name: str) -> Store:
        if not isinstance(self.types[slot], RecordType):
            raise errors.SqlSyntaxError(f'"{record}.{name}" is not a known variable')

        def store(frame: Frame, value: Value, type: Type) -> None:
            row_type = frame.types[slot]
            assert isinstance(row_type, RecordType)
            at = field_position(row_type, record, name)
            row = frame.values[slot] or (None,) * len(row_type.fields)
            value = self.convert(value, type, row_type.fields[at][1])
            frame.values[slot] = (*row[:at], value, *row[at + 1 :])

        return store

    def store_row(self, targets: Sequence[pl.Target]) -> Callable[[Frame, Row, RecordType], None]:
        """Compile the assignment of a row, to one record or to a variable for each field."""
        stores = list(map(self.store, targets))
        if targets[0].field is None and isinstance(self.types[targets[0].slot], RecordType):
            if targets[1:]:
                raise errors.SqlSyntaxError(
                    "record variable cannot be part of multiple-item INTO list"
                )
            return stores[0]

        def store(frame: Frame, row: Row, type: RecordType) -> None:
            for at, each in enumerate(stores):
                if at < len(type.fields):
                    each(frame, row[at], type.fields[at][1])
                else:
                    each(frame, None, TEXT)

        return store

    def output(self, frame: Frame) -> Value:
        """Return what the output parameters hold, as the function's result."""
        values = [frame.values[slot] for slot in self.outputs]
        return tuple(values) if isinstance(self.result, RecordType) else values[0]


def _copied_from_relation(written: pl.CopiedType, names: Names) -> Type:
    *qualifier, name = written.parts if written.is_row else written.parts[:-1] or [""]
    if not name:
        raise errors.UndefinedObject(f'variable "{written.parts[0]}" does not exist')
    relation = names.relation(qualifier[-1] if qualifier else None, name)
    if isinstance(relation, TableDef | ViewDef):
        row = row_type(relation)
    elif columns := getattr(relation, "columns", None):  # of a system relation
        row = replace(RECORD, fields=columns)
    else:
        raise errors.WrongObjectType(f'relation "{name}" does not have a composite type')
    if written.is_row:
        return row
    if (type := dict(row.fields).get(written.parts[-1])) is None:
        message = f'column "{written.parts[-1]}" of relation "{name}" does not exist'
        raise errors.UndefinedColumn(message)
    return type
