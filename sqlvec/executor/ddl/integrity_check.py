"""Check a whole database, from the pages of its file up to its constraints.

Each step trusts the ones before it, so a damaged table's indexes are not compared with it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from sqlvec import errors
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.rows import check_rows
from sqlvec.executor.embedding import is_embed
from sqlvec.executor.writes import validate_foreign_key
from sqlvec.schema import CheckDef, IndexDef, TableDef
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.binder.routines import routine_of
from sqlvec.sql.tree import volatility, walk
from sqlvec.storage.failures import reason
from sqlvec.storage.inspection import Inspection
from sqlvec.storage.layout import HISTORY_ROOT, MEMBER_ROOT
from sqlvec.tables.verification import index_faults
from sqlvec.types.registry import Volatility
from sqlvec.types.text import quote_identifier

_RESTORE = "Restore a backup, or export the tables that can still be read."


@dataclass(frozen=True)
class Problem:
    """Something that is damaged. With no `table`, it is the file or its catalog."""

    message: str
    hint: str | None = None
    table: str | None = None
    index: str | None = None

    def __str__(self) -> str:
        return self.message + (f"\nHINT:  {self.hint}" if self.hint else "")


def find_problems(edit: Edit) -> Iterator[Problem]:
    """Yield each problem, or raise if the file or the catalog is too damaged to go on."""
    blocks = Inspection(edit.workspace.shared)
    if faults := list(map(reason, blocks.tree_faults)):
        hint = "If no table is damaged, VACUUM FULL repairs this."
        yield Problem(f"the file is damaged: {_summary(faults)}", hint)
    tops = edit.workspace.catalog_version(False), edit.workspace.shared.roots.get(MEMBER_ROOT, 0)
    if faults := blocks.faults_under(tops):
        yield Problem(f"the catalog is damaged: {_summary(faults)}", "Restore a backup.")
        return
    if faults := blocks.faults_under([edit.workspace.shared.roots.get(HISTORY_ROOT, 0)]):
        hint = "VACUUM FULL repairs this."
        yield Problem(f"the record of recent changes is damaged: {_summary(faults)}", hint)
    tables = list(edit.names.shared.all(TableDef))
    damaged = set()
    for table in tables:
        for problem in _table_problems(edit, table, blocks):
            damaged.add(table.oid)
            yield problem
    for table in tables:
        for key in table.foreign_keys:
            if key.validated and damaged.isdisjoint((table.oid, key.parent)):
                parent = edit.names.table(key.parent)
                yield from _violations(
                    table, partial(validate_foreign_key, edit.host, table, key, parent)
                )
    if not damaged and not blocks.tree_faults and (count := blocks.unreached()):
        yield Problem(
            f"the file has blocks that belong to no table: {count}", "VACUUM FULL removes them."
        )


def _summary(faults: list[str]) -> str:
    first, *others = dict.fromkeys(faults)
    return f"{first}, and {len(others)} more" if others else first


def _table_problems(edit: Edit, definition: TableDef, blocks: Inspection) -> Iterator[Problem]:
    name = _name(definition, definition.name)

    def of_table(faults: list[str], part: str = "") -> Problem:
        message = f'{part}table "{name}" is damaged: {_summary(faults)}'
        return Problem(message, _RESTORE, name)

    try:
        table = edit.workspace.local_table(definition)
    except errors.DataCorrupted as error:
        yield of_table([reason(error)])
        return
    record = table.sealed.record
    parts = {*record.indexes.values(), *(id for ids in record.columns.values() for id in ids)}
    problems = [of_table(faults)] if (faults := blocks.faults_under([table.root], parts)) else []
    in_hidden = {}
    for column in definition.columns:
        faults = blocks.faults_under(record.columns.get(column.id, ()))
        if column.hidden:
            in_hidden[column.id] = faults
        elif faults:
            problems.append(of_table(faults, f'column "{column.name}" of '))
    if not problems and (count := len(table.slots())) != table.count:
        problems.append(of_table([f"it has {count} rows, and counts {table.count}"]))
    yield from problems

    for index in definition.indexes:
        faults = blocks.faults_under([record.indexes.get(index.oid, 0)])
        faults += (fault for id in index.column_ids for fault in in_hidden.get(id, ()))
        if faults := faults or ([] if problems else _first(index_faults(table, index))):
            yield _of_index(definition, index, faults)
    if not problems:
        yield from _constraint_problems(edit, definition)


def _first(faults: Iterable[str]) -> list[str]:
    try:
        for fault in faults:
            return [fault]
    except (errors.DataCorrupted, ValueError, LookupError) as error:  # its parts do not fit
        return [f"it cannot be read: {error}"]
    return []


def _name(table: TableDef, name: str) -> str:
    return name if table.schema == "public" else f"{table.schema}.{name}"


def _of_index(table: TableDef, index: IndexDef, faults: list[str]) -> Problem:
    parts = (index.name,) if table.schema == "public" else (table.schema, index.name)
    return Problem(
        f'index "{_name(table, index.name)}" of table "{_name(table, table.name)}" is damaged: '
        + _summary(faults),
        f"REINDEX INDEX {'.'.join(map(quote_identifier, parts))} repairs it.",
        _name(table, table.name),
        _name(table, index.name),
    )


def _constraint_problems(edit: Edit, table: TableDef) -> Iterator[Problem]:
    """Check each constraint on the bare rows, so that no plan relies on one or on an index."""
    columns = tuple(replace(column, not_null=False) for column in table.visible_columns)
    bare = replace(table, columns=columns, indexes=(), checks=(), foreign_keys=())
    each = [bare.with_column(column) for column in table.visible_columns if column.not_null]
    each += (replace(bare, checks=(c,)) for c in table.checks if _is_lasting(edit, table, c))
    for constrained in each:
        yield from _violations(table, partial(check_rows, edit, bare, bare, constrained))


def _is_lasting(edit: Edit, table: TableDef, check: CheckDef) -> bool:
    """Tell whether a row that met a check must still, unlike `CHECK (expires > now())`."""
    bound = bind_table_expression(check.condition, "check", table, edit.names)
    # To check a file must not load a model, nor run a program.
    if any(is_embed(node) or routine_of(node) for node in walk(bound.expression)):
        return False
    return volatility(bound.expression) == Volatility.IMMUTABLE


def _violations(table: TableDef, validate: Callable[[], None]) -> Iterator[Problem]:
    try:
        validate()
    except errors.ForeignKeyViolation as error:
        message = f'constraint "{error.constraint}" of table "{table.name}" is violated'
        yield Problem(f"{message}: {error.detail}", table=_name(table, table.name))
    except errors.IntegrityError as error:
        yield Problem(error.message, table=_name(table, table.name))
    except (*errors.ROW_ERRORS, errors.DataCorrupted) as error:
        message = f'a constraint of table "{table.name}" cannot be verified: {error.message}'
        yield Problem(message, table=_name(table, table.name))
