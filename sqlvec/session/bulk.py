"""Many rows through one INSERT: the batched form of `executemany`, and `load`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import NoneType
from typing import Any, Protocol

import numpy as np

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.catalog.system.object_ids import split_name
from sqlvec.executor.batch import Batch
from sqlvec.executor.embedding import is_embed
from sqlvec.executor.given import Given
from sqlvec.executor.run import Run
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.session.parameters import column_of, common_type, type_of
from sqlvec.session.prepared import Plans, Prepared
from sqlvec.session.rehearsal import Rehearsal
from sqlvec.session.results import Result
from sqlvec.session.transactions import Transactions
from sqlvec.session.upserts import are_independent
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bound, Uses, bind_insert_from
from sqlvec.sql.tree import transform, walk
from sqlvec.types.base import Type
from sqlvec.types.column import Column

_SCALARS = {int, float, str}


class ColumnSource(Protocol):
    def read(self, target: Type) -> tuple[Type, Column]:
        """Its values for a column of type `target`, in a type that can be assigned to that."""


def kept(value: Any) -> Any:
    """A copy of whatever its owner could still change."""
    if (kind := type(value)) in _SCALARS:
        return value
    if kind is np.ndarray:
        return value.copy()
    if isinstance(value, dict):
        return {key: kept(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(value if set(map(type, value)) <= _SCALARS else map(kept, value))
    return value.copy() if isinstance(value, np.ndarray | bytearray) else value


def rehearse_many(session: Transactions, plans: Plans, rows: Iterable[Sequence[Any]]) -> None:
    """If the statement embeds what it writes, do that for all `rows` of parameters together."""
    noted: set[Rehearsal] = set()
    with suppress(errors.DataError, errors.ProgrammingError):  # the real runs raise these
        for values in rows:
            prepared = plans.ready(session, tuple(map(type_of, values)), lock=False)
            if prepared.rehearsal is None:
                break
            session.require_read_write(prepared.tag)
            noted.add(prepared.rehearsal)
            prepared.rehearsal.note(session, prepared.start(session, values))
    for rehearsal in noted:
        rehearsal.embed(session)


def insert_many(
    session: Transactions, statement: syntax.Insert, rows: Sequence[Sequence[Any]], returning: bool
) -> Result | None:
    """One run for all `rows` of parameters; None if that could differ from a run for each."""
    by_parameter = list(zip(*rows, strict=True))
    types = [type for values in by_parameter if (type := common_type(values)) is not None]
    if not types or len(types) < len(by_parameter):
        return None
    bound = Plans(statement).ready(session, tuple(types)).bound
    returned = bound.plan if isinstance(bound.plan, p.Project) else None
    insert = returned.source if returned else bound.plan
    if not (
        isinstance(insert, p.Insert)
        and isinstance(insert.source, p.Values)
        and len(insert.source.rows) == 1
        and not any(isinstance(node, e.Subquery) for node in walk(bound.plan))
    ):
        return None
    if returned and any(isinstance(n, e.Param) for x in returned.expressions for n in walk(x)):
        return None
    # An integer is stored the same if it comes as a float or a numeric, but divides differently.
    if any(_computes(value, by_parameter) for value in insert.source.rows[0]):
        return None
    columns = list(map(column_of, bound.parameter_types, by_parameter))
    if not are_independent(insert, insert.source.rows[0], columns):
        return None
    given = Given(tuple(e.ColumnRef.new(type, "parameter") for type in bound.parameter_types))
    rows_given = p.Project(given, insert.source.outputs, insert.source.rows[0])
    plan: p.Plan = replace(insert, source=rows_given)
    if returned:
        plan = replace(returned, source=plan)
    plan = transform(plan, lambda n: given.outputs[n.index] if isinstance(n, e.Param) else n)
    return _insert(session, plan, given, columns, bound.column_names if returning else ())


def _computes(value: e.Expr, by_parameter: Sequence[Sequence[Any]]) -> bool:
    """Whether it does more than cast a parameter whose values are of several classes."""
    nodes = list(walk(value))
    return any(isinstance(node, e.Call) and len(node.arguments) > 1 for node in nodes) and any(
        len(set(map(type, by_parameter[node.index])) - {NoneType}) > 1
        for node in nodes
        if isinstance(node, e.Param)
    )


def load(session: Transactions, name: str, data: Mapping[str, ColumnSource]) -> Result:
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
        session.require_read_write("INSERT")
        if any(map(is_embed, walk(plan))):
            run = _supplied(session, given, columns)
            Rehearsal(plan, Statistics(session.names(), run.view)).run(session, run)
        session.take_write_lock("INSERT")
        if session.context() is not context:  # the catalog changed during the wait
            return load(session, name, data)
    return _insert(session, plan, given, columns)


def _insert(
    session: Transactions,
    plan: p.Plan,
    given: Given,
    columns: list[Column],
    returned: tuple[str, ...] = (),
) -> Result:
    bound = Bound(plan, returned, bool(returned), (), False, False, Uses())
    prepared = Prepared(bound, "INSERT", session.context(), session)
    if prepared.needs_lock:
        session.take_write_lock("INSERT")
    return prepared.run(_supplied(session, given, columns))


def _supplied(session: Transactions, given: Given, columns: list[Column]) -> Run:
    batch = Batch(columns[0].size, {o.id: c for o, c in zip(given.outputs, columns, strict=True)})
    return given.supply(Run(session), [batch])


def _find_table(names: Names, name: str) -> TableDef:
    """By its exact name, or else as SQL would spell it."""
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
