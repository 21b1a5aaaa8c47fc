"""TRUNCATE, REINDEX, VACUUM and ANALYZE."""

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.lookup import column_ids, find_relation, find_table, wrong_kind
from sqlvec.executor.ddl.sequences import owned_sequences, restarted
from sqlvec.schema import TableDef
from sqlvec.sql import syntax

_ANALYZE_OPTIONS = {"verbose", "skip_locked", "buffer_usage_limit"}
_VACUUM_OPTIONS = _ANALYZE_OPTIONS | {
    "full", "freeze", "analyze", "analyse", "disable_page_skipping", "index_cleanup", "truncate",
    "process_main", "process_toast", "parallel", "skip_database_stats", "only_database_stats",
}  # fmt: skip


@perform.register
def truncate(statement: syntax.Truncate, edit: Edit) -> None:
    names = edit.names
    tables = list(dict.fromkeys(find_table(names, name) for name in statement.tables))
    for table in tables:  # which grows under CASCADE
        for child, _ in names.referencing(table):
            if child in tables:
                continue
            if not statement.cascade:
                raise errors.FeatureNotSupported(
                    "cannot truncate a table referenced in a foreign key constraint",
                    detail=f'Table "{child.name}" references "{table.name}".',
                    hint=f'Truncate table "{child.name}" at the same time, or use CASCADE.',
                )
            edit.notice(f'truncate cascades to table "{child.name}"')
            tables.append(child)
    for table in tables:
        edit.workspace.truncate(table)
    if statement.restart_identity:
        edit.put(*(restarted(edit, s) for table in tables for s in owned_sequences(names, table)))


@perform.register
def reindex(statement: syntax.Reindex, edit: Edit) -> None:
    if statement.concurrently:
        edit.outside_transaction_block("REINDEX CONCURRENTLY")
    names, name = edit.names, statement.name
    if name and statement.kind == "index":
        found = find_relation(names, name)
        if not isinstance(found, IndexOf):
            raise wrong_kind(found, "index")
        edit.workspace.reindex(found.table, found.index)
        return
    if name and statement.kind == "table":
        tables = [find_table(names, name, materialized=True)]
    else:
        edit.outside_transaction_block(f"REINDEX {statement.kind.upper()}")
        schema = name.name if name and statement.kind == "schema" else None
        names.check_schema(schema)
        tables = [table for table in names.all(TableDef) if schema in (None, table.schema)]
    for table in tables:
        for index in table.indexes:
            edit.workspace.reindex(table, index)


@perform.register
def vacuum(statement: syntax.Vacuum, edit: Edit) -> None:
    """Only the names are checked: writers reclaim space as they go, and plans sample the rows."""
    command = "VACUUM" if statement.vacuum else "ANALYZE"
    for option, value in statement.options:
        if option not in (_VACUUM_OPTIONS if statement.vacuum else _ANALYZE_OPTIONS):
            raise errors.SqlSyntaxError(f'unrecognized {command} option "{option}"')
        if option == "full" and value not in ("false", "off", "0"):
            raise errors.unsupported("VACUUM FULL")
    if statement.vacuum:
        edit.outside_transaction_block(command)
    for name, columns in statement.tables:
        edit.names.check_schema(name.schema, name.position)
        found = edit.names.relation(name.schema, name.name, name.position)
        if isinstance(found, TableDef):
            column_ids(found, columns)
        else:
            edit.notice(f'skipping "{name.name}", which is not a table')
