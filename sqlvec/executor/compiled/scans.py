"""Rows of tables. A scan finds slots, in the order of the batch operators, and reads no column."""

from collections.abc import Callable
from functools import partial
from operator import is_not

from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import CALL, Stops
from sqlvec.executor.compiled.generator import (
    OPERATOR,
    Binding,
    Consumer,
    Generator,
    Kept,
    Layout,
    produce_rows,
)
from sqlvec.executor.compiled.placement import finds_one_row
from sqlvec.executor.index_scan import compile_probe
from sqlvec.executor.ordered_scan import compile_ordered_slots
from sqlvec.planner.access import IndexScan, KeyRange, OrderedScan
from sqlvec.planner.search import Nearest
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Scan
from sqlvec.tables.key_index import KeyLookup
from sqlvec.tables.table import Table
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import OBJECT, Type, Value
from sqlvec.types.keys import PRESENT, key_function

PROBE = 25  # the cost of finding one key in a B-tree

_is_present = partial(is_not, None)

_Scan = Scan | IndexScan | OrderedScan | Nearest


def _bindings(scan: _Scan, slot: str) -> dict[int, Binding]:
    pairs = zip(scan.outputs, scan.column_ids, strict=False)
    return {out.id: Binding(slot, None if id == SLOT else (scan.table, id)) for out, id in pairs}


def bind_slot(generator: Generator, scan: _Scan, slot: str) -> None:
    generator.bindings |= _bindings(scan, slot)


def rows_at(generator: Generator, scan: _Scan, slots: str) -> Kept:
    """Return the rows of `scan` whose slots are listed in a variable."""
    slot = generator.code.variable()
    return Kept(slots, Layout([slot], _bindings(scan, slot)), is_bare=True)


def _all_slots(table: Table) -> list[int]:
    if table.count > runtime.MOST_ROWS:
        raise runtime.NeedsBatches
    if _all_slots not in table.memo:
        slots, newer = table.slots().tolist(), table.tail.rows
        table.memo[_all_slots] = sorted(slots, key=newer.__contains__)
    return table.memo[_all_slots]  # type: ignore[no-any-return]


@produce_rows.register
def _scan(plan: Scan, generator: Generator, consume: Consumer, stops: Stops) -> None:
    slots = generator.code.let(generator.code.call(_all_slots, generator.table(plan.table)), CALL)
    generator.replay(rows_at(generator, plan, slots), consume, stops)


def _pieces(generator: Generator, plan: OrderedScan) -> str:
    generator.publish(plan)
    pieces = compile_ordered_slots(plan, generator.compiler)
    return generator.code.call(pieces, generator.table(plan.table), "run")


def first_rows(generator: Generator, plan: OrderedScan, count: str) -> Kept:
    """Return the first `count` rows of `plan`, or all if that is negative."""
    code = generator.code
    slots = code.let(code.call(runtime.first_slots, _pieces(generator, plan), count), OPERATOR // 3)
    return rows_at(generator, plan, slots)


@produce_rows.register
def _ordered_scan(plan: OrderedScan, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, piece, slot = generator.code, generator.code.variable(), generator.code.variable()
    with generator.block(f"for {piece} in {_pieces(generator, plan)}"):
        slots = code.let(code.call(runtime.listed, piece), OPERATOR // 3)
        with generator.slot_loop(slot, slots, stops):
            bind_slot(generator, plan, slot)
            consume()
        code.stop_if(stops)


def _equal_path(plan: IndexScan) -> KeyRange | None:
    """Return the path if it only asks that a B-tree's first keys equal values or array elements."""
    path = plan.paths[0]
    if plan.rechecks or not isinstance(path, KeyRange) or path.bounds or not path.equal:
        return None
    return path if all(test.operator == "=" for test in path.equal) else None


def _lookup(generator: Generator, plan: IndexScan, path: KeyRange) -> str:
    code = generator.code
    return code.at_start(f"{generator.table(plan.table)}.key_lookup({code.constant(path.index)})")


def _key(generator: Generator, values: list[str], types: list[Type]) -> str:
    code = generator.code

    def part(value: str, type: Type) -> str:
        if type.dtype == OBJECT:
            return f"{code.constant(PRESENT)} + {code.call(type.key, value)}"
        return code.call(key_function(type), value)

    return " + ".join(map(part, values, types)) or "b''"


def _keys_of_elements(type: Type) -> Callable[[bytes, Value, bytes], set[bytes]]:
    key = key_function(type)

    def keys(before: bytes, array: Value, after: bytes) -> set[bytes]:
        if len(elements := flatten(array)) > runtime.MOST_ROWS:
            raise runtime.NeedsBatches
        found = {*map(key, filter(_is_present, elements))}
        return {before + each + after for each in found} if before or after else found

    return keys


def exact_slots(generator: Generator, plan: IndexScan) -> str | None:
    """Return a variable for the ascending slots of the rows of `plan`, if keys alone find them."""
    if (path := _equal_path(plan)) is None:
        return None
    code, sought = generator.code, [test.value for test in path.equal if test.value]
    values, types = [*map(generator.value, sought)], [each.type for each in sought]
    lookup, is_whole = _lookup(generator, plan, path), len(sought) == len(path.index.keys)
    is_unique = is_whole and path.index.unique
    many = next((i for i, test in enumerate(path.equal) if test.many), None)
    if many is None:
        key = _key(generator, values, types)
        slots = f"{lookup}.slots_of({key}, {is_whole}, {runtime.MOST_SLOTS})"
    else:
        array = types[many]
        assert isinstance(array, ArrayType)
        before = _key(generator, values[:many], types[:many])
        after = _key(generator, values[many + 1 :], types[many + 1 :])
        keys = code.call(_keys_of_elements(array.element), before, values[many], after)
        if is_unique:
            slots = f"sorted({{*map({lookup}.slot_of, {keys})}} - {{None}})"
        else:
            slots = code.call(_slots_of_each, lookup, keys, str(is_whole))
    is_null = generator.any_null(values)
    slots = code.let(f"() if {is_null} else {slots}" if is_null else slots, 2 * PROBE)
    code.hand_over_if(f"{slots} is None")
    return slots


def _slots_of_each(lookup: KeyLookup, keys: set[bytes], is_whole: bool) -> list[int] | None:
    slots: list[int] = []
    for key in keys:
        if (found := lookup.slots_of(key, is_whole, runtime.MOST_SLOTS - len(slots))) is None:
            return None
        slots += found
    return sorted(slots)


@produce_rows.register
def _index_scan(plan: IndexScan, generator: Generator, consume: Consumer, stops: Stops) -> None:
    if finds_one_row(plan):
        path, values = _equal_path(plan), [*map(generator.value, plan.equal_keys)]
        assert path is not None
        key = _key(generator, values, [each.type for each in plan.equal_keys])
        found = f"{_lookup(generator, plan, path)}.slot_of({key})"
        with generator.block(
            f"if {(slot := generator.unless_null(values, found, PROBE))} is not None"
        ):
            bind_slot(generator, plan, slot)
            return consume()
    condition = None
    if (slots := exact_slots(generator, plan)) is None:
        slots, condition = _probed_slots(generator, plan)

    def test() -> None:
        with generator.when(condition):
            consume()

    return generator.replay(rows_at(generator, plan, slots), test if condition else consume, stops)


def _probed_slots(generator: Generator, plan: IndexScan) -> tuple[str, e.Expr | None]:
    """Return a variable for the slots that any path gives, and what must be tested of them."""
    code, path = generator.code, plan.paths[0]
    generator.publish(plan)
    probe = code.call(compile_probe(plan, generator.compiler), generator.table(plan.table), "run")
    slots = code.let(code.call(runtime.listed, f"{probe}.slots()"), OPERATOR // 3)
    is_range = isinstance(path, KeyRange) and all(test.operator != "~~" for test in path.bounds)
    return slots, None if is_range and not plan.rechecks else plan.condition
