"""CREATE and ALTER SEQUENCE, and the sequences behind serial and identity columns."""

from dataclasses import replace

import numpy as np

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA
from sqlvec.catalog.names import Names
from sqlvec.catalog.sequences import read_position
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.lookup import find_column, find_table
from sqlvec.executor.ddl.naming import new_relation_name
from sqlvec.schema import ColumnDef, Reference, SequenceDef, TableDef
from sqlvec.sql import syntax
from sqlvec.storage.locks import Mode
from sqlvec.types.base import Type
from sqlvec.types.integers import INT2, INT4, INT8

SEQUENCE_TYPES = (INT2, INT4, INT8)


@perform.register
def create_sequence(statement: syntax.CreateSequence, edit: Edit) -> None:
    schema = creation_schema(edit.names, statement.name, statement.temporary)
    if edit.is_free(schema, statement.name.name, statement.if_not_exists):
        edit.put(_new_sequence(edit, schema, statement.name.name, INT8, statement.options))


def create_column_sequence(
    edit: Edit, table: TableDef, column: ColumnDef, options: syntax.SequenceOptions
) -> SequenceDef:
    if options.type is not None:
        raise errors.SqlSyntaxError("conflicting or redundant options", position=options.position)
    check_identity_type(column.type)
    if options.name is None:
        name = new_relation_name(edit.names, table, [column.name], "seq")
    else:
        edit.is_free(table.schema, name := options.name.name)
    sequence = _new_sequence(edit, table.schema, name, column.type, options)
    edit.put(sequence := replace(sequence, owner=(table.oid, column.id)))
    return sequence


def check_identity_type(type: Type) -> None:
    if type not in SEQUENCE_TYPES:
        message = "identity column type must be smallint, integer, or bigint"
        raise errors.InvalidParameterValue(message)


def alter_sequence(edit: Edit, sequence: SequenceDef, options: syntax.SequenceOptions) -> None:
    if options.owned_by is not None and identity_column_of(edit.names, sequence):
        raise errors.unsupported("changing the ownership of an identity sequence")
    _keep_from_drawing(edit, sequence)
    changed = _with_options(edit.names, sequence, options, is_new=False)
    numbers = dict(options.numbers)
    if "restart" in numbers:
        changed = restarted(edit, changed, numbers["restart"])
    _check_within("RESTART", read_position(edit.workspace, changed)[0], changed)
    edit.put(changed)


def _keep_from_drawing(edit: Edit, sequence: SequenceDef) -> None:
    if not sequence.temporary:
        edit.workspace.shared.locks.lock_table(sequence.oid, Mode.SHARE_ROW_EXCLUSIVE)


def restarted(edit: Edit, sequence: SequenceDef, first: int | None = None) -> SequenceDef:
    _keep_from_drawing(edit, sequence)
    counter = edit.new_counters(sequence.temporary)
    return replace(sequence, counter=counter, first=sequence.start if first is None else first)


def owned_sequences(names: Names, table: TableDef, id: int | None = None) -> list[SequenceDef]:
    """Return the sequences that belong to a table, or to its column `id`."""
    owned = names.catalog_of(table.schema).owned_sequences(table.oid)
    return [found for found in owned if found.owner and id in (None, found.owner[1])]


def identity_sequence(names: Names, table: TableDef, column: ColumnDef) -> SequenceDef:
    used = {oid for oid, _ in column.uses}
    return next(found for found in owned_sequences(names, table, column.id) if found.oid in used)


def identity_column_of(names: Names, sequence: SequenceDef) -> ColumnDef | None:
    if sequence.owner is None:
        return None
    column = names.table(sequence.owner[0]).column(sequence.owner[1])
    return column if column.identity and sequence.oid in dict(column.uses) else None


def options_of(sequence: SequenceDef) -> syntax.SequenceOptions:
    """Return the options that make another like it."""
    numbers = {
        "start": sequence.start,
        "increment": sequence.increment,
        "minvalue": sequence.minimum,
        "maxvalue": sequence.maximum,
        "cache": sequence.cache,
    }
    return syntax.SequenceOptions(tuple(numbers.items()), cycle=sequence.cycle)


def with_type(sequence: SequenceDef, type: Type) -> SequenceDef:
    """Return the sequence with another type.

    Bounds that were those of the old type become those of the new one.
    """
    if type not in SEQUENCE_TYPES:
        raise errors.InvalidParameterValue("sequence type must be smallint, integer, or bigint")
    old, new = np.iinfo(sequence.type.dtype), np.iinfo(type.dtype)
    minimum = new.min if sequence.minimum == old.min else sequence.minimum
    maximum = new.max if sequence.maximum == old.max else sequence.maximum
    return replace(sequence, type=type, minimum=minimum, maximum=maximum)


def _new_sequence(
    edit: Edit, schema: str, name: str, type: Type, options: syntax.SequenceOptions
) -> SequenceDef:
    temporary = schema == TEMPORARY_SCHEMA
    oid = edit.new_counters(temporary)
    blank = SequenceDef(oid, schema, name, type, 1, 1, 1, 1, oid, 1, temporary=temporary)
    _keep_from_drawing(edit, blank)
    sequence = _with_options(edit.names, blank, options, is_new=True)
    first = dict(options.numbers).get("restart")
    sequence = replace(sequence, first=sequence.start if first is None else first)
    _check_within("RESTART", sequence.first, sequence)
    return sequence


def _with_options(
    names: Names, sequence: SequenceDef, options: syntax.SequenceOptions, is_new: bool
) -> SequenceDef:
    if options.type is not None:
        sequence = with_type(sequence, names.type(options.type))
    given = dict(options.numbers)
    for value in given.values():
        if value is not None and not -(2**63) <= value < 2**63:
            raise errors.NumericValueOutOfRange(f'value "{value}" is out of range for type bigint')

    def chosen(option: str, current: int, default: int) -> int:
        value = given.get(option, None if is_new else current)
        return default if value is None else value

    limits = np.iinfo(sequence.type.dtype)
    increment = chosen("increment", sequence.increment, 1)
    minimum = chosen("minvalue", sequence.minimum, 1 if increment > 0 else limits.min)
    maximum = chosen("maxvalue", sequence.maximum, limits.max if increment > 0 else -1)
    sequence = replace(
        sequence,
        start=chosen("start", sequence.start, minimum if increment > 0 else maximum),
        increment=increment,
        minimum=minimum,
        maximum=maximum,
        cache=chosen("cache", sequence.cache, 1),
        cycle=sequence.cycle if options.cycle is None else options.cycle,
    )
    _check_options(sequence)
    if options.owned_by is not None:
        sequence = replace(sequence, owner=_owner(names, sequence, options.owned_by))
    return sequence


def _check_options(sequence: SequenceDef) -> None:
    limits = np.iinfo(sequence.type.dtype)
    if sequence.increment == 0:
        raise errors.InvalidParameterValue("INCREMENT must not be zero")
    for option, value in (("MAXVALUE", sequence.maximum), ("MINVALUE", sequence.minimum)):
        if not limits.min <= value <= limits.max:
            message = f"{option} ({value}) is out of range for sequence data type {sequence.type}"
            raise errors.InvalidParameterValue(message)
    if sequence.minimum >= sequence.maximum:
        message = f"MINVALUE ({sequence.minimum}) must be less than MAXVALUE ({sequence.maximum})"
        raise errors.InvalidParameterValue(message)
    _check_within("START", sequence.start, sequence)
    if sequence.cache < 1:
        raise errors.InvalidParameterValue(f"CACHE ({sequence.cache}) must be greater than zero")


def _check_within(option: str, value: int, sequence: SequenceDef) -> None:
    if value < sequence.minimum:
        bound = f"less than MINVALUE ({sequence.minimum})"
    elif value > sequence.maximum:
        bound = f"greater than MAXVALUE ({sequence.maximum})"
    else:
        return
    raise errors.InvalidParameterValue(f"{option} value ({value}) cannot be {bound}")


def _owner(names: Names, sequence: SequenceDef, parts: tuple[str, ...]) -> Reference | None:
    if not parts:
        return None
    if len(parts) == 1:
        hint = "Specify OWNED BY table.column or OWNED BY NONE."
        raise errors.SqlSyntaxError("invalid OWNED BY option", hint=hint)
    table = find_table(names, syntax.Name(parts[-2], parts[-3] if parts[2:] else None))
    if table.schema != sequence.schema:
        message = "sequence must be in same schema as table it is linked to"
        raise errors.ObjectNotInPrerequisiteState(message)
    return table.oid, find_column(table, parts[-1]).id
