"""INSERT, UPDATE and DELETE of few rows, which go to the write set as plain values.

    INSERT INTO messages (thread, body) VALUES ($1, $2) RETURNING id

The code here only tells whether a row is in order. If one is not, or the rows are many, all that it
wrote is undone and the batch operators start again. Errors are theirs alone.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from sqlvec.executor.compiled.code import NULL, Stops, tuple_of
from sqlvec.executor.compiled.expressions import stored_form
from sqlvec.executor.compiled.generator import Binding, Consumer, Generator, produce_rows
from sqlvec.executor.compiled.lock_rows import lock_row
from sqlvec.executor.compiled.pipeline import Function, Pipeline
from sqlvec.executor.compiled.placement import Placement, can_run_again
from sqlvec.executor.compiled.runtime import NeedsBatches, Row, RowChanged
from sqlvec.executor.compiled.scans import PROBE, bind_slot
from sqlvec.executor.run import Run
from sqlvec.executor.sequences import give_back_tentative_values, keep_tentative_values
from sqlvec.executor.writes.changes import delete_rows
from sqlvec.executor.writes.foreign_keys import check_or_defer
from sqlvec.executor.writes.rows import recomputed
from sqlvec.planner.analysis import expressions, is_volatile
from sqlvec.schema import SLOT, ForeignKeyDef, IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, children
from sqlvec.storage.locks import RowMode
from sqlvec.tables.tail import MAX_ROWS
from sqlvec.tables.workspace import View
from sqlvec.types.base import Type
from sqlvec.types.keys import key_function, share_keys, value_key
from sqlvec.types.registry import Volatility

# The volatile functions that leave no trace if a pipeline is undone.
_UNDOABLE = frozenset(
    {"nextval", "gen_random_uuid", "uuid_generate_v4", "uuidv4", "uuidv7", "clock_timestamp"}
)
_SAVED_FOR_A_ROW = 40  # what batches spend on handing a row to the write set
_ONE_WRITE = 300  # the cost of making a new version of a table

_Variables = dict[int, str]  # by the id that a column has in its table


def write_of(plan: p.Plan) -> p.Write | None:
    """Return the write that a statement is, with or without RETURNING."""
    while isinstance(plan, p.Project):
        plan = plan.source
    return plan if isinstance(plan, p.Write) else None


class WritePipeline(Pipeline):
    """A statement that is one write. Without RETURNING, it gives an empty row for each written."""

    def _may_start_again(self, view: View, placement: Placement) -> bool:
        node = self.plan
        while is_volatile(node):
            if not (isinstance(node, p.Write | p.Project | p.Values) and placement.by_rows(node)):
                return False
            if not all(map(_can_be_undone, expressions(node))):
                return False
            if isinstance(node, p.Write) and node is not write_of(self.plan):
                return False
            if isinstance(node, p.Values):
                return type(view) is View
            node = node.source
        return type(view) is View and can_run_again(node, view)

    def _write(self, generator: Generator) -> str | None:
        returned = () if isinstance(self.plan, p.Write) else self.plan.columns
        return generator.values_of(self.plan, returned)

    def _guarded(self, function: Function) -> Function:
        def call(run: Run, given: list[Row] | None) -> list[Row]:
            workspace = run.host.workspace
            before, mark = workspace.savepoint(), workspace.isolation.locks.mark()
            try:
                rows = function(run, given)
            except Exception as error:
                workspace.restore(before)
                if not isinstance(error, RowChanged):  # which would lose its turn at the row
                    workspace.isolation.locks.release(mark)
                give_back_tentative_values(run)
                run.scratch.clear()
                raise
            keep_tentative_values(run)
            return rows

        return call


def _can_be_undone(node: Node) -> bool:
    if not is_volatile(node):
        return True
    if isinstance(node, e.Call) and not any(map(is_volatile, node.arguments)):
        return node.function.name in _UNDOABLE
    is_pure = isinstance(node, e.Cast | e.Case | e.Coalesce | e.Let) or (
        isinstance(node, e.Call) and node.function.volatility < Volatility.VOLATILE
    )
    return is_pure and all(map(_can_be_undone, children(node)))


class _Writer:
    """Writes the code that makes one table's rows whole, and tests its constraints."""

    def __init__(self, plan: p.Write, generator: Generator) -> None:
        self._table, self._rules, self._generator = plan.table, plan.rules, generator
        self._refs, self._code = dict(plan.rules.row), generator.code
        self._parent_keys = {key: self._code.let("[]") for key in plan.table.foreign_keys}
        self._old: _Variables = {}  # of the current row, in the foreign keys that are assigned
        self.workspace = self._code.at_start("run.host.workspace")
        self.table = self._code.constant(plan.table)

    def key(self, ids: Iterable[int], may_be_null: bool = False) -> str:
        """Return an expression for the current row's key in a B-tree on these columns."""

        def function(type: Type) -> Callable[..., bytes]:
            return partial(value_key, type) if may_be_null else key_function(type)

        return " + ".join(
            self._code.call(function(self._refs[id].type), self.column(id)) for id in ids
        )

    def column(self, id: int) -> str:
        return self._generator.column(self._refs[id].id)

    def new_row(self, values: Sequence[tuple[int, e.Expr]]) -> _Variables:
        """Bind the columns of a proposed row, and return them all."""
        self._old = {}
        return self._complete({id: self._stored(id, value) for id, value in values}, is_new=True)

    def changed_row(self, slot: str, assignments: Sequence[tuple[int, e.Expr]]) -> _Variables:
        """Bind the columns of the row in `slot` as an update leaves it. Return the changed ones."""
        values = {id: self._stored(id, value) for id, value in assignments}
        for id, ref in self._refs.items():
            self._generator.bindings[ref.id] = Binding(slot, (self._table, id))
        referring = {id for key in self._table.foreign_keys for id in key.columns}
        self._old = {id: self.column(id) for id in referring & values.keys()}
        values = self._complete(values, is_new=False)
        for _, key in self._generator.names.referencing(self._table):
            if not values.keys().isdisjoint(key.parent_columns):
                raise NeedsBatches
        return values

    def _stored(self, id: int, expression: e.Expr) -> str:
        value = self._generator.value(expression)
        if convert := stored_form(self._refs[id].type):
            return self._generator.unless_null([value], self._code.call(convert, value))
        return value

    def _complete(self, values: _Variables, is_new: bool) -> _Variables:
        generator, code = self._generator, self._code
        generator.bind(map(self._refs.__getitem__, values), values.values())
        for id, expression in recomputed(self._rules, None if is_new else values):
            values[id] = self._stored(id, expression)
            generator.bind([self._refs[id]], [values[id]])
        required = (values[c.id] for c in self._table.columns if c.not_null and c.id in values)
        if is_null := generator.any_null(required):
            code.hand_over_if(is_null)
        for _, condition in self._rules.checks:
            passes = generator.value(condition)
            code.hand_over_if(f"not {passes} and {passes} is not None")
        return values

    def to_store(self, values: _Variables) -> str:
        """Note the keys that the current row refers to, and return it as a dictionary."""
        for key in self._table.foreign_keys:
            if not values.keys().isdisjoint(key.columns):
                self._note_parent(key, [id for id in key.columns if id in values])
        self._code.earn(_SAVED_FOR_A_ROW)
        items = (f"{self._code.constant(id)}: {value}" for id, value in values.items())
        return f"{{{', '.join(items)}}}"

    def _parent_of(self, key: ForeignKeyDef) -> tuple[TableDef, IndexDef]:
        parent = self._generator.names.table(key.parent)
        return parent, next(index for index in parent.indexes if index.oid == key.parent_index)

    def _note_parent(self, key: ForeignKeyDef, written: list[int]) -> None:
        parent, index = self._parent_of(key)
        own = dict(zip(key.parent_columns, key.columns, strict=True))
        if not all(share_keys(parent.column(id).type, self._refs[own[id]].type) for id in own):
            raise NeedsBatches
        is_null = self._generator.any_null([*map(self.column, key.columns)]) or "False"
        if key.match_full and len(key.columns) > 1:
            self._code.hand_over_if(is_null)
        sought = self.key(own[part.column] for part in index.keys)
        if all(id in self._old for id in written):
            is_null += " or " + " and ".join(f"{self.column(i)} == {self._old[i]}" for i in written)
        entry = f"({sought}, {tuple_of(map(self.column, key.columns))})"
        self._code.line(f"if not ({is_null}): {self._parent_keys[key]}.append({entry})", PROBE)

    def check_parents(self) -> None:
        """Write the test of the foreign keys, which comes after all the statement's writes."""
        for key, sought in self._parent_keys.items():
            constants = map(self._code.constant, (self._table, key, *self._parent_of(key)))
            passes = self._code.call(check_or_defer, "run.host", *constants, sought)
            self._code.hand_over_if(f"{sought} and not {passes}")


@produce_rows.register
def _insert(plan: p.Insert, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, writer = generator.code, _Writer(plan, generator)
    if plan.on_conflict:
        _upsert(plan, plan.on_conflict, writer, generator, consume)
    else:
        rows = code.let("[]")

        def add() -> None:
            code.line(f"{rows}.append({writer.to_store(writer.new_row(plan.values))})")
            consume()

        generator.produce(plan.source, add)
        code.hand_over_if(f"len({rows}) >= {MAX_ROWS}")
        code.line(f"{writer.workspace}.insert_rows({writer.table}, {rows})")
    writer.check_parents()


def _upsert(
    plan: p.Insert, clause: p.OnConflict, writer: _Writer, generator: Generator, consume: Consumer
) -> None:
    """Write each row before the next is looked at, as that may conflict with it."""
    if clause.provisos:
        raise NeedsBatches
    code, written = generator.code, generator.code.let("[]")

    def write_one() -> None:
        values, slot = writer.new_row(plan.values), code.let("None")
        for index in clause.arbiters:
            tests = [f"{slot} is None", *([values[index.predicate]] if index.predicate else ())]
            ids = [key.column for key in index.keys]
            if index.nulls_distinct and (is_null := generator.any_null(values[id] for id in ids)):
                tests.append(f"not ({is_null})")
            sought = writer.key(ids, may_be_null=not index.nulls_distinct)
            finder = _row_to_update if clause.assignments else _row_in_the_way
            found = code.call(finder, "run", writer.table, code.constant(index), sought)
            code.line(f"if {' and '.join(tests)}: {slot} = {found}", _ONE_WRITE)
        with generator.block(f"if {slot} is None"):
            row = writer.to_store(values)
            code.line(f"{written} += {writer.workspace}.insert_rows({writer.table}, [{row}])")
            generator.bind(clause.existing.outputs, [NULL] * len(clause.existing.outputs))
            consume()
        if clause.assignments:
            with generator.block("else"):
                update(slot)

    def update(slot: str) -> None:
        code.hand_over_if(f"{slot} in {written}")
        bind_slot(generator, clause.existing, slot)  # not yet written, so as the run first saw it
        with generator.when(clause.condition):
            row = writer.to_store(writer.changed_row(slot, clause.assignments))
            code.line(f"{writer.workspace}.update_rows({writer.table}, {{{slot}: {row}}})")
            code.line(f"{written}.append({slot})")
            consume()

    generator.produce(plan.source, write_one)


def _row_to_update(run: Run, table: TableDef, index: IndexDef, key: bytes) -> int | None:
    slot = run.host.workspace.local_table(table).key_lookup(index).slot_of(key)
    if slot is not None:
        lock_row(run, table, slot, RowMode.NO_KEY_UPDATE)
    return slot


def _row_in_the_way(run: Run, table: TableDef, index: IndexDef, key: bytes) -> int | None:
    slot = run.host.workspace.local_table(table).key_lookup(index).slot_of(key)
    if slot is not None and not run.host.workspace.isolation.is_settled(table, index, key, slot):
        raise RowChanged
    return slot


def _for_each_target(
    plan: p.Update | p.Delete, generator: Generator, entry: Callable[[str], str], consume: Consumer
) -> str:
    """Return a variable for a dictionary, with an `entry` for the slot of each row to change."""
    code, rows = generator.code, generator.code.let("{}")
    column = plan.target.outputs[plan.target.column_ids.index(SLOT)]

    def add() -> None:
        slot = generator.value(column)
        if plan.only_once:
            code.hand_over_if(f"{slot} in {rows}")
        with generator.block(f"if {slot} not in {rows}"):
            code.line(f"{rows}[{slot}] = {entry(slot)}")
            consume()

    generator.need([column])
    generator.produce(plan.source, add)
    code.hand_over_if(f"len({rows}) >= {MAX_ROWS}")
    return rows


@produce_rows.register
def _update(plan: p.Update, generator: Generator, consume: Consumer, stops: Stops) -> None:
    writer = _Writer(plan, generator)

    def changes(slot: str) -> str:
        return writer.to_store(writer.changed_row(slot, plan.assignments))

    rows = _for_each_target(plan, generator, changes, consume)
    generator.code.line(f"{writer.workspace}.update_rows({writer.table}, {rows})")
    writer.check_parents()


@produce_rows.register
def _delete(plan: p.Delete, generator: Generator, consume: Consumer, stops: Stops) -> None:
    def delete(run: Run, slots: dict[int, None]) -> None:
        delete_rows(run, plan.table, np.fromiter(slots, np.int64, len(slots)))

    slots = _for_each_target(plan, generator, lambda _: NULL, consume)
    generator.code.line(f"if {slots}: {generator.code.call(delete, 'run', slots)}")
