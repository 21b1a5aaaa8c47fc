"""Generates a pipeline in HyPer's manner: each node produces rows by writing its consumer's code.

No row is built between two nodes. A column is a variable, or a slot whose value is read from its
table when something first asks for it. Each module here registers its nodes and expressions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import singledispatch
from time import perf_counter
from typing import NamedTuple

from sqlvec.catalog.names import Names
from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import CALL, NULL, Code, Loop, Stops, tuple_of
from sqlvec.executor.compiled.placement import Placement, is_invariant
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import cte_key
from sqlvec.planner.analysis import expressions, is_volatile
from sqlvec.schema import TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Columns, Filter, Limit, Plan, Project, Source
from sqlvec.sql.tree import Node, conjuncts, free_columns, free_ctes
from sqlvec.tables.pages import PAGE_BITS, PAGE_MASK

OPERATOR = 500  # the cost of calling a batch operator, however few its rows
_LIGHT_OPERATOR, _BATCH_COLUMN = 150, 100  # that of one which passes rows on, and of a column
_FEWEST_GATHERED = 4  # rows, which are read column by column sooner than one at a time
_LIGHT = (Source, Filter, Project, Limit)

Consumer = Callable[[], None]  # writes the code for one row, whose columns are bound


class Binding(NamedTuple):
    """Where a column's value is: in `variable` itself, or at the place that this holds.

    That is a slot if `stored` is a table with its id for the column, and a row that `rows_of` gave
    if `stored` is the column's id in its batch.
    """

    variable: str
    stored: tuple[TableDef, int] | int | None = None
    is_padded: bool = False  # by an outer join, so the place may be None


class Layout(NamedTuple):
    """How columns are kept in a tuple. Each binding's variable stands for a place in it."""

    variables: list[str]
    bindings: dict[int, Binding]


class Kept(NamedTuple):
    """A list of tuples, in `variable`. If it `is_bare`, each item is a layout's one variable."""

    variable: str
    layout: Layout
    is_bare: bool = False


class Cte(NamedTuple):
    """The rows that a `CteScan` reads: a list of tuples of `columns`, in `variable`."""

    variable: str
    columns: Columns
    spool: str  # an expression for the same rows as batch operators read them


@dataclass
class Append:
    """A consumer that only lists the rows. A source may instead add them all, column by column.

    In a loop it lists their slots, if it `may_defer`, and the columns are gathered afterwards.
    """

    generator: Generator
    rows: str
    columns: Sequence[e.ColumnRef]
    may_defer: bool = False
    deferred: Kept | None = None

    def __call__(self) -> None:
        generator = self.generator
        if self.may_defer and generator.code.is_in_loop:
            for column in self.columns:
                if not _can_gather(generator.bindings.get(column.id)):
                    generator.bind([column], [generator.value(column)])
            variables, bindings = layout = generator.layout(self.columns)
            if any(binding.stored for binding in bindings.values()):
                self.deferred = Kept(self.rows, layout, is_bare=len(variables) == 1)
                item = variables[0] if self.deferred.is_bare else tuple_of(variables)
                return generator.code.line(f"{self.rows}.append({item})")
        return generator.append(self.rows, map(generator.value, self.columns))


def _can_gather(binding: Binding | None) -> bool:
    return binding is not None and not isinstance(binding.stored, int)


class _Gathering(NamedTuple):
    """A loop over slots, whose header gathers the columns that every pass reads."""

    loop: Loop
    slots: str
    variables: dict[int, str]  # by the id that a column has in its table


class Generator:
    def __init__(self, placement: Placement, compiler: Compiler, names: Names) -> None:
        self.code, self.placement, self.compiler = Code(), placement, compiler
        self.names = names
        self.bindings: dict[int, Binding] = {}  # by column id, at the line being written
        self._located: dict[str, tuple[str, ...]] = {}  # by the variable of a slot; see `_read`
        self._gatherings: dict[str, _Gathering] = {}  # likewise
        self._never_null: set[str] = set()  # variables
        self.needed: set[int] = set()  # the columns that the nodes met so far read
        self.ctes: dict[int, Cte] = {}
        self.operators = 0  # that run by rows
        self.measured_outside: Plan | None = None  # by the batch operator that it stands for
        self.publishes_ctes = False

    # Blocks

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget afterwards what has been bound or read meanwhile."""
        bindings, located = self.bindings.copy(), self._located.copy()
        yield
        self.bindings, self._located = bindings, located

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        with self.code.block(header), self.scope():
            yield

    @contextmanager
    def loop(self, target: str, rows: str, stops: Stops = ()) -> Iterator[None]:
        with self.code.loop(target, rows, stops), self.scope():
            yield

    @contextmanager
    def slot_loop(self, slot: str, slots: str, stops: Stops = ()) -> Iterator[None]:
        """Open a loop over a list of slots, of which about all will be read."""
        with self.code.loop(slot, slots, stops, is_short=True) as loop, self.scope():
            self._gatherings[slot] = _Gathering(loop, slots, {})
            yield
            del self._gatherings[slot]

    @contextmanager
    def when(self, condition: e.Expr | None) -> Iterator[None]:
        """Open a block that is entered if `condition` is true."""
        with ExitStack() as blocks:
            for term in conjuncts(condition):
                blocks.enter_context(self.block(f"if {self.value(term)}"))
            yield

    def once(self, node: Node, compute: Callable[[], str]) -> str:
        """Return a variable for what `compute` writes, done once a run if `node` allows that."""
        if not is_invariant(node):
            return compute()
        key = self.code.constant(object())
        result = self.code.at_start(f"run.scratch.get({key}, UNSET)")
        with self.block(f"if {result} is UNSET"), self.code.seldom():
            self.code.line(f"{result} = run.scratch[{key}] = {compute()}")
        return result

    # Values

    def value(self, expression: e.Expr) -> str:
        """Write the code for `expression`, and return the name of its value."""
        return evaluate(expression, self)

    def column(self, id: int) -> str:
        code = self.code
        if (binding := self.bindings.get(id)) is None:
            return code.at_start(f"run.outer[{code.constant(id)}]")
        place, stored, is_padded = binding
        if stored is None:
            return place
        code.budget += _BATCH_COLUMN
        gathering = None if is_padded else self._gatherings.get(place)
        if isinstance(stored, tuple) and code.is_in_loop:
            self.placement.require_narrow(*stored)
        if isinstance(stored, tuple) and gathering and gathering.loop.depth == code.depth:
            value = self._gathered(*stored, place, gathering)
        elif isinstance(stored, tuple):
            value = code.let(self._read(*stored, place, is_padded), 2)
        else:
            read = f"{place}[0][{code.constant(stored)}][{place}[1]]"
            value = code.let(f"None if {place} is None else " * is_padded + read, 2)
        if isinstance(stored, tuple) and not is_padded and stored[0].column(stored[1]).not_null:
            self._never_null.add(value)
        self.bindings[id] = Binding(value)
        return value

    def _gathered(self, table: TableDef, column_id: int, slot: str, gathering: _Gathering) -> str:
        loop, slots, variables = gathering
        variable = variables.setdefault(column_id, self.code.variable())
        ids = self.code.constant(tuple(variables))
        loop.target = tuple_of([slot, *variables.values()])
        loop.iterable = f"zip({slots}, *{self.table(table)}.gather({ids}, {slots}))"
        loop.cost += 1
        return variable

    def _read(self, definition: TableDef, column_id: int, slot: str, is_padded: bool) -> str:
        """Return an expression for a stored value. A sealed row's is read from its page."""
        code, table = self.code, self.table(definition)
        by_table = f"{table}.value({(id := code.constant(column_id))}, {slot})"
        if is_padded:
            return f"None if {slot} is None else {by_table}"
        if slot not in self._located:
            is_newer = code.let(f"{slot} in {code.at_start(f'{table}.tail.rows')}")
            page, offset = code.variable(), code.variable()
            code.line(f"{page} = {slot} >> {PAGE_BITS}; {offset} = {slot} & {PAGE_MASK}")
            self._located[slot] = is_newer, page, offset
        is_newer, page, offset = self._located[slot]
        page_of = code.at_start(f"{table}.sealed.columns[{id}].page_of")
        return f"{by_table} if {is_newer} else {page_of}({page})[{offset}]"

    def table(self, definition: TableDef) -> str:
        return self.code.at_start(f"run.view.local_table({self.code.constant(definition)})")

    def bind(self, columns: Iterable[e.ColumnRef], variables: Iterable[str]) -> None:
        for column, variable in zip(columns, variables, strict=True):
            self.bindings[column.id] = Binding(variable)

    def any_null(self, values: Iterable[str]) -> str:
        """Return a test of whether one of the values is NULL. It is empty if none can be."""
        return " or ".join(
            "True" if value == NULL else f"{value} is None"
            for value in dict.fromkeys(values)
            if not (self.code.is_constant(value) or value in self._never_null)
        )

    def unless_null(self, values: Iterable[str], expression: str, cost: int = 1) -> str:
        """Return a new variable for `expression`, which is NULL if one of the values is."""
        test = self.any_null(values)
        return self.code.let(f"None if {test} else {expression}" if test else expression, cost)

    def publish(self, node: Node) -> None:
        """Write the code that lets batch operators see what `node` reads from this function."""
        code = self.code
        for id in sorted(free_columns(node).intersection(self.bindings)):
            code.line(f"run.outer[{code.constant(id)}] = {self.column(id)}")
        for cte in sorted(self.ctes.keys() & free_ctes(node)):
            self.publishes_ctes = True
            code.line(f"run.outer[{code.constant(cte_key(cte))}] = {self.ctes[cte].spool}", CALL)

    # Rows

    def wanted(self, columns: Iterable[e.ColumnRef]) -> list[e.ColumnRef]:
        return [column for column in columns if column.id in self.needed]

    def need(self, columns: Iterable[e.ColumnRef]) -> None:
        self.needed.update(column.id for column in columns)

    def produce(self, plan: Plan, consume: Consumer, stops: Stops = ()) -> None:
        """Write the code that finds each row of `plan`, with that of `consume` within it, once."""
        with self.scope():
            if not self.placement.by_rows(plan):
                return self._feed(plan, consume, stops)
            self._enter(plan)
            with self._measuring(plan, consume) as consume:
                return produce_rows(plan, self, consume, stops)

    def listed(self, plan: Plan, write: Callable[[], Kept]) -> Kept:
        """Run `plan` by rows, with code that lists them all and so needs no consumer."""
        self._enter(plan)
        if not (metrics := self.compiler.metrics_of(plan)):
            return write()
        code = self.code
        name, now = code.constant(metrics), code.call(perf_counter)
        code.line(f"{name}.seconds -= {now}", 0)
        kept = write()
        code.line(f"{name}.seconds += {now}", 0)
        self.count_rows(plan, kept.variable)
        return kept

    def _enter(self, plan: Plan) -> None:
        self.operators += 1
        self.code.budget += _LIGHT_OPERATOR if isinstance(plan, _LIGHT) else 2 * OPERATOR
        if not isinstance(plan, Project):  # which computes only what is needed
            self.needed.update(*map(free_columns, expressions(plan)))

    def count_rows(self, plan: Plan, rows: str) -> None:
        """Under EXPLAIN ANALYZE, count the list `rows` for a node that was not `produce`d."""
        if metrics := self.compiler.metrics_of(plan):
            name = self.code.constant(metrics)
            self.code.line(f"{name}.loops += 1; {name}.rows += len({rows})", 0)

    def _feed(self, plan: Plan, consume: Consumer, stops: Stops) -> None:
        """Take the rows from the batch operator."""
        code, rows, row = self.code, self.code.variable(), self.code.variable()
        self.publish(plan)
        code.budget += self.placement.rows_scanned(plan) // 8  # which a hand-over would scan again
        batches = code.call(self.compiler.compile(plan), "run")
        with self.block(f"for {rows} in {code.call(runtime.rows_of, batches)}"):
            with self.loop(row, rows, stops):
                self.bindings |= {column.id: Binding(row, column.id) for column in plan.columns}
                consume()
            code.stop_if(stops)

    @contextmanager
    def _measuring(self, plan: Plan, consume: Consumer) -> Iterator[Consumer]:
        """Under EXPLAIN ANALYZE, count the node's loops and rows, and time all but its consumer."""
        if (metrics := self.compiler.metrics_of(plan)) is None or plan is self.measured_outside:
            yield consume
            return
        code = self.code
        name, now = code.constant(metrics), code.call(perf_counter)

        def counted() -> None:
            code.line(f"{name}.rows += 1; {name}.seconds += {now}", 0)
            consume()
            code.line(f"{name}.seconds -= {now}", 0)

        code.line(f"{name}.loops += 1; {name}.seconds -= {now}", 0)
        yield counted
        code.line(f"{name}.seconds += {now}", 0)

    def each(
        self, columns: Sequence[e.ColumnRef], rows: str, consume: Consumer, stops: Stops = ()
    ) -> None:
        """Loop over a list of tuples of the values of `columns`."""
        variables = [self.code.variable() for _ in columns]
        with self.loop(tuple_of(variables), rows, stops):
            self.bind(columns, variables)
            consume()

    def values_of(self, plan: Plan, columns: Sequence[e.ColumnRef]) -> str:
        """Return a variable for all the rows of `plan`, as tuples of the values of `columns`."""
        rows = self.code.let("[]")
        self.need(columns)
        # An upsert has two kinds of row, each with its own layout.
        may_defer = not (self.code.is_in_loop or is_volatile(plan))
        self.produce(plan, append := Append(self, rows, columns, may_defer))
        if append.deferred:
            self.replay(append.deferred, Append(self, rows := self.code.let("[]"), columns))
        return rows

    def append(self, rows: str, values: Iterable[str]) -> None:
        self.code.line(f"{rows}.append({tuple_of(values)})")

    def layout(self, columns: Iterable[e.ColumnRef]) -> Layout:
        """Return what must be kept of the current row, for these columns to be had later."""
        bindings = {column.id: self.bindings[column.id] for column in columns}
        return Layout([*dict.fromkeys(each.variable for each in bindings.values())], bindings)

    def keep(self, plan: Plan, keys: Callable[[], list[str]]) -> Kept:
        """Collect the rows of `plan`, each after its `keys`. No other column is read yet."""
        rows, columns, layouts = self.code.let("[]"), self.wanted(plan.columns), []

        def add() -> None:
            first = keys()
            variables, bindings = self.layout(columns)
            layouts.append(Layout(first + [v for v in variables if v not in first], bindings))
            self.append(rows, layouts[0].variables)

        self.produce(plan, add)
        return Kept(rows, layouts[0])

    def restore(self, layout: Layout, is_padded: bool = False) -> list[str]:
        """Bind the columns of `layout` to new variables, and return those."""
        variables = [self.code.variable() for _ in layout.variables]
        renamed = dict(zip(layout.variables, variables, strict=True))
        for id, (variable, stored, was_padded) in layout.bindings.items():
            self.bindings[id] = Binding(renamed[variable], stored, was_padded or is_padded)
        return variables

    def replay(
        self, kept: Kept, consume: Consumer, stops: Stops = (), is_padded: bool = False
    ) -> None:
        """Hand each of the kept rows to `consume`."""
        with ExitStack() as blocks:
            takes_all = not (stops or is_padded)
            is_long = takes_all and not self.code.is_in_loop  # an inner loop has few rows
            gather = self._gather_all(kept, consume) if takes_all else None
            if gather and isinstance(consume, Append):
                with self.block(f"if len({kept.variable}) >= {_FEWEST_GATHERED}"):
                    gather()
                blocks.enter_context(self.block("else"))
                consume = replace(consume, may_defer=False)
            blocks.enter_context(self.scope())
            variables = self.restore(kept.layout, is_padded)
            if kept.is_bare and is_long and not gather:
                blocks.enter_context(self.slot_loop(variables[0], kept.variable))
            else:
                target = variables[0] if kept.is_bare else tuple_of(variables)
                blocks.enter_context(self.loop(target, kept.variable, stops))
            consume()

    def _gather_all(self, kept: Kept, append: Consumer) -> Callable[[], None] | None:
        """Return what writes the code to append the kept rows a column at a time, if it can."""
        if not isinstance(append, Append):
            return None
        code, (variables, own) = self.code, kept.layout
        bindings = [own.get(column.id) for column in append.columns]
        wanted: dict[tuple[str, TableDef, bool], list[tuple[int, str]]] = {}  # by slot and table
        lists = {variable: code.variable() for variable in variables}
        columns = []
        for binding in bindings:
            if binding is None or not _can_gather(binding):
                return None
            columns.append(code.variable() if binding.stored else lists[binding.variable])
            if isinstance(binding.stored, tuple):
                table, id = binding.stored
                self.placement.require_narrow(table, id)
                key = binding.variable, table, binding.is_padded
                wanted.setdefault(key, []).append((id, columns[-1]))

        def gather() -> None:
            code.pay_for(kept.variable, 1 + len(columns))
            split = f"{kept.variable}," if kept.is_bare else f"zip(*{kept.variable})"
            code.line(f"{tuple_of(lists.values())} = {split}")
            for (slots, table, is_padded), pairs in wanted.items():
                ids, targets = zip(*pairs, strict=True)
                method = f"{self.table(table)}.gather{'_padded' * is_padded}"
                read = f"{method}({code.constant(ids)}, {lists[slots]})"
                code.line(f"{tuple_of(targets)} = {read}", 5 * CALL)
            code.line(f"{append.rows} += zip({', '.join(columns)})")

        return gather if wanted else None


@singledispatch
def produce_rows(plan: Plan, generator: Generator, consume: Consumer, stops: Stops) -> None:
    """Write the code for one node. Each loop around that of `consume` ends at one of `stops`."""
    raise NotImplementedError(type(plan).__name__)


@singledispatch
def evaluate(expression: e.Expr, generator: Generator) -> str:
    """Write the code for one expression, and return the name of its value."""
    raise NotImplementedError(type(expression).__name__)
