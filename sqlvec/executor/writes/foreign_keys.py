"""Foreign keys, enforced in batches when a statement or its transaction ends.

Whichever table was written, the test is the same: no row of the child may have a key that the
parent lacks. A check holds only the keys in doubt and looks at the tables as they are when it
runs, so it is right even if rows have changed, or a savepoint was rolled back, in the meantime.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA
from sqlvec.catalog.names import Names
from sqlvec.executor.batch import Batch
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Host, Run
from sqlvec.executor.triggers import Written, after_statement, begin_statement, sees_earlier_rows
from sqlvec.executor.writes.changes import (
    KEY_CHANGES,
    KeyChange,
    before_delete,
    before_update,
    check_undisturbed,
    delete_rows,
    update_rows,
)
from sqlvec.executor.writes.references import Keys, Reference, any_partly_null, complete_keys
from sqlvec.executor.writes.rows import RowRules, Values, compile_values
from sqlvec.schema import ForeignKeyDef, IndexDef, TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind_defaults, bind_rules
from sqlvec.storage.locks import Mode, RowMode
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column, Repeated, concatenate, take_each


@dataclass
class ConstraintModes:
    """What SET CONSTRAINTS has said in a transaction."""

    # By a key's oid; under None, for all others. It is replaced, so a savepoint can keep it.
    deferred: dict[int | None, bool] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Doubt:
    """Keys that the parent may lack."""

    keys: Keys
    partly_null: bool = False


class _Deferred(dict[tuple[int, object, bool], list[_Doubt]]):
    """A transaction's checks that are put off, by table, key and the side that was written."""


# A row's key in its parent's index, and the values that it was made of.
_KeyRow = tuple[bytes, tuple[Value, ...]]


class _DeferredRows(dict[tuple[int, object], list[_KeyRow]]):
    """The same for the rows that pipelines have written, by table and key."""


def check_or_defer(
    host: Host,
    child: TableDef,
    key: ForeignKeyDef,
    parent: TableDef,
    index: IndexDef,
    rows: list[_KeyRow],
) -> bool:
    """Return whether a few rows have their parents, which it locks, or need not have them yet."""
    if key.deferrable and host.transaction.in_block and _is_deferred(key, host):
        state = host.transaction.state
        state[_DeferredRows].setdefault((child.oid, _link(key)), []).extend(rows)
        state[_Deferred].setdefault((child.oid, _link(key), True), [])
        return True
    lock_parent = host.workspace.isolation.lock_parent
    return all(lock_parent(parent, index, sought) for sought, _ in rows)


def finish_statement(run: Run) -> None:
    """Carry out the referential actions, checks and AFTER triggers of the run's writes."""
    changes = run.scratch.get(KEY_CHANGES)
    while changes:  # an action may add more
        _enforce(changes.popleft(), run)
        run.host.check_for_interrupt()
    if run.scratch:
        after_statement(run)


def _enforce(change: KeyChange, run: Run) -> None:
    host, key = run.host, change.key
    action = key.on_delete if change.event == "deleted" else key.on_update
    writes = change.event != "referenced" and action not in ("no action", "restrict")
    if (reference := _locked(host, change.child, key, writes)) is None:
        return
    child, key = reference.child, reference.key
    if change.event == "referenced":
        # A deferred check locks no parent until it runs.
        doubted = complete_keys if _is_deferred(key, host) else reference.missing
        missing = doubted(reference.keys_of_child(change.values))
        doubt = _Doubt(missing, key.match_full and any_partly_null(change.values))
        _settle(reference, doubt, host, by_child=True)
        return
    gone = reference.keys_of_parent(change.values)
    if action == "no action":
        _settle(reference, _Doubt(reference.missing(gone)), host, by_child=False)
        return
    deletes = action == "cascade" and change.event == "deleted"
    mode = RowMode.UPDATE if deletes else RowMode.NO_KEY_UPDATE if writes else RowMode.KEY_SHARE
    ids = (change.event == "deleted" and key.on_delete_columns) or key.columns
    if writes and child.triggers:
        written = Written(child, "delete" if deletes else "update", child.with_generated(ids))
        begin_statement(run, [written], is_cascade=True)
    slots, which = reference.referring(gone, mode)
    if not len(slots):
        return
    if action == "restrict":
        raise reference.still_referenced(gone, which.min(), restrict=True)
    for part in _in_turn(child, slots, "delete" if deletes else "update", run):
        some = slots[part]
        if deletes:
            kept = before_delete(run, child, some)
            delete_rows(run, child, some if kept is None else some[kept])
        elif action == "cascade":
            values = reference.as_child_values(take_each(change.new_values, which[part]))
            _assign(child, some, dict(zip(key.columns, values, strict=True)), run)
        else:
            values_of = _nulls if action == "set null" else _defaults
            _assign(child, some, values_of(child, ids, len(some), run), run)
    if action == "set default":  # which may be the very key that has gone
        _verify(reference, _Doubt(reference.missing(gone)), by_child=False)


def _in_turn(table: TableDef, slots: Array, event: str, run: Run) -> Iterator[slice]:
    """Yield the parts of `slots` to write: all at once, unless a trigger could tell."""
    if not (table.triggers and sees_earlier_rows(table.triggers_on(event), run.host.names())):
        yield slice(None)
        return
    chosen = run.host.workspace.view()
    for at in range(len(slots)):
        run.host.check_for_interrupt()
        check_undisturbed(run, table, slots[at : at + 1], f"{event}d", chosen)
        yield slice(at, at + 1)


def _locked(host: Host, child: TableDef, key: ForeignKeyDef, writes: bool) -> Reference | None:
    """Lock a key's tables, and return it as it then is. It may have been dropped in the wait."""
    host.transaction.lock_table(host.names().table(key.parent), Mode.ROW_SHARE)
    host.transaction.lock_table(child, Mode.ROW_EXCLUSIVE if writes else Mode.ROW_SHARE)
    if isinstance(latest := host.names().by_oid(child.oid), TableDef):
        for each in latest.foreign_keys:
            if each.oid == key.oid:
                return Reference(host.workspace, latest, each, host.names().table(key.parent))
    return None


def _nulls(table: TableDef, ids: tuple[int, ...], size: int, run: Run) -> Values:
    return {id: Repeated(table.column(id).type, None, size) for id in ids}


def _defaults(table: TableDef, ids: tuple[int, ...], size: int, run: Run) -> Values:
    defaults = bind_defaults(table, run.host.names())
    evaluate = compile_values(((id, defaults[id]) for id in ids), frozenset(), Compiler())
    return evaluate(Batch(size, {}), run)


def _assign(table: TableDef, slots: Array, values: Values, run: Run) -> None:
    kept = ("rules", table.oid, *values)  # a cascade may come back to one table many times
    if kept not in run.scratch:
        run.scratch[kept] = RowRules(table, bind_rules(table, run.host.names()), values, Compiler())
    allowed, rules, values = before_update(run, run.scratch[kept], slots, values)
    if len(slots := slots if allowed is None else slots[allowed]):
        update_rows(run, rules, slots, values)


def _settle(reference: Reference, doubt: _Doubt, host: Host, by_child: bool) -> None:
    if not doubt.keys[0].size and not doubt.partly_null:
        return
    if _is_deferred(reference.key, host):
        pending = host.transaction.state[_Deferred]
        key = reference.key
        pending.setdefault((reference.child.oid, _link(key), by_child), []).append(doubt)
    else:
        _verify(reference, doubt, by_child)


def _verify(reference: Reference, doubt: _Doubt, by_child: bool) -> None:
    """Raise if a row of the child has one of the keys. `by_child` tells which side to blame."""
    if doubt.partly_null and any_partly_null(reference.child_values()):
        raise reference.partly_null()
    _, which = reference.referring(doubt.keys)
    if len(which) and by_child:
        raise reference.not_present(doubt.keys, which[0])
    if len(which):
        raise reference.still_referenced(doubt.keys, which.min(), restrict=False)


def _link(key: ForeignKeyDef) -> tuple[object, ...]:
    """Identify a key and its columns. That changes with their types, when all rows are checked."""
    return key.oid, key.columns, key.parent_columns


def _is_deferred(key: ForeignKeyDef, host: Host) -> bool:
    modes = host.transaction.state[ConstraintModes].deferred
    return key.deferrable and modes.get(key.oid, modes.get(None, key.initially_deferred))


def check_deferred(host: Host, everything: bool = True) -> None:
    """Run the checks that were put off: all, or those of the keys that are no longer deferred."""
    for (oid, link, by_child), doubts in host.transaction.state[_Deferred].items():
        child = host.names().by_oid(oid)
        if not isinstance(child, TableDef):
            continue
        for key in child.foreign_keys:
            if _link(key) == link and (everything or not _is_deferred(key, host)):
                reference = Reference(host.workspace, child, key, host.names().table(key.parent))
                rows = (
                    host.transaction.state[_DeferredRows].get((oid, link), []) if by_child else []
                )
                if left := doubts + _doubts_of(reference, rows):
                    keys = list(map(concatenate, zip(*(doubt.keys for doubt in left), strict=True)))
                    partly_null = any(doubt.partly_null for doubt in left)
                    _verify(reference, _Doubt(reference.missing(keys), partly_null), by_child)


def _doubts_of(reference: Reference, rows: list[_KeyRow]) -> list[_Doubt]:
    """Lock the parents of some rows, and return the keys of those that need a closer look."""
    lock_parent, index = reference.workspace.isolation.lock_parent, reference.parent_index
    left = [row for key, row in dict(rows).items() if not lock_parent(reference.parent, index, key)]
    if not left:
        return []
    columns = list(map(Column.of, reference.child_types, zip(*left, strict=True)))
    return [_Doubt(reference.keys_of_child(columns))]


def set_constraints(statement: syntax.SetConstraints, host: Host) -> None:
    """Run SET CONSTRAINTS. Checks that it brings forward are kept, and run again at COMMIT."""
    if not host.transaction.in_block:
        host.notices.append("SET CONSTRAINTS can only be used in transaction blocks")
    before = host.transaction.state[ConstraintModes].deferred
    modes: dict[int | None, bool] = dict(before) if statement.names else {None: statement.deferred}
    for name in statement.names:
        for oid, deferrable in _constraints_named(name, host.names()):
            if statement.deferred and not deferrable:
                raise errors.WrongObjectType(f'constraint "{name.name}" is not deferrable')
            modes[oid] = statement.deferred
    host.transaction.state[ConstraintModes].deferred = modes
    if not statement.deferred:
        check_deferred(host, everything=False)


def _constraints_named(name: syntax.Name, names: Names) -> list[tuple[int, bool]]:
    """Return each one's oid and whether it is deferrable, from the first schema that has any."""
    names.check_schema(name.schema)
    for schema in (name.schema,) if name.schema else (TEMPORARY_SCHEMA, *names.schemas):
        found: list[tuple[int, bool]] = []
        for table in (table for table in names.all(TableDef) if table.schema == schema):
            found += [(k.oid, k.deferrable) for k in table.foreign_keys if k.name == name.name]
            found += [(c.oid, False) for c in table.checks if c.name == name.name]
            found += [(i.oid, False) for i in table.indexes if i.constraint and i.name == name.name]
        if found:
            return found
    raise errors.UndefinedObject(f'constraint "{name.name}" does not exist')


def validate_foreign_key(host: Host, table: TableDef, key: ForeignKeyDef, parent: TableDef) -> None:
    """Raise unless every row that `table` now has satisfies `key`."""
    reference = Reference(host.workspace, table, key, parent)
    values = reference.child_values()
    if key.match_full and any_partly_null(values):
        raise reference.partly_null()
    missing = reference.missing(reference.keys_of_child(values), locks=False)
    if missing[0].size:
        raise reference.not_present(missing, 0)
