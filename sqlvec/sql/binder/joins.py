"""The FROM clause as a whole, and joins."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import TRUE, all_of
from sqlvec.sql.binder.coercion import unify
from sqlvec.sql.binder.dispatch import Source, bind_source
from sqlvec.sql.binder.overloads import call_operator
from sqlvec.sql.binder.relations import aliased
from sqlvec.sql.binder.results import ONE_ROW, extend
from sqlvec.sql.binder.scalars import bind_condition
from sqlvec.sql.binder.scope import Field, Relation, Scope
from sqlvec.sql.tree import free_columns
from sqlvec.types.boolean import BOOL


def bind_from(items: Sequence[s.FromItem], scope: Scope, first: Source | None = None) -> Source:
    """Return the product of `items`. `first` is the target of an UPDATE or DELETE."""
    source = first
    hidden = _forbidden(first.relations) if first else ()
    for item in items:
        if source is None:
            source = bind_source(item, scope)
        else:
            right = bind_source(item, scope.seeing((*hidden, *source.relations[len(hidden) :])))
            check_names(source.relations, right.relations)
            source = Source(
                _inner_join(source.plan, right.plan), source.relations + right.relations
            )
    return source or Source(ONE_ROW, ())


def _forbidden(relations: Sequence[Relation]) -> tuple[Relation, ...]:
    return tuple(replace(relation, forbidden=True) for relation in relations)


def check_names(left: Sequence[Relation], right: Sequence[Relation]) -> None:
    for one in left:
        for other in right:
            apart = one.schema and other.schema and one.schema != other.schema
            if one.name and one.name == other.name and not apart:
                raise errors.DuplicateAlias(f'table name "{one.name}" specified more than once')


def _inner_join(left: p.Plan, right: p.Plan, condition: e.Expr | None = None) -> p.Plan:
    onto = (
        _unnest_laterally(left, right)
        if free_columns(right) & {c.id for c in left.columns}
        else None
    )
    if onto is None:
        return p.Join(p.JoinKind.INNER, left, right, condition)
    return p.Filter(onto, condition) if condition else onto


def _unnest_laterally(left: p.Plan, right: p.Plan) -> p.Plan | None:
    """Make a lateral function an `Unnest` over the rows on its left, rather than a run for each."""
    if isinstance(right, p.Unnest) and right.source is ONE_ROW:
        return replace(right, source=left)
    if isinstance(right, p.Project) and isinstance(right.source, p.Unnest):
        source = _unnest_laterally(left, right.source)
        columns = left.columns
        return source and p.Project(source, columns + right.outputs, columns + right.expressions)
    return None


@bind_source.of(s.Join)
def _join(node: s.Join, scope: Scope) -> Source:
    left = bind_source(node.left, scope)
    in_sight = _forbidden(left.relations) if node.kind in ("right", "full") else left.relations
    right = bind_source(node.right, scope.seeing(scope.relations + in_sight))
    check_names(left.relations, right.relations)

    left_fields, right_fields = _fields(left), _fields(right)
    using = node.using
    if node.natural:
        right_names = {field.name for field in right_fields}
        using = tuple(field.name for field in left_fields if field.name in right_names)
    elif len(set(using)) < len(using):
        raise errors.DuplicateColumn("column name appears more than once in USING clause")
    pairs = [(_only(left_fields, n, "left"), _only(right_fields, n, "right")) for n in using]
    condition = None
    if pairs:
        condition = all_of([call_operator("=", scope.use(a), scope.use(b)) for a, b in pairs])
    elif node.on:
        inputs = scope.seeing(left.relations + right.relations).within(clauses.JOIN)
        condition = bind_condition(node.on, inputs, "JOIN/ON")

    merged = tuple(_merge(node.kind, *pair) for pair in pairs)
    others = (field for field in (*left_fields, *right_fields) if field.name not in using)
    joined = Relation(None, (*merged, *others))
    if scope.text.statement.marks_rows:
        left = _marked(left) if node.kind in ("right", "full") else left
        right = _marked(right) if node.kind in ("left", "full") else right
    plan = join_plans(node.kind, left.plan, right.plan, condition)
    if node.alias:
        return Source(plan, (aliased(joined, node.alias),))
    relations = [
        *_as_inputs(left, nullable=node.kind in ("right", "full")),
        *_as_inputs(right, nullable=node.kind in ("left", "full")),
    ]
    if node.using_alias:
        named = Relation(node.using_alias, merged, qualified_only=True)
        check_names([named], relations)
        relations.append(named)
    return Source(plan, (*relations, joined))


def _marked(source: Source) -> Source:
    """Return `source` with a column that is NULL only where an outer join has padded it."""
    mark = e.ColumnRef.new(BOOL, "matched")
    relations = (
        relation
        if relation.missing or relation.scan
        else replace(relation, missing=e.IsNull(BOOL, mark))
        for relation in source.relations
    )
    return Source(extend(source.plan, {mark: TRUE}), tuple(relations))


def _fields(source: Source) -> tuple[Field, ...]:
    """Return an item's own columns. A join lists itself after its inputs."""
    return source.relations[-1].fields


def _as_inputs(source: Source, nullable: bool) -> list[Relation]:
    return [
        relation
        if relation.qualified_only and relation.nullable >= nullable
        else replace(relation, qualified_only=True, nullable=nullable or relation.nullable)
        for relation in source.relations
        if relation.name
    ]


def _only(fields: Sequence[Field], name: str, side: str) -> Field:
    found = [field for field in fields if field.name == name]
    if not found:
        raise errors.UndefinedColumn(
            f'column "{name}" specified in USING clause does not exist in {side} table'
        )
    if len(found) > 1:
        raise errors.AmbiguousColumn(
            f'common column name "{name}" appears more than once in {side} table'
        )
    return found[0]


def _merge(kind: str, left: Field, right: Field) -> Field:
    """Return the one column that USING makes of two."""
    type, (first, second) = unify([left.value, right.value], "JOIN/USING")
    if kind == "full":
        return Field(left.name, e.Coalesce(type, (first, second)))
    spares_a_cast = kind == "inner" and first is not left.value and second is right.value
    return Field(left.name, second if kind == "right" or spares_a_cast else first)


def join_plans(kind: str, left: p.Plan, right: p.Plan, condition: e.Expr | None) -> p.Plan:
    if kind == "right":
        left, right = right, left
    if kind in ("left", "right"):
        return p.Join(p.JoinKind.LEFT, left, right, condition)
    if kind == "full":
        return p.Join(p.JoinKind.FULL, left, right, condition)
    return _inner_join(left, right, condition)
