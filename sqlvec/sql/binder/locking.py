"""Row locks: those of FOR UPDATE and its kin, and those that a write takes.

A row may have changed by the time that it is locked. So the conditions and the computed columns
that depend on it are gathered here, through joins, views and subqueries, to be evaluated again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlvec import errors
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.scope import Relation, Scope
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, walk
from sqlvec.types.integers import INT8

_STRENGTHS = ("key share", "share", "no key update", "update")
_WAITS = (None, "skip locked", "nowait")

_Clauses = tuple[s.Locking, ...]


def check_locking(node: s.Select, grouped: bool, scope: Scope) -> None:
    """Raise unless a query may have its locking clauses."""
    for locking in node.locking:
        clause = f"FOR {locking.strength.upper()}"
        obstacles = {
            "DISTINCT clause": node.distinct,
            "GROUP BY clause or aggregate functions": grouped,
            "window functions": scope.block.windows,
            "set-returning functions in the target list": scope.block.sets,
        }
        for obstacle, present in obstacles.items():
            if present:
                raise errors.FeatureNotSupported(f"{clause} is not allowed with {obstacle}")
        named = {name.name for name in locking.tables}
        if missing := named.difference(relation.name for relation in scope.relations):
            raise errors.UndefinedTable(
                f'relation "{missing.pop()}" in {clause} clause not found in FROM clause'
            )
        if any(r.nullable and r.scan and (r.name in named or not named) for r in scope.relations):
            raise errors.FeatureNotSupported(
                f"{clause} cannot be applied to the nullable side of an outer join"
            )
        scope.text.statement.locks_rows = True


def lock_selected(
    rows: p.Plan, clauses: _Clauses, scope: Scope, count: e.Expr | None, offset: e.Expr | None
) -> p.Plan:
    """Return the rows of a SELECT, locked in their order as far as its LIMIT reads them."""

    def clauses_of(node: p.Plan) -> _Clauses:
        names = {relation.name for relation in scope.relations if _is_plan_of(relation, node)}
        return tuple(c for c in clauses if any(name.name in names for name in c.tables))

    locked = _lock(rows, clauses_of, tuple(clause for clause in clauses if not clause.tables))
    if locked is None:
        return rows
    locked = replace(locked, count=count, offset=offset)
    if count is None or not isinstance(locked.source, p.Sort):
        return locked
    window = e.ColumnRef.new(INT8, "rows wanted")
    return replace(locked, source=p.Limit(locked.source, window), column=window)


def lock_written(rows: p.Plan, target: p.Scan, deletes: bool) -> p.Plan:
    """Return the rows of an UPDATE or a DELETE, with those of `target` locked."""
    clause = s.Locking("update" if deletes else "no key update")
    locked = _lock(rows, lambda node: (clause,) if node is target else (), ())
    return rows if locked is None else replace(locked, is_for_write=True)


def lock_merged(
    rows: p.Plan,
    target: p.Scan,
    deletes: bool,
    matches: e.Expr,
    action: tuple[e.ColumnRef, e.Expr],
    in_source: e.ColumnRef | None,
) -> p.Plan:
    """Return the rows of a MERGE, locked. One that no longer `matches` loses its target.

    That target goes on as a row of its own, if the column `in_source` is given.
    """
    if target.table.temporary:
        return rows
    lock = "update" if deletes else "no key update", None
    locked = p.LockRows(rows, (target,), (_slot(target),), (lock,), matches, (action,))
    return replace(locked, is_for_write=True, pads=True, in_source=in_source)


def _is_plan_of(relation: Relation, node: p.Plan) -> bool:
    if relation.scan is not None:
        return node is relation.scan
    return isinstance(node, p.Project) and node.outputs == tuple(f.value for f in relation.fields)


def _slot(scan: p.Scan) -> e.ColumnRef:
    return scan.outputs[scan.column_ids.index(SLOT)]


@dataclass
class _Found:
    """The tables to lock, and what depends on their rows."""

    clauses_of: Callable[[p.Plan], _Clauses]
    scans: list[tuple[p.Scan, _Clauses]] = field(default_factory=list)
    columns: set[int] = field(default_factory=set)
    terms: list[e.Expr] = field(default_factory=list)
    computed: list[tuple[e.ColumnRef, e.Expr]] = field(default_factory=list)

    def expose(self, node: p.Plan, clauses: _Clauses) -> p.Plan:
        """Return `node`, made to pass on every column on the way up from a locked table."""
        clauses, known = clauses + self.clauses_of(node), len(self.scans)
        match node:
            case p.Scan() if clauses and not node.table.temporary:
                self.scans.append((node, clauses))
                self.columns.update(column.id for column in node.outputs)
            case p.Join(kind=p.JoinKind.INNER):
                left, right = self.expose(node.left, clauses), self.expose(node.right, clauses)
                self._add_terms(node.condition)
                return replace(node, left=left, right=right)
            case p.Join(kind=p.JoinKind.LEFT):
                return replace(node, left=self.expose(node.left, clauses))
            case p.Filter() | p.Sort() | p.Limit() | p.With() | p.Unnest() | p.LockRows():
                source = self.expose(node.source, clauses)
                self._add_terms(node.condition if isinstance(node, p.Filter) else None)
                return replace(node, source=source)
            case p.Project():
                source = self.expose(node.source, clauses)
                return self._passing_all(node, source) if len(self.scans) > known else node
        return node

    def _add_terms(self, condition: e.Expr | None) -> None:
        self.terms += filter(self._must_be_redone, conjuncts(condition))

    def _must_be_redone(self, value: e.Expr) -> bool:
        # A subquery that locks or writes has done so, and would find other rows the next time.
        return not self.columns.isdisjoint(free_columns(value)) and not any(
            isinstance(node, p.LockRows | p.Write) for node in walk(value)
        )

    def _passing_all(self, node: p.Project, source: p.Plan) -> p.Plan:
        for column, value in zip(node.outputs, node.expressions, strict=True):
            if column != value and self._must_be_redone(value):
                self.computed.append((column, value))
                self.columns.add(column.id)
        passed = {column.id for column in node.outputs}
        others = tuple(column for column in source.columns if column.id not in passed)
        return p.Project(source, node.outputs + others, node.expressions + others)


def _lock(
    rows: p.Plan, clauses_of: Callable[[p.Plan], _Clauses], for_all: _Clauses
) -> p.LockRows | None:
    source = (found := _Found(clauses_of)).expose(rows, for_all)
    if not found.scans:
        return None
    scans = tuple(scan for scan, _ in found.scans)
    locks = tuple(_strictest(clauses) for _, clauses in found.scans)
    condition, computed = conjunction(found.terms), tuple(found.computed)
    return p.LockRows(source, scans, tuple(map(_slot, scans)), locks, condition, computed)


def _strictest(clauses: Sequence[s.Locking]) -> tuple[str, str | None]:
    strength = max((clause.strength for clause in clauses), key=_STRENGTHS.index)
    return strength, max((clause.wait for clause in clauses), key=_WAITS.index)
