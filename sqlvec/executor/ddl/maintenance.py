"""TRUNCATE, REINDEX, VACUUM and ANALYZE."""

from collections.abc import Sequence

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf, is_temporary
from sqlvec.executor.ddl.concurrent_index import follow_commits, one_snapshot
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.lookup import column_ids, find_relation, find_table, wrong_kind
from sqlvec.executor.ddl.rows import save
from sqlvec.executor.ddl.sequences import owned_sequences, restarted
from sqlvec.executor.run import Run
from sqlvec.executor.triggers import Written, after_statement, begin_statement
from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import syntax
from sqlvec.storage import copies
from sqlvec.tables import rewriting
from sqlvec.tables.table import Table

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
    triggered = [Written(table, "truncate") for table in tables if table.triggers_on("truncate")]
    for table in tables if triggered else ():  # a wait for the lock would fire them again
        edit.locks.storage(table.oid)
    begin_statement(run := Run(edit.host), triggered)
    for table in tables:
        edit.truncate(edit.names.table(table.oid))
    if statement.restart_identity:
        edit.put(*(restarted(edit, s) for table in tables for s in owned_sequences(names, table)))
    after_statement(run)


@perform.register
def reindex(statement: syntax.Reindex, edit: Edit) -> None:
    if statement.concurrently:
        follow_commits(edit, "REINDEX CONCURRENTLY")
    names, name = edit.names, statement.name
    if name and statement.kind == "index":
        found = find_relation(names, name)
        if not isinstance(found, IndexOf):
            raise wrong_kind(found, "index")
        rebuild(edit, found.table, [found.index])
        return
    if name and statement.kind == "table":
        tables = [find_table(names, name, materialized=True)]
    else:
        edit.outside_transaction_block(f"REINDEX {statement.kind.upper()}")
        schema = name.name if name and statement.kind == "schema" else None
        names.check_schema(schema)
        tables = [table for table in names.all(TableDef) if schema in (None, table.schema)]
    edit.await_kernels(*tables)
    for table in tables:  # all first, as a lock may make the statement start again
        edit.locks.storage(table.oid)
        edit.locks.definitions([table])
    for table in tables:
        rebuild(edit, table, table.indexes)


def rebuild(edit: Edit, table: TableDef, indexes: Sequence[IndexDef]) -> None:
    """Drop them and create them again, which reads nothing of theirs and computes expressions."""
    bare = table.without_indexes({index.oid for index in indexes})
    with one_snapshot(edit, table):
        try:
            edit.conform(bare)
        except errors.DataCorrupted:  # another index of the table may be damaged too
            edit.conform(bare := table.without_indexes({i.oid for i in table.indexes}))
        edit.put(bare)
        save(edit, table)


@perform.register
def vacuum(statement: syntax.Vacuum, edit: Edit) -> None:
    """Run VACUUM or ANALYZE.

    Only FULL has work to do: writers reuse space as they go, and plans sample the rows.
    """
    command = "VACUUM" if statement.vacuum else "ANALYZE"
    for option, _ in statement.options:
        if option not in (_VACUUM_OPTIONS if statement.vacuum else _ANALYZE_OPTIONS):
            raise errors.SqlSyntaxError(f'unrecognized {command} option "{option}"')
    if statement.vacuum:
        edit.outside_transaction_block(command)
    named = set()
    for name, columns in statement.tables:
        edit.names.check_schema(name.schema, name.position)
        found = edit.names.relation(name.schema, name.name, name.position)
        if isinstance(found, TableDef):
            column_ids(found, columns)
            named.add(found.oid)
        else:
            edit.notice(f'skipping "{name.name}", which is not a table')
    if is_full(statement):
        _shrink(edit, named if statement.tables else None)


def is_full(statement: syntax.Vacuum) -> bool:
    return dict(statement.options).get("full", "off") not in ("false", "off", "0")


def _shrink(edit: Edit, oids: set[int] | None) -> None:
    """Run VACUUM FULL.

    The whole file is copied. These tables, or all, lose the slots of their deleted rows.
    """
    workspace, check = edit.workspace, edit.host.check_for_interrupt
    if workspace.shared.writing:  # by an earlier statement that was sent with this one
        raise errors.ActiveSqlTransaction("VACUUM cannot run inside a transaction block")
    if oids is not None and all(map(is_temporary, oids)):
        return

    def is_repacked(table: Table) -> bool:
        return (oids is None or table.definition.oid in oids) and rewriting.dead_share(table) > 0

    def rewrites() -> copies.Rewrites:
        tables = map(workspace.local_table, edit.names.shared.all(TableDef))
        return rewriting.rewrites(tables, is_repacked, check)

    edit.await_kernels(*edit.names.shared.all(TableDef))
    try:
        copies.compact(workspace.shared, rewrites, check)
    finally:
        workspace.forget_tables()
    workspace.shared.take_snapshot()
