"""Which reader each statement goes to, by its first word."""

from collections.abc import Callable
from dataclasses import replace

from sqlvec.sql import syntax as s
from sqlvec.sql.parser import (
    alterations,
    commands,
    definitions,
    functions,
    named,
    operators,
    queries,
)
from sqlvec.sql.parser.reader import Reader


class Grammar(Reader):
    expression = operators.expression
    query = queries.query
    query_or_write = queries.query_or_write
    joined_tables = queries.joined_tables


def _explain(reader: Reader) -> s.Explain:
    options = commands.keyword_options(reader, "analyze", "verbose")
    first = reader.token
    explained = None if first.key == "explain" else statement(reader)
    if isinstance(explained, s.Query | s.Write | s.CreateTableAs | s.Execute | s.Declare):
        return s.Explain(explained, options)
    raise reader.error(first)


_READERS: dict[str, Callable[[Reader], s.Statement]] = {
    "abort": commands.abort,
    "alter": alterations.alter,
    "analyse": commands.analyze,
    "analyze": commands.analyze,
    "begin": commands.begin,
    "call": functions.call,
    "checkpoint": lambda reader: s.Checkpoint(),
    "close": named.close,
    "comment": definitions.comment,
    "commit": commands.commit,
    "copy": commands.copy,
    "create": definitions.create,
    "deallocate": named.deallocate,
    "declare": named.declare,
    "discard": commands.discard,
    "do": functions.do,
    "drop": definitions.drop,
    "end": commands.commit,
    "execute": named.execute,
    "explain": _explain,
    "fetch": named.fetch,
    "lock": commands.lock,
    "move": lambda reader: named.fetch(reader, move=True),
    "prepare": named.prepare,
    "refresh": definitions.refresh,
    "reindex": definitions.reindex,
    "release": lambda reader: s.Release(commands.savepoint_name(reader)),
    "reset": commands.reset,
    "rollback": commands.rollback,
    "savepoint": lambda reader: s.Savepoint(reader.name()),
    "set": commands.set_,
    "show": commands.show,
    "start": commands.start,
    "truncate": definitions.truncate,
    "unlisten": named.unlisten,
    "vacuum": commands.vacuum,
}
_NOT_BUILT = (
    "cluster", "grant", "import foreign schema", "listen", "load", "notify",
    "reassign owned", "revoke", "security label",
)  # fmt: skip
_REFUSED = {phrase: phrase.upper() for phrase in _NOT_BUILT}


def statement(reader: Reader) -> s.Statement:
    first = reader.token
    if read := _READERS.get(first.key):
        reader.advance()
        return replace(read(reader), position=first.position)
    reader.refuse(_REFUSED)
    return queries.top_statement(reader)
