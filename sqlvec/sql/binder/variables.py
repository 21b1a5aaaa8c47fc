"""The variables of a running program, as the SQL within it sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.base import Type, Value
from sqlvec.types.integers import INT4
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.registry import FUNCTIONS


@dataclass(frozen=True, eq=False)
class Variables:
    """A variable is the parameter that has the number of its slot, or with `values` a constant."""

    slots: pl.Slots
    types: Sequence[Type]
    conflict: pl.Conflict = "error"
    # By its name, the slot of each transition table. That holds a list of rows, and has their type.
    tables: Mapping[str, int] = field(default_factory=dict)
    values: Sequence[Value] | None = None

    def value(self, slot: int) -> e.Expr:
        type = self.types[slot]
        return e.Param(type, slot) if self.values is None else e.Const(type, self.values[slot])

    def find(self, parts: tuple[str, ...], must_have_field: bool = True) -> e.Expr | None:
        """Return the variable, or the field of one, that a dotted name means."""
        if parts in self.slots:
            return self.value(self.slots[parts])
        slot = self.slots.get(parts[:-1])
        if slot is None or not isinstance(type := self.types[slot], RecordType):
            return None
        if not must_have_field and parts[-1] not in dict(type.fields):
            return None
        position = field_position(type, parts[-2], parts[-1])
        arguments = self.value(slot), e.Const(INT4, position)
        return e.Call(type.fields[position][1], FUNCTIONS["$field"][0], arguments)


def field_position(type: RecordType, record: str, name: str) -> int:
    if type == RECORD and not type.fields:
        raise errors.ObjectNotInPrerequisiteState(
            f'record "{record}" is not assigned yet',
            detail="The tuple structure of a not-yet-assigned record is indeterminate.",
        )
    for position, (field_name, _) in enumerate(type.fields):
        if field_name == name:
            return position
    raise errors.UndefinedColumn(f'record "{record}" has no field "{name}"')


@s.node
class InProgram(s.Query):
    """A statement with the variables that it may name. No text is parsed as one."""

    statement: s.Query | s.Write | s.Call
    variables: Variables


@s.node
class WithElement(s.Expr):
    """What an array or a document becomes by `whole[subscripts] := value`."""

    element: pl.Element
    value: s.Expr
