"""Parses ALTER."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.definitions import cascade, object_kind, object_name, role
from sqlvec.sql.parser.functions import alter_routine
from sqlvec.sql.parser.options import storage_options
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.sequences import (
    gather_options,
    generated_always,
    identity,
    sequence_option,
    sequence_options,
)
from sqlvec.sql.parser.tables import (
    STORAGE_MODES,
    at_constraint,
    column_definition,
    constraint_flags,
    table_constraint,
    tablespace,
)
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.parser.triggers import alter_trigger, switch_triggers
from sqlvec.sql.parser.type_names import type_name

_RELATIONS = ("table", "view", "materialized view", "index", "sequence")
_REFUSED_ACTIONS = {
    **{
        f"{verb} row level security": "row-level security"
        for verb in ("enable", "disable", "force", "no force")
    },
    **dict.fromkeys(("enable", "disable"), "ALTER TABLE of rules"),
    **dict.fromkeys(("attach partition", "detach partition"), "partitioning"),
    **dict.fromkeys(("inherit", "no inherit"), "table inheritance"),
    **dict.fromkeys(("of", "not of"), "a typed table"),
    "set access method": "SET ACCESS METHOD",
}


def alter(reader: Reader) -> s.Definition:
    if reader.accept("trigger"):
        return alter_trigger(reader)
    kind = object_kind(reader, "ALTER")
    if_exists = kind in _RELATIONS and reader.accept("if exists")
    position = reader.token.position
    if kind == "table":
        subject = s.ObjectName(reader.table_name(), position=position)
    else:
        subject = object_name(reader, kind)
    if action := _sole_action(reader, kind):
        return s.Alter(kind, subject, (action,), if_exists)
    if kind in ("function", "procedure", "routine"):
        return alter_routine(reader, kind, subject)
    if kind not in _RELATIONS:
        if reader.at_end() or kind == "schema":
            raise reader.error()
        feature = f"ALTER {kind.upper()} ... {reader.token.text.upper()}"
        raise errors.unsupported(feature, reader.token.position)
    return s.Alter(kind, subject, reader.listed(_located_action), if_exists)


def _sole_action(reader: Reader, kind: s.ObjectKind) -> s.Action | None:
    """Read an action that cannot be listed with others."""
    if kind != "extension" and reader.accept("rename to"):
        return s.Rename("object", None, reader.name())
    if kind == "extension" and not reader.at("update to") and reader.accept("update"):
        return s.NoEffect("update")  # there is one version of each
    if kind not in ("schema", "index") and reader.accept("set schema"):
        return s.SetSchema(reader.name())
    if kind not in _RELATIONS and reader.accept("owner to"):
        return s.SetOwner(role(reader))
    if kind in ("table", "view", "materialized view") and reader.accept("rename"):
        constraint = reader.choose("constraint", "column") == "constraint"
        old = reader.name()
        reader.expect("to")
        return s.Rename("constraint" if constraint else "column", old, reader.name())
    if kind == "sequence" and reader.token.key not in ("owner", "set"):
        return s.AlterSequence(sequence_options(reader, required=True))
    if kind == "type" and reader.accept("rename value"):
        old = reader.string()
        reader.expect("to")
        return s.Rename("value", old, reader.string())
    if kind == "type" and reader.accept("add value"):
        if_not_exists = reader.accept("if not exists")
        action = s.AddValue(reader.string(), if_not_exists)
        if reader.accept("before"):
            return replace(action, before=reader.string())
        return replace(action, after=reader.string() if reader.accept("after") else None)
    return None


def _located_action(reader: Reader) -> s.Action:
    position = reader.token.position
    return replace(_action(reader), position=position)


def _action(reader: Reader) -> s.Action:
    if switch := switch_triggers(reader):
        return switch
    reader.refuse(_REFUSED_ACTIONS)
    if reader.accept("add"):
        if at_constraint(reader):
            return s.AddConstraint(table_constraint(reader))
        reader.accept("column")
        if_not_exists = reader.accept("if not exists")
        return s.AddColumn(column_definition(reader), if_not_exists)
    if reader.accept("drop"):
        constraint = reader.choose("constraint", "column") == "constraint"
        if_exists = reader.accept("if exists")
        kind = s.DropConstraint if constraint else s.DropColumn
        return kind(reader.name(), if_exists, cascade(reader))
    if reader.accept("alter constraint"):
        return _alter_constraint(reader, reader.name())
    if reader.accept("alter"):
        reader.accept("column")
        if reader.token.kind is Kind.INTEGER:
            number = int(reader.number())
            reader.expect("set statistics")
            _statistics_target(reader)
            return s.SetIndexStatistics(number)
        return _column_action(reader, reader.name())
    if reader.accept("validate constraint"):
        return s.ValidateConstraint(reader.name())
    if reader.accept("owner to"):
        return s.SetOwner(role(reader))
    if reader.at("set tablespace"):
        tablespace(reader, "set tablespace")
        return s.NoEffect("tablespace")
    if phrase := reader.choose("set logged", "set unlogged", "set without oids"):
        return s.NoEffect(phrase.removeprefix("set "))
    if phrase := reader.choose("cluster on", "replica identity using index"):
        reader.name()
        return s.NoEffect(phrase)
    if phrase := reader.choose("set without cluster", "replica identity"):
        if phrase == "replica identity":
            reader.one_of("default", "full", "nothing")
        return s.NoEffect(phrase)
    reset = reader.one_of("set", "reset") == "reset"
    return s.SetOptions(storage_options(reader), reset)


def _alter_constraint(reader: Reader, name: str) -> s.AlterConstraint:
    if reader.accept("inherit"):
        return s.AlterConstraint(name, of_inheritance=True)
    flags = constraint_flags(reader, not_valid=True)
    if "not valid" in flags:
        raise errors.FeatureNotSupported("constraints cannot be altered to be NOT VALID")
    deferrable = "deferrable" in flags if flags - {"enforced", "no inherit"} else None
    return s.AlterConstraint(name, deferrable, "initially deferred" in flags, "no inherit" in flags)


def _statistics_target(reader: Reader) -> None:
    if not reader.accept("default") and float(target := reader.number()) < -1:
        raise errors.InvalidParameterValue(f"statistics target {target} is too low")


def _column_action(reader: Reader, column: str) -> s.Action:
    if reader.choose("type", "set data type"):
        type = type_name(reader)
        collation = reader.qualified_name() if reader.accept("collate") else None
        using = reader.stored() if reader.accept("using") else None
        return s.SetType(column, type, using, collation)
    if phrase := reader.choose("set default", "drop default"):
        return s.SetDefault(column, reader.stored() if phrase == "set default" else None)
    if phrase := reader.choose("set not null", "drop not null"):
        return s.SetNotNull(column, phrase == "set not null")
    if reader.accept("set expression as"):
        return s.SetExpression(column, reader.enclosed(Reader.stored))
    if reader.accept("drop expression"):
        return s.SetExpression(column, None, reader.accept("if exists"))
    if reader.accept("add generated"):
        return s.AddIdentity(column, identity(reader))
    if reader.accept("drop identity"):
        return s.DropIdentity(column, reader.accept("if exists"))
    if tuning := _column_tuning(reader):
        return s.NoEffect(tuning, column)
    return _alter_identity(reader, column)


def _column_tuning(reader: Reader) -> str | None:
    if reader.accept("set storage"):
        reader.one_of(*STORAGE_MODES)
        return "storage"
    if reader.accept("set compression"):
        reader.one_of("pglz", "lz4", "default")
        return "compression"
    if reader.accept("set statistics"):
        _statistics_target(reader)
        return "statistics"
    if reader.at("set (") or reader.at("reset ("):
        reader.advance()
        storage_options(reader)
        return "options"
    return None


def _alter_identity(reader: Reader, column: str) -> s.AlterIdentity:
    always, options = None, []
    while reader.at("restart") or reader.accept("set"):
        if always is None and reader.accept("generated"):
            always = generated_always(reader)
        elif option := sequence_option(reader):
            options.append(option)
        else:
            raise reader.error()
    if always is None and not options:
        raise reader.error()
    return s.AlterIdentity(column, always, gather_options(options))
