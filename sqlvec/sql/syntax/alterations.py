"""ALTER, and its actions."""

from __future__ import annotations

import typing

from sqlvec.sql.syntax.base import Name, Node, Options, TypeName, node
from sqlvec.sql.syntax.definitions import (
    ColumnDefinition,
    Constraint,
    Definition,
    Identity,
    ObjectKind,
    ObjectName,
    SequenceOptions,
)
from sqlvec.sql.syntax.expressions import Stored


@node
class Alter(Definition):
    """ALTER of any kind of object. Only actions that fit `kind` are parsed."""

    kind: ObjectKind
    object: ObjectName
    actions: tuple[Action, ...]
    if_exists: bool = False


@node
class Action(Node):
    pass


@node
class Rename(Action):
    """A renaming of the object itself, or of its column, constraint or enum label called `old`."""

    what: typing.Literal["object", "column", "constraint", "value"]
    old: str | None
    new: str


@node
class SetSchema(Action):
    schema: str


@node
class SetOptions(Action):
    """`SET (name = value)`, or `RESET (name)`."""

    options: Options
    reset: bool = False


@node
class NoEffect(Action):
    """An action that tunes what no result depends on. `column`, if any, must exist."""

    what: str  # "storage", "statistics", ...
    column: str | None = None


@node
class SetOwner(Action):
    role: str | None  # None is the current user


@node
class SetIndexStatistics(Action):
    """`ALTER COLUMN 1 SET STATISTICS`, which no result depends on."""

    number: int


@node
class AddColumn(Action):
    column: ColumnDefinition
    if_not_exists: bool = False


@node
class DropColumn(Action):
    column: str
    if_exists: bool = False
    cascade: bool = False


@node
class SetType(Action):
    column: str
    type: TypeName
    using: Stored | None = None
    collation: Name | None = None


@node
class SetDefault(Action):
    column: str
    default: Stored | None  # None drops it


@node
class SetNotNull(Action):
    column: str
    not_null: bool  # False drops it


@node
class SetExpression(Action):
    column: str
    expression: Stored | None  # None drops it
    if_exists: bool = False


@node
class AddIdentity(Action):
    column: str
    identity: Identity


@node
class AlterIdentity(Action):
    column: str
    always: bool | None
    options: SequenceOptions


@node
class DropIdentity(Action):
    column: str
    if_exists: bool = False


@node
class AddConstraint(Action):
    constraint: Constraint


@node
class AlterConstraint(Action):
    """A change to the properties that it names. The others stay as they are."""

    name: str
    deferrable: bool | None = None  # None if neither this nor `deferred` is given
    deferred: bool = False
    of_inheritance: bool = False  # INHERIT or NO INHERIT, which no table has heirs to notice


@node
class ValidateConstraint(Action):
    name: str


@node
class DropConstraint(Action):
    name: str
    if_exists: bool = False
    cascade: bool = False


@node
class AlterSequence(Action):
    options: SequenceOptions


@node
class AddValue(Action):
    label: str
    if_not_exists: bool = False
    before: str | None = None
    after: str | None = None


@node
class SwitchTriggers(Action):
    """ENABLE or DISABLE TRIGGER, for one or for all."""

    name: str | None
    mode: str  # as pg_trigger.tgenabled has it
    includes_keys: bool  # ALL, and not USER
