"""Many rows through one INSERT: the batched form of `executemany`, and `load`."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from types import NoneType
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.catalog.system.object_ids import split_name
from sqlvec.executor.batch import Batch
from sqlvec.executor.embedding import is_embed
from sqlvec.executor.run import Run
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.session.core import SessionCore
from sqlvec.session.embedding_prefetch import EmbeddingPrefetch
from sqlvec.session.parameters import IMMUTABLE, column_of, common_type, plain, type_of
from sqlvec.session.prepared import Plans, Prepared
from sqlvec.session.results import Result
from sqlvec.session.statement import Statement
from sqlvec.session.upserts import are_independent
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.binder import Bound, Uses, bind_insert_from
from sqlvec.sql.tree import has_effects, transform, volatility, walk
from sqlvec.storage.locks import Mode
from sqlvec.types.base import Type
from sqlvec.types.column import Column
from sqlvec.types.registry import Volatility

FEWEST_BATCHED = 9  # rows; fewer are quicker one by one
_SCALARS = {int, float, str}


class ColumnSource(Protocol):
    def read(self, target: Type) -> tuple[Type, Column]:
        """Return its values for a column of type `target`, in a type that is assignable to it."""


def kept_row(values: Sequence[Any]) -> Sequence[Any]:
    """Return a row of parameters as plain values, which their owner can no longer change."""
    if IMMUTABLE.issuperset(map(type, values)):
        return tuple(values)
    return [*map(kept, map(plain, values))]


def kept(value: Any) -> Any:
    """Return a value with a copy of whatever its owner could still change."""
    if (kind := type(value)) in _SCALARS:
        return value
    if kind is np.ndarray:
        return value.copy()
    if isinstance(value, dict):
        return {key: kept(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(value if set(map(type, value)) <= _SCALARS else map(kept, value))
    return value.copy() if isinstance(value, np.ndarray | bytearray) else value


def prefetch_many(
    session: SessionCore, plans: Plans, rows: Iterable[Sequence[Any]], types: tuple[Type, ...] = ()
) -> None:
    """Embed the texts that the statement will write, for all `rows` of parameters together."""
    noted: set[EmbeddingPrefetch] = set()
    with suppress(*errors.ROW_ERRORS):  # the real runs raise these
        for values in rows:
            prepared = plans.ready(session, types or tuple(map(type_of, values)), lock=False)
            if prepared.prefetch is None:
                break
            session.transaction.require_read_write(prepared.tag)
            noted.add(prepared.prefetch)
            prepared.prefetch.note(session, prepared.start(session, values))
    for prefetch in noted:
        prefetch.embed(session)


class _Batched:
    """An INSERT of one row of VALUES, as an INSERT of a row for each row of its parameters."""

    def __init__(self, bound: Bound, insert: p.Insert, values: p.Values) -> None:
        self.insert, self.row = insert, values.rows[0]
        self._types, self._names = bound.parameter_types, bound.column_names
        self.given = Given(tuple(e.ColumnRef.new(t, "parameter") for t in bound.parameter_types))
        plan: p.Plan = replace(insert, source=p.Project(self.given, values.outputs, self.row))
        if isinstance(bound.plan, p.Project):
            plan = replace(bound.plan, source=plan)
        columns = self.given.outputs
        self.plan = transform(plan, lambda n: columns[n.index] if isinstance(n, e.Param) else n)
        self.operands = {index for value in self.row for index in _operands_in(value)}
        self._prepared: dict[bool, Prepared] = {}  # by whether it returns rows

    @cached_property
    def stands_for_statements(self) -> bool:
        """Whether a run that writes every row does what a statement for each would.

        One that fails is undone, and may leave no trace but a gap in a sequence. One that writes
        fewer rows may not leave even that.
        """
        table, conflict = self.insert.table, self.insert.on_conflict
        if any(key.parent == table.oid for key in table.foreign_keys):  # a row could refer ahead
            return False
        called = {node.function for node in walk(self.plan) if isinstance(node, e.Call)}
        effects = {each.name for each in called if each.volatility >= Volatility.EFFECTS}
        if conflict is None or (conflict.assignments and conflict.condition is None):
            return effects <= {"nextval"}
        return not (effects or any(key.deferrable for key in table.foreign_keys))

    def run(
        self, session: SessionCore, by_parameter: Sequence[Sequence[Any]], returning: bool
    ) -> Result | None:
        """Insert a row for each value of the parameters, unless those rows could meet."""
        columns = list(map(column_of, self._types, by_parameter))
        if not are_independent(self.insert, self.row, columns):
            return None
        if returning not in self._prepared:
            self._prepared[returning] = _prepare(session, self.plan, self._names * returning)
        session.transaction.has_read = True
        return self._prepared[returning].run(_supplied(session, self.given, columns))

    @staticmethod
    def of(bound: Bound) -> "_Batched | None":
        returned = bound.plan.expressions if isinstance(bound.plan, p.Project) else ()
        insert = bound.plan.source if isinstance(bound.plan, p.Project) else bound.plan
        if (
            isinstance(insert, p.Insert)
            and isinstance(insert.source, p.Values)
            and len(insert.source.rows) == 1
            and not any(isinstance(node, e.Subquery) for node in walk(bound.plan))
            and not any(isinstance(node, e.Param) for each in returned for node in walk(each))
            and all(volatility(each) < Volatility.VOLATILE for each in returned)  # as lastval() is
            and not (insert.on_conflict and _updates_with_effects(insert.on_conflict))
        ):
            return _Batched(bound, insert, insert.source)
        return None


def _updates_with_effects(conflict: p.OnConflict) -> bool:
    """Return whether an update has effects, which must take turns with those of the inserts."""
    updating = conflict.condition, *(value for _, value in conflict.assignments)
    return any(map(has_effects, filter(None, updating)))


_batched: WeakKeyDictionary[Prepared, _Batched | None] = WeakKeyDictionary()


def _batched_form(single: Prepared) -> _Batched | None:
    if single not in _batched:
        _batched[single] = _Batched.of(single.bound)
    return _batched[single]


def insert_many(
    session: SessionCore, plans: Plans, rows: Sequence[Sequence[Any]], returning: bool
) -> Result | None:
    """Insert all `rows` of parameters in one run. Return None if a run for each could differ."""
    by_parameter = list(zip(*rows, strict=True))
    types = [found for values in by_parameter if (found := common_type(values)) is not None]
    if not types or len(types) < len(by_parameter):
        return None
    if (batched := _batched_form(plans.ready(session, tuple(types)))) is None:
        return None
    # An integer is stored the same if it comes as a float or a numeric, but divides differently.
    if any(len(set(map(type, by_parameter[i])) - {NoneType}) > 1 for i in batched.operands):
        return None
    return batched.run(session, by_parameter, returning)


def insert_each(
    session: SessionCore,
    statement: Statement,
    types: tuple[Type, ...],
    mixed: Set[int],
    rows: Sequence[Sequence[Any]],
) -> Result | None:
    """Insert `rows` in one run, for a client that sent a statement for each and awaits its reply.

    Each has then written one row, and returned it as described. If a reply might have differed,
    or one of the statements fails, nothing is written and None is returned. The parameters at the
    `mixed` positions have other `types` in some of the statements.
    """
    plans, before = statement.plans, None
    assert plans is not None
    with suppress(*errors.ROW_ERRORS, errors.IntegrityError):  # a run for each shows whose it is
        prefetch_many(session, plans, rows, types)
        single = plans.ready(session, types)
        batched, before = _batched_form(single), session.workspace.savepoint()
        if not (batched and batched.stands_for_statements and statement.gives(single.shape)):
            return None
        if mixed & batched.operands:
            return None
        result = batched.run(session, [*zip(*rows, strict=True)], bool(statement.shape))
        if result is None or result.count == len(rows):
            return result
    if before is not None:
        session.workspace.restore(before)
    return None


def _operands_in(value: e.Expr) -> list[int]:
    """Return the positions of the parameters in `value`, if it does more than cast them."""
    nodes = list(walk(value))
    if all(isinstance(node, e.Cast | e.Param) for node in nodes):
        return []
    return [node.index for node in nodes if isinstance(node, e.Param)]


def load(session: SessionCore, name: str, data: Mapping[str, ColumnSource]) -> Result:
    context, table = session.context(), _find_table(session.names(), name)
    targets = [_find_column(table, column) for column in data]
    outputs, columns = [], []
    for target, source in zip(targets, data.values(), strict=True):
        try:
            type, column = source.read(target.type)
        except errors.Error as error:
            error.detail = f'In column "{target.name}". {error.detail or ""}'.strip()
            error.table, error.column = table.name, target.name
            raise
        outputs.append(e.ColumnRef.new(type, target.name))
        columns.append(column)
    if len(sizes := {column.size for column in columns}) != 1:
        problem = f"columns of different lengths, {sorted(sizes)}" if sizes else "no columns"
        raise errors.DataException(f"the data has {problem}")
    given = Given(tuple(outputs))
    plan = bind_insert_from(table, [target.name for target in targets], given, session.names())
    if not table.temporary:
        session.transaction.require_read_write("INSERT")
        if any(map(is_embed, walk(plan))):
            run = _supplied(session, given, columns)
            EmbeddingPrefetch(plan, Statistics(session.names(), run.view)).run(session, run)
        session.transaction.start_writing("INSERT")
        session.transaction.lock_table(table, Mode.ROW_EXCLUSIVE)
        if session.context() is not context:  # the catalog changed during the wait
            return load(session, name, data)
    prepared = _prepare(session, plan)
    if prepared.needs_lock:
        session.transaction.start_writing("INSERT")
    session.transaction.note_reads(plan)
    return prepared.run(_supplied(session, given, columns))


def _prepare(session: SessionCore, plan: p.Plan, returned: tuple[str, ...] = ()) -> Prepared:
    bound = Bound(plan, returned, bool(returned), (), False, Uses())
    return Prepared(bound, "INSERT", session.context(), session)


def _supplied(session: SessionCore, given: Given, columns: list[Column]) -> Run:
    batch = Batch(columns[0].size, {o.id: c for o, c in zip(given.outputs, columns, strict=True)})
    return given.supply(Run(session), [batch])


def _find_table(names: Names, name: str) -> TableDef:
    """Find a table by its exact name, or else as SQL would spell it."""
    table = names.find_relation(None, name) or names.relation(*split_name(name))
    if not isinstance(table, TableDef) or table.query is not None:
        raise errors.WrongObjectType(f'cannot load into "{table.name}", which is not a table')
    return table


def _find_column(table: TableDef, name: str) -> ColumnDef:
    by_name = {column.name: column for column in table.visible_columns}
    if column := by_name.get(name) or by_name.get(name.lower()):
        return column
    raise errors.UndefinedColumn(
        f'column "{name}" of relation "{table.name}" does not exist',
        hint=f"Its columns are: {', '.join(by_name)}.",
    )
