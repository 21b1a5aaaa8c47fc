"""Temporary objects: which statements touch nothing else, and when they end."""

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, is_temporary
from sqlvec.catalog.dependencies import Part
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl.dependencies import drop
from sqlvec.executor.ddl.edit import Edit, creation_schema
from sqlvec.executor.ddl.lookup import RELATION_KINDS
from sqlvec.executor.run import Run
from sqlvec.schema import TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind
from sqlvec.sql.tree import volatility
from sqlvec.types.registry import Volatility


def touches_only_temporary(statement: syntax.Statement, names: Names) -> bool:
    """Return whether a DDL statement changes nothing that others see, and so needs no lock."""
    try:
        return _is_private(statement, names)
    except errors.Error:  # running it will report that
        return False


def _is_private(statement: syntax.Statement, names: Names) -> bool:
    def are_temporary(*relations: syntax.Name) -> bool:
        found = (names.find_relation(name.schema, name.name) for name in relations)
        return all(relation and relation.schema == TEMPORARY_SCHEMA for relation in found)

    match statement:
        case syntax.Vacuum():
            return True
        case syntax.CreateTable() | syntax.CreateView() | syntax.CreateSequence():
            return creation_schema(names, statement.name, statement.temporary) == TEMPORARY_SCHEMA
        case syntax.CreateTableAs():
            if creation_schema(names, statement.name, statement.temporary) != TEMPORARY_SCHEMA:
                return False
            query = bind(statement.query, names)
            return not query.locks_rows and volatility(query.plan) < Volatility.WRITES
        case syntax.CreateIndex():
            return are_temporary(statement.table)
        case syntax.Truncate():
            return are_temporary(*statement.tables)
        case syntax.Reindex(kind="index" | "table", name=syntax.Name() as name):
            return are_temporary(name)
        case syntax.Drop(kind=kind) if kind in RELATION_KINDS:
            return are_temporary(*(written.name for written in statement.objects))
        case syntax.Alter(actions=actions) if any(map(_may_call_nextval, actions)):
            return False
        case syntax.Alter(kind=kind) | syntax.Comment(kind=kind):
            is_relation = kind in (*RELATION_KINDS, "column", "constraint")
            return is_relation and are_temporary(statement.object.name)
    return False


def _may_call_nextval(action: syntax.Action) -> bool:
    if isinstance(action, syntax.AddColumn):
        return action.column.default is not None
    return isinstance(action, syntax.SetType) and action.using is not None


def before_commit(run: Run) -> None:
    """Carry out ON COMMIT DELETE ROWS and ON COMMIT DROP."""
    edit = Edit(run.host)
    tables = list(edit.names.temporary.all(TableDef))
    for table in tables:
        if table.on_commit == "delete rows" and edit.workspace.table(table).count:
            edit.truncate(table)
    drop(edit, [Part.of(table) for table in tables if table.on_commit == "drop"], cascade=True)


def discard_temporary(run: Run) -> None:
    edit = Edit(run.host)
    owned = (found for found in edit.names.everything() if is_temporary(found.oid))
    drop(edit, map(Part.of, owned), cascade=True)
