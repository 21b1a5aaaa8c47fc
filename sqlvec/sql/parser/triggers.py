"""Parses CREATE TRIGGER, and the statements that name a trigger."""

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.functions import function_name
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.tokens import Kind


def trigger_name(reader: Reader) -> s.ObjectName:
    position, name = reader.token.position, reader.name()
    reader.expect("on")
    return s.ObjectName(reader.qualified_name(), name, position=position)


def alter_trigger(reader: Reader) -> s.AlterTrigger:
    subject = trigger_name(reader)
    reader.refuse(dict.fromkeys(("depends", "no depends"), "DEPENDS ON EXTENSION"))
    reader.expect("rename to")
    return s.AlterTrigger(subject, reader.name())


def switch_triggers(reader: Reader) -> s.SwitchTriggers | None:
    """Read ALTER TABLE's ENABLE or DISABLE TRIGGER, if it is here."""
    modes = {"enable": "O", "disable": "D", "enable replica": "R", "enable always": "A"}
    for phrase, mode in modes.items():
        if reader.accept(f"{phrase} trigger"):
            group = reader.choose("all", "user")
            return s.SwitchTriggers(None if group else reader.name(), mode, group == "all")
    return None


def create_trigger(reader: Reader, or_replace: bool) -> s.CreateTrigger:
    name, timing = reader.name(), reader.one_of("before", "after", "instead of")
    events: list[str] = []
    columns: tuple[str, ...] = ()
    while not events or reader.accept("or"):
        if (event := reader.one_of("insert", "delete", "update", "truncate")) in events:
            raise errors.SqlSyntaxError("duplicate trigger events specified")
        events.append(event)
        if event == "update" and reader.accept("of"):
            columns = reader.listed(Reader.name)
    reader.expect("on")
    table = reader.qualified_name()
    transitions = _transition_tables(reader) if reader.accept("referencing") else {}
    for_each_row = bool(reader.choose("for each", "for")) and (
        reader.one_of("row", "statement") == "row"
    )
    condition = reader.enclosed(Reader.stored) if reader.accept("when") else None
    reader.one_of("execute function", "execute procedure")
    function, arguments = function_name(reader), reader.enclosed_list(_argument, empty=True)
    return s.CreateTrigger(
        name,
        table,
        timing,
        tuple(events),
        for_each_row,
        function,
        arguments,
        columns,
        condition,
        transitions.get("old"),
        transitions.get("new"),
        or_replace,
    )


def _transition_tables(reader: Reader) -> dict[str, str]:
    names: dict[str, str] = {}
    while not names or reader.token.key in ("old", "new"):
        age = reader.one_of("old", "new")
        reader.refuse({"row": "ROW variable naming in the REFERENCING clause"})
        reader.expect("table")
        reader.accept("as")
        if age in names:
            message = f"{age.upper()} TABLE cannot be specified multiple times"
            raise errors.InvalidObjectDefinition(message)
        names[age] = reader.name()
    return names


def _argument(reader: Reader) -> str:
    if reader.token.kind in (Kind.STRING, Kind.INTEGER, Kind.DECIMAL):
        return reader.advance().text
    return reader.label()
