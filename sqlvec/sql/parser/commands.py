"""Statements about the session: transactions, settings, locks, upkeep and COPY."""

from dataclasses import replace
from typing import Literal

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.options import command_options, option_value
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.parser.type_names import standard_literal
from sqlvec.types.text import quote_identifier

_ISOLATION_LEVELS = ("serializable", "repeatable read", "read committed", "read uncommitted")
_LOCK_MODES = (
    "access share", "row share", "row exclusive", "share update exclusive", "share row exclusive",
    "share", "exclusive", "access exclusive",
)  # fmt: skip
_SPELLED_OUT = {
    "time zone": "timezone",
    "transaction isolation level": "transaction_isolation",
    "session authorization": "session_authorization",
}
_VACUUM_OPTIONS = {
    "analyze", "buffer_usage_limit", "disable_page_skipping", "freeze", "full", "index_cleanup",
    "only_database_stats", "parallel", "process_main", "process_toast", "skip_database_stats",
    "skip_locked", "truncate", "verbose",
}  # fmt: skip


def _modes(reader: Reader, required: bool = False) -> s.TransactionModes:
    modes = s.TransactionModes()
    while True:
        if reader.accept("isolation level"):
            modes = replace(modes, isolation=reader.one_of(*_ISOLATION_LEVELS))
        elif access := reader.choose("read only", "read write"):
            modes = replace(modes, read_only=access == "read only")
        elif waiting := reader.choose("deferrable", "not deferrable"):
            modes = replace(modes, deferrable=waiting == "deferrable")
        elif required:
            raise reader.error()
        else:
            return modes
        required = reader.accept(",")


def begin(reader: Reader) -> s.Begin:
    reader.choose("work", "transaction")
    return s.Begin(_modes(reader))


def start(reader: Reader) -> s.Begin:
    reader.expect("transaction")
    return s.Begin(_modes(reader), "START TRANSACTION")


def _chain(reader: Reader) -> bool:
    reader.refuse({"prepared": "two-phase commit"})
    reader.choose("work", "transaction")
    return reader.choose("and chain", "and no chain") == "and chain"


def commit(reader: Reader) -> s.Commit:
    return s.Commit(_chain(reader))


def abort(reader: Reader) -> s.Rollback:
    return s.Rollback(_chain(reader))


def rollback(reader: Reader) -> s.Rollback | s.RollbackTo:
    if reader.choose("to", "work to", "transaction to"):
        return s.RollbackTo(savepoint_name(reader))
    return abort(reader)


def savepoint_name(reader: Reader) -> str:
    if reader.peek().kind in (Kind.WORD, Kind.QUOTED):
        reader.accept("savepoint")
    return reader.name()


def _setting_name(reader: Reader) -> str:
    if phrase := reader.choose(*_SPELLED_OUT):
        return _SPELLED_OUT[phrase]
    return ".".join(reader.dotted_name())


def set_(reader: Reader) -> s.Statement:
    if reader.accept("constraints"):
        names = () if reader.accept("all") else reader.listed(Reader.qualified_name)
        return s.SetConstraints(names, reader.one_of("deferred", "immediate") == "deferred")
    local = False
    if reader.peek().key not in ("characteristics", "authorization", ".", "=", "to"):
        local = reader.choose("local", "session") == "local"
    reader.refuse({"transaction snapshot": "SET TRANSACTION SNAPSHOT"})
    if phrase := reader.choose("transaction", "session characteristics as transaction"):
        return s.SetTransaction(_modes(reader, required=True), session=phrase != "transaction")
    return replace(set_clause(reader), local=local)


def set_clause(reader: Reader) -> s.Set:
    """Read what follows SET, in the statement or in a function's definition."""
    if reader.accept("time zone"):
        return s.Set("timezone", _time_zone(reader))
    if reader.accept("session authorization"):
        user = None if reader.accept("default") else reader.word_or_string()
        return s.Set("session_authorization", user)
    if reader.peek().key not in (".", "=", "to"):
        if reader.accept("schema"):
            return s.Set("search_path", quote_identifier(reader.string()))
        if reader.accept("names"):
            default = reader.accept("default") or reader.at_end()
            return s.Set("client_encoding", None if default else reader.string())
        if reader.accept("role"):
            return s.Set("role", reader.word_or_string())
    name = ".".join(reader.dotted_name())
    reader.refuse({"from current": "SET FROM CURRENT"})
    reader.one_of("=", "to")
    if reader.accept("default"):
        return s.Set(name, None)
    values = reader.listed(_setting_value)
    if name.lower() == "search_path":
        values = tuple(map(quote_identifier, values))
    elif len(values) > 1 and name.lower() != "datestyle":
        raise errors.InvalidParameterValue(f"SET {name} takes only one argument")
    return s.Set(name, ", ".join(values))


def _setting_value(reader: Reader) -> str:
    if reader.at_number():
        return reader.number()
    if reader.at_parameter():
        raise reader.error(hint="SET takes no parameters. Use set_config(name, value, is_local).")
    return reader.choose("true", "false", "on") or reader.word_or_string()


def _time_zone(reader: Reader) -> str | None:
    if reader.choose("default", "local"):
        return None
    if not reader.at("interval"):
        return _setting_value(reader)
    offset = standard_literal(reader).operand
    assert isinstance(offset, s.Literal)
    return f"INTERVAL '{offset.text}'"


def reset(reader: Reader) -> s.Reset:
    return s.Reset(None if reader.accept("all") else _setting_name(reader))


def show(reader: Reader) -> s.Show:
    return s.Show(None if reader.accept("all") else _setting_name(reader))


_DISCARDED: tuple[Literal["all", "plans", "sequences", "temp"], ...]
_DISCARDED = ("all", "plans", "sequences", "temp")


def discard(reader: Reader) -> s.Discard:
    return s.Discard("temp" if reader.accept("temporary") else reader.one_of(*_DISCARDED))


def lock(reader: Reader) -> s.Lock:
    reader.accept("table")
    tables = reader.listed(Reader.table_name)
    mode = "access exclusive"
    if reader.accept("in"):
        mode = reader.one_of(*_LOCK_MODES)
        reader.expect("mode")
    return s.Lock(tables, mode, reader.accept("nowait"))


def keyword_options(reader: Reader, *keywords: str) -> s.Options:
    """Read options in parentheses, or else those of `keywords` that are here, in that order."""
    if reader.at("(") and not reader.at_query():
        return command_options(reader)
    return tuple(
        (keyword, None)
        for keyword in keywords
        if reader.accept(keyword) or (keyword == "analyze" and reader.accept("analyse"))
    )


def _upkeep(reader: Reader, options: s.Options, known: set[str], vacuum: bool) -> s.Vacuum:
    for name in sorted(dict(options).keys() - known):
        verb = "VACUUM" if vacuum else "ANALYZE"
        raise errors.SqlSyntaxError(f'unrecognized {verb} option "{name}"')
    if reader.at_end():
        return s.Vacuum((), options, vacuum)
    tables = reader.listed(lambda reader: (reader.table_name(), reader.optional_names()))
    return s.Vacuum(tables, options, vacuum)


def vacuum(reader: Reader) -> s.Vacuum:
    options = keyword_options(reader, "full", "freeze", "verbose", "analyze")
    return _upkeep(reader, options, _VACUUM_OPTIONS, vacuum=True)


def analyze(reader: Reader) -> s.Vacuum:
    known = {"verbose", "skip_locked", "buffer_usage_limit"}
    return _upkeep(reader, keyword_options(reader, "verbose"), known, vacuum=False)


_CopyOption = tuple[str, str | tuple[str, ...] | None]


def copy(reader: Reader) -> s.Copy:
    options: list[_CopyOption] = [("format", "binary")] if reader.accept("binary") else []
    source: s.Name | s.Query | s.Write
    direction: Literal["from", "to"]
    columns: tuple[str, ...] = ()
    if reader.at("("):
        source = reader.enclosed(lambda reader: reader.query_or_write())
        reader.expect("to")
        direction = "to"
    else:
        source, columns = reader.qualified_name(), reader.optional_names()
        direction = "to" if reader.one_of("from", "to") == "to" else "from"
    reader.refuse({"program": "COPY with PROGRAM"})
    path = None if reader.choose("stdin", "stdout") else reader.string()
    if reader.choose("using delimiters", "delimiters"):
        options.append(("delimiter", reader.string()))
    reader.accept("with")
    if reader.at("("):
        options.extend(reader.enclosed_list(_copy_option))
    else:
        options.extend(iter(lambda: _older_copy_option(reader), None))
    where = reader.expression() if direction == "from" and reader.accept("where") else None
    return s.Copy(source, columns, direction, path, tuple(options), where)


def _copy_option(reader: Reader) -> _CopyOption:
    name = reader.label()
    if reader.token.key in (",", ")"):
        return name, None
    if reader.at("("):
        return name, reader.enclosed_list(Reader.word_or_string)
    return name, reader.choose("*") or option_value(reader)


def _older_copy_option(reader: Reader) -> _CopyOption | None:
    if word := reader.choose("binary", "csv"):
        return "format", word
    if word := reader.choose("header", "freeze"):
        return word, None
    if word := reader.choose("delimiter", "null", "quote", "escape", "encoding"):
        reader.accept("as")
        return word, reader.string()
    if word := reader.choose("force quote", "force not null", "force null"):
        return word.replace(" ", "_"), reader.choose("*") or reader.listed(Reader.name)
    return None
