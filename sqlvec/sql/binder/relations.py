"""Named things in FROM: tables, views, system relations, CTEs and subqueries."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog import names as catalog
from sqlvec.catalog.system.sequence_relation import as_relation
from sqlvec.catalog.system_relation import SystemRelation
from sqlvec.schema import SLOT, Pin, SequenceDef, TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.dispatch import Source, bind_source, stored_text
from sqlvec.sql.binder.overloads import construct
from sqlvec.sql.binder.results import bind_query
from sqlvec.sql.binder.scope import Field, Query, Relation, Scope, Text
from sqlvec.sql.parser import parse
from sqlvec.types.integers import INT8, OID
from sqlvec.types.text import TEXT
from sqlvec.types.tid import TID


def scan_table(table: TableDef, alias: str | None = None) -> p.Scan:
    """Return a scan of every column of `table`, hidden ones too, and last its slot."""
    alias = alias or table.name
    outputs = [e.ColumnRef.new(column.type, column.name, alias) for column in table.columns]
    slot = e.ColumnRef.new(INT8, "ctid", alias)
    return p.Scan((*outputs, slot), table, (*(c.id for c in table.columns), SLOT), alias)


def find_relation(name: s.Name, scope: Scope) -> catalog.Relation:
    pin = scope.text.pins.get(str(name))
    pinned = pin and scope.names.by_oid(pin.oid)
    if isinstance(pinned, TableDef | ViewDef | SequenceDef):
        return pinned
    found = scope.names.relation(name.schema, name.name, name.position)
    if isinstance(found, TableDef | ViewDef | SequenceDef):
        columns = () if isinstance(found, SequenceDef) else found.visible_columns
        scope.text.uses.relations.add(found.oid)
        scope.text.uses.pins[str(name)] = Pin(found.oid, tuple((c.name, c.id) for c in columns))
    return found


def fields_of(
    relation: TableDef | ViewDef, values: dict[int, e.Expr], pin: Pin | None = None
) -> tuple[Field, ...]:
    """Return the columns that a query can name, given their values by id."""
    columns = pin.columns if pin else [(c.name, c.id) for c in relation.visible_columns]
    return tuple(
        Field(name, values[id], ((relation.oid, id),)) for name, id in columns if id in values
    )


def table_source(table: TableDef, node: s.FromTable, scope: Scope) -> Source:
    scan = scan_table(table, node.alias.name if node.alias else None)
    values: dict[int, e.Expr] = dict(zip(scan.column_ids, scan.outputs, strict=True))
    fields = fields_of(table, values, scope.text.pins.get(str(node.name)))
    system = (
        Field("ctid", construct("$tid", TID, values[SLOT])),
        Field("tableoid", e.Const(OID, table.oid)),
    )
    schema = node.name.schema or table.schema
    row = fields_of(table, values)
    relation = Relation(node.name.name, fields, schema, scan, table, system=system, row=row)
    return Source(scan, (aliased(relation, node.alias),))


@bind_source.of(s.FromTable)
def _named(node: s.FromTable, scope: Scope) -> Source:
    name = node.name.name
    if node.name.schema is None and name in scope.ctes:
        query = scope.ctes[name].scan()
        return Source(query.plan, (aliased(query_relation(name, query), node.alias),))
    return bind_relation(scope.noted(node.name, find_relation(node.name, scope)), node, scope)


def bind_relation(found: catalog.Relation, node: s.FromTable, scope: Scope) -> Source:
    name = node.name.name
    found = as_relation(found) if isinstance(found, SequenceDef) else found
    plan: p.Plan
    system: tuple[Field, ...] = ()
    row: tuple[Field, ...] = ()
    if isinstance(found, TableDef):
        if not found.populated:
            raise errors.ObjectNotInPrerequisiteState(
                f'materialized view "{found.name}" has not been populated',
                hint="Use the REFRESH MATERIALIZED VIEW command.",
            )
        return table_source(found, node, scope)
    if isinstance(found, ViewDef):
        plan = _expand(found, scope.text)
        values: dict[int, e.Expr] = dict(enumerate(plan.columns, 1))
        fields = fields_of(found, values, scope.text.pins.get(str(node.name)))
        row = fields_of(found, values)
    elif isinstance(found, SystemRelation):
        alias = node.alias.name if node.alias else name
        outputs = tuple(e.ColumnRef.new(type, column, alias) for column, type in found.columns)
        plan, fields = p.SystemScan(outputs, found), tuple(Field(c.name, c) for c in outputs)
        row = fields
        retired = (Field(column, e.Const(TEXT, None)) for column in found.retired)
        system = (Field("tableoid", e.Const(OID, found.oid)), *retired)
    else:
        raise errors.WrongObjectType(f'cannot open relation "{name}"', detail="It is an index.")
    view = found if isinstance(found, ViewDef) else None
    relation = Relation(
        name, fields, node.name.schema or found.schema, definition=view, system=system, row=row
    )
    return Source(plan, (aliased(relation, node.alias),))


def _expand(view: ViewDef, user: Text) -> p.Plan:
    if view.oid in user.expanding:
        raise errors.InvalidObjectDefinition(
            f'infinite recursion detected in rules for relation "{view.name}"'
        )
    names, expanding = user.names.within(view.query), user.around(view.oid)
    text = Text(user.statement, names, pins=view.query.pins, expanding=expanding)
    with stored_text():
        (query,) = parse(view.query.text, placeholders=False).statements
        return bind_query(query, Scope(text)).plan


@bind_source.of(s.FromQuery)
def _subquery(node: s.FromQuery, scope: Scope) -> Source:
    query = bind_query(node.query, scope if node.lateral else scope.seeing(()))
    return Source(query.plan, (aliased(query_relation(None, query), node.alias),))


def query_relation(name: str | None, query: Query) -> Relation:
    return Relation(name, tuple(map(Field, query.names, query.plan.columns)))


def aliased(relation: Relation, alias: s.Alias | None) -> Relation:
    if alias is None:
        return relation
    fields = relation.fields
    if alias.columns:
        names = renamed([field.name for field in fields], alias.columns, f'table "{alias.name}"')
        fields = tuple(replace(f, name=name) for f, name in zip(fields, names, strict=True))
    return replace(relation, name=alias.name, schema=None, fields=fields)


def renamed(names: Sequence[str], aliases: Sequence[str], owner: str) -> tuple[str, ...]:
    """Return `names`, of which the first have `aliases`."""
    if len(aliases) > len(names):
        raise errors.InvalidColumnReference(
            f"{owner} has {len(names)} columns available but {len(aliases)} columns specified"
        )
    return (*aliases, *names[len(aliases) :])
