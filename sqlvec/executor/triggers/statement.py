"""Triggers for each statement, and the AFTER triggers that wait for a statement's end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from sqlvec.catalog.names import Names
from sqlvec.executor.routines import Firing, Row
from sqlvec.executor.run import Run
from sqlvec.executor.triggers.firing import Relation, applies, triggers_for
from sqlvec.schema import EVENTS, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, is_write


class Written(NamedTuple):
    """One kind of write to one relation."""

    relation: Relation
    event: str
    assigned: frozenset[int] = frozenset()  # the columns that an update sets, or that follow those


@dataclass
class _Transition:
    """All that a statement has written to a relation in one way."""

    written: Written
    is_cascade: bool
    old: list[Row] = field(default_factory=list)
    new: list[Row] = field(default_factory=list)

    def tables(self, firing: Firing) -> Firing:
        named = {firing.trigger.old_table: self.old, firing.trigger.new_table: self.new}
        return firing._replace(tables={name: rows for name, rows in named.items() if name})


@dataclass
class _Pending:
    """A run's AFTER triggers."""

    transitions: dict[tuple[int, str], _Transition] = field(default_factory=dict)
    rows: list[Firing] = field(default_factory=list)
    cascaded_rows: list[Firing] = field(default_factory=list)
    is_cascading: bool = False  # whether the statement's own writes are over


def writes_of(plan: p.Write) -> Iterator[Written]:
    """Yield the writes of a node that have triggers."""
    clause = plan.on_conflict if isinstance(plan, p.Insert) else plan
    ids = (id for id, _ in getattr(clause, "assignments", ()))
    assigned = plan.table.with_generated(ids)
    return (Written(plan.table, event, assigned) for event in plan.triggered)


def triggered_writes(nodes: Iterable[Node], names: Names) -> list[Written]:
    """Return the writes of a statement that have triggers, in the order in which those fire."""
    found: list[Written] = []
    for node in nodes:
        if isinstance(node, p.Write):
            found += writes_of(node)
        elif isinstance(node, e.Call) and is_write(node):
            oid, event = (each.value for each in node.arguments[:2] if isinstance(each, e.Const))
            view = names.by_oid(oid)
            assert isinstance(view, ViewDef)
            found.append(Written(view, event))
    return sorted(found, key=lambda written: EVENTS.index(written.event))


def begin_statement(run: Run, writes: Iterable[Written], is_cascade: bool = False) -> None:
    """Fire the BEFORE STATEMENT triggers of writes, unless the run has done so."""
    for written in writes:
        pending: _Pending = run.scratch.get(_Pending) or run.scratch.setdefault(
            _Pending, _Pending()
        )
        pending.is_cascading |= is_cascade
        relation, event, assigned = written
        known = pending.transitions.get(key := (relation.oid, event))
        if known is None:
            pending.transitions[key] = _Transition(written, is_cascade)
        fired = (
            triggers_for(relation, event, "before", False, known.written.assigned) if known else []
        )
        if known:
            known.written = known.written._replace(assigned=known.written.assigned | assigned)
        for trigger in () if fired else triggers_for(relation, event, "before", False, assigned):
            if applies(run.host, firing := Firing(relation, trigger, event)):
                run.host.fire_trigger(firing)


def wants_rows(relation: Relation, event: str) -> bool:
    """Return whether `note_rows` must be told of the rows that are written."""
    triggers = (t for t in relation.triggers_on(event) if t.timing == "after")
    return any(t.for_each_row or t.old_table or t.new_table for t in triggers)


def note_rows(
    run: Run, written: Written, old: Sequence[Row] | None, new: Sequence[Row] | None
) -> None:
    relation, event, assigned = written
    pending: _Pending = run.scratch[_Pending]
    if any(t.old_table or t.new_table for t in relation.triggers_on(event)):
        transition = pending.transitions[relation.oid, event]
        transition.old += old or ()
        transition.new += new or ()
    triggers = triggers_for(relation, event, "after", True, assigned)
    for pair in zip(old or repeat(None), new or repeat(None), strict=False) if old or new else ():
        firings = (Firing(relation, trigger, event, *pair) for trigger in triggers)
        queue = pending.cascaded_rows if pending.is_cascading else pending.rows
        queue += (firing for firing in firings if applies(run.host, firing))


def after_statement(run: Run) -> None:
    """Fire the AFTER triggers: those of the statement's own writes, and then those of cascades."""
    pending: _Pending | None = run.scratch.pop(_Pending, None)
    if pending is None:
        return
    host, transitions = run.host, pending.transitions
    for is_cascade, rows in enumerate((pending.rows, pending.cascaded_rows)):
        for firing in rows:
            host.check_for_interrupt()
            host.fire_trigger(transitions[firing.relation.oid, firing.event].tables(firing))
        own = [each for each in transitions.values() if each.is_cascade == is_cascade]
        for transition in sorted(own, key=lambda each: -EVENTS.index(each.written.event)):
            relation, event, assigned = transition.written
            for trigger in triggers_for(relation, event, "after", False, assigned):
                if applies(host, firing := Firing(relation, trigger, event)):
                    host.fire_trigger(transition.tables(firing))
