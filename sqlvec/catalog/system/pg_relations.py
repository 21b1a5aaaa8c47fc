"""The catalogs of relations and their parts, and the views over them."""

from collections.abc import Iterable, Sequence

from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.names import Names
from sqlvec.catalog.sequences import read_position
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.catalog.system.declaration import Row, Rows, relation
from sqlvec.catalog.system.operator_classes import class_of_key
from sqlvec.catalog.system.session import session
from sqlvec.catalog.system_relation import SystemRelation
from sqlvec.catalog.type_layout import type_layout
from sqlvec.schema import CheckDef, ForeignKeyDef, IndexDef, SequenceDef, TableDef, ViewDef
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Value

_ACTIONS = {"no action": "a", "restrict": "r", "cascade": "c", "set null": "n", "set default": "d"}
_DROPPED: dict[str, Value] = {
    "attisdropped": True,
    "attlen": -1,
    "atttypmod": -1,
    "attalign": "i",
    "attstorage": "x",
    "attidentity": "",
    "attgenerated": "",
}


def _options(options: Iterable[tuple[str, str]]) -> list[str] | None:
    return [f"{name}={value}" for name, value in options] or None


def _has_triggers(names: Names, found: object) -> bool:
    """Return whether a relation has triggers, or is at either end of a foreign key.

    PostgreSQL enforces those with triggers, so clients look for them where it has any.
    """
    if isinstance(found, TableDef):
        return bool(found.triggers or found.foreign_keys or names.referencing(found))
    return isinstance(found, ViewDef) and bool(found.triggers)


def _row_count(names: Names, row: Sequence[Value]) -> float:
    found = names.by_oid(row[0])
    return float(session().workspace.table(found).count) if isinstance(found, TableDef) else -1.0


@relation(
    "pg_class",
    objects.CLASSES["pg_class"],
    """oid:oid relname relnamespace:oid reltype:oid reloftype:oid relowner:oid=10 relam:oid
    relfilenode:oid reltablespace:oid relpages:int4 reltuples:float4 relallvisible:int4
    relallfrozen:int4 reltoastrelid:oid relhasindex:bool relisshared:bool relpersistence:char=p
    relkind:char relnatts:int2 relchecks:int2 relhasrules:bool relhastriggers:bool
    relhassubclass:bool relrowsecurity:bool relforcerowsecurity:bool relispopulated:bool=t
    relreplident:char=n relispartition:bool relrewrite:oid relfrozenxid:xid=0 relminmxid:xid=0
    relacl:aclitem[] reloptions:text[] relpartbound:pg_node_tree""",
    fresh={"reltuples": _row_count},
)
def _classes(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    for found in objects.relations(names):
        temporary = not isinstance(found, SystemRelation) and found.temporary
        row = {
            "oid": found.oid,
            "relname": found.name,
            "relnamespace": schemas[found.schema],
            "relpersistence": "t" if temporary else "p",
            "relkind": objects.relation_kind(found),
            "relnatts": len(objects.attributes(found)),
            "relhasrules": objects.relation_kind(found) in "vm",
        }
        row["relhastriggers"] = _has_triggers(names, found)
        if isinstance(found, TableDef):
            row.update(
                relam=objects.ACCESS_METHODS["heap"],
                relhasindex=bool(found.indexes),
                relchecks=len(found.checks),
                relispopulated=found.populated,
                relreplident="d",
                relnatts=found.last_column_number,
            )
        elif isinstance(found, IndexOf):
            method = objects.ACCESS_METHODS[found.index.method]
            row.update(relam=method, reloptions=_options(found.index.options))
        if isinstance(found, TableDef | ViewDef):
            row.update(reltype=found.oid, reloptions=_options(found.options))
        yield row


@relation(
    "pg_attribute",
    1249,
    """attrelid:oid attname atttypid:oid attlen:int2 attnum:int2 atttypmod:int4 attndims:int2
    attbyval:bool attalign:char attstorage:char attcompression:char= attnotnull:bool
    atthasdef:bool atthasmissing:bool attidentity:char attgenerated:char attisdropped:bool
    attislocal:bool=t attinhcount:int2 attcollation:oid attstattarget:int2=NULL attacl:aclitem[]
    attoptions:text[] attfdwoptions:text[] attmissingval:text[]""",
)
def _attributes(names: Names) -> Rows:
    for found in objects.relations(names):
        for column in objects.attributes(found):
            length, by_value, alignment, storage = type_layout(column.type)
            yield {
                "attrelid": found.oid,
                "attname": column.name,
                "atttypid": column.type.oid,
                "attlen": length,
                "attnum": column.number,
                "atttypmod": column.type.typmod,
                "attndims": int(isinstance(column.type, ArrayType)),
                "attbyval": by_value,
                "attalign": alignment,
                "attstorage": storage,
                "attnotnull": column.not_null,
                "atthasdef": objects.has_default(column),
                "atthasmissing": column.missing is not None,
                "attidentity": {None: "", "always": "a", "by default": "d"}[column.identity],
                "attgenerated": "v" if column.virtual else "s" if column.generated else "",
                "attcollation": objects.collation(column.type, column.collation),
            }
        if isinstance(found, TableDef):  # pg_dump wants a row for every number
            live = {column.number for column in found.columns}
            for number in set(range(1, found.last_column_number + 1)) - live:
                name = f"........pg.dropped.{number}........"
                yield _DROPPED | {"attrelid": found.oid, "attname": name, "attnum": number}


@relation(
    "pg_attrdef", objects.CLASSES["pg_attrdef"], "oid:oid adrelid:oid adnum:int2 adbin:pg_node_tree"
)
def _defaults(names: Names) -> Rows:
    for (table, id), oid in objects.default_oids(names).items():
        column = names.table(table).column(id)
        text = definitions.default_text(names, names.table(table), column)
        yield {"oid": oid, "adrelid": table, "adnum": column.number, "adbin": text}


@relation(
    "pg_rewrite",
    objects.CLASSES["pg_rewrite"],
    """oid:oid rulename=_RETURN ev_class:oid ev_type:char=1 ev_enabled:char=O is_instead:bool=t
    ev_qual:pg_node_tree=<> ev_action:pg_node_tree""",
)
def _rules(names: Names) -> Rows:
    """Yield a rule for each view.

    PostgreSQL makes a view of a rule, and pg_dump orders views by what their rules need.
    """
    for found in names.everything():
        if isinstance(found, TableDef | ViewDef) and found.query:
            yield {"oid": found.oid, "ev_class": found.oid, "ev_action": found.query.text}


@relation(
    "pg_index",
    2610,
    """indexrelid:oid indrelid:oid indnatts:int2 indnkeyatts:int2 indisunique:bool
    indnullsnotdistinct:bool indisprimary:bool indisexclusion:bool indimmediate:bool=t
    indisclustered:bool indisvalid:bool=t indcheckxmin:bool indisready:bool=t indislive:bool=t
    indisreplident:bool indkey:int2vector indcollation:oidvector indclass:oidvector
    indoption:int2vector indexprs:pg_node_tree indpred:pg_node_tree""",
)
def _indexes(names: Names) -> Rows:
    for found in objects.indexes(names):
        table, index = found.table, found.index
        keys = [table.column(key.column) for key in index.keys]
        columns = [*keys, *map(table.column, index.included)]
        expressions = [definitions.expression_text(names, table, key) for key in keys if key.hidden]
        predicate = None if index.predicate is None else table.column(index.predicate)
        yield {
            "indexrelid": index.oid,
            "indrelid": table.oid,
            "indnatts": len(columns),
            "indnkeyatts": len(keys),
            "indisunique": index.unique,
            "indnullsnotdistinct": not index.nulls_distinct,
            "indisprimary": index.constraint == "primary key",
            "indkey": from_zero([column.number for column in columns]),
            "indcollation": from_zero([objects.collation(key.type, key.collation) for key in keys]),
            "indclass": from_zero([class_of_key(found, key).oid for key in index.keys]),
            "indoption": from_zero([key.descending + 2 * key.nulls_first for key in index.keys]),
            "indexprs": ", ".join(expressions) or None,
            "indpred": predicate and definitions.expression_text(names, table, predicate),
        }


def _foreign_key(names: Names, table: TableDef, key: ForeignKeyDef) -> Row:
    parent = names.table(key.parent)
    return {
        "condeferrable": key.deferrable,
        "condeferred": key.initially_deferred,
        "convalidated": key.validated,
        "conindid": key.parent_index,
        "confrelid": key.parent,
        "confupdtype": _ACTIONS[key.on_update],
        "confdeltype": _ACTIONS[key.on_delete],
        "confmatchtype": "f" if key.match_full else "s",
        "confkey": [parent.column(id).number for id in key.parent_columns],
        "confdelsetcols": [table.column(id).number for id in key.on_delete_columns] or None,
    }


@relation(
    "pg_constraint",
    objects.CLASSES["pg_constraint"],
    r"""oid:oid conname connamespace:oid contype:char condeferrable:bool condeferred:bool
    conenforced:bool=t convalidated:bool=t conrelid:oid contypid:oid conindid:oid conparentid:oid
    confrelid:oid confupdtype:char=\040 confdeltype:char=\040 confmatchtype:char=\040
    conislocal:bool=t coninhcount:int2 connoinherit:bool conperiod:bool conkey:int2[]
    confkey:int2[] conpfeqop:oid[] conppeqop:oid[] conffeqop:oid[] confdelsetcols:int2[]
    conexclop:oid[] conbin:pg_node_tree""",
)
def _constraints(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    for constraint in objects.constraints(names).values():
        table, part = constraint
        row = {
            "oid": part.oid,
            "conname": part.name,
            "connamespace": schemas[table.schema],
            "contype": constraint.kind[0].lower(),
            "conrelid": table.oid,
            "conindid": part.oid if isinstance(part, IndexDef) else 0,
            "connoinherit": isinstance(part, IndexDef | ForeignKeyDef),
            "conkey": [column.number for column in constraint.columns] or None,
        }
        if isinstance(part, ForeignKeyDef):
            row.update(_foreign_key(names, table, part))
        elif isinstance(part, CheckDef):
            text = definitions.stored_text(names, table, part.condition, part.uses)
            row.update(convalidated=part.validated, conbin=text)
        yield row


@relation(
    "pg_sequence",
    2224,
    """seqrelid:oid seqtypid:oid seqstart:int8 seqincrement:int8 seqmax:int8 seqmin:int8
    seqcache:int8 seqcycle:bool""",
)
def _sequence_options(names: Names) -> Rows:
    for sequence in names.all(SequenceDef):
        yield {
            "seqrelid": sequence.oid,
            "seqtypid": sequence.type.oid,
            "seqstart": sequence.start,
            "seqincrement": sequence.increment,
            "seqmax": sequence.maximum,
            "seqmin": sequence.minimum,
            "seqcache": sequence.cache,
            "seqcycle": sequence.cycle,
        }


@relation(
    "pg_tables",
    12033,
    """schemaname tablename tableowner=postgres tablespace hasindexes:bool hasrules:bool
    hastriggers:bool rowsecurity:bool""",
)
def _tables(names: Names) -> Rows:
    for found in objects.relations(names):
        if objects.relation_kind(found) == "r":
            yield {
                "schemaname": found.schema,
                "tablename": found.name,
                "hasindexes": isinstance(found, TableDef) and bool(found.indexes),
                "hastriggers": _has_triggers(names, found),
            }


@relation("pg_views", 12028, "schemaname viewname viewowner=postgres definition:text")
def _views(names: Names) -> Rows:
    for view in names.all(ViewDef):
        text = definitions.view_text(names, view)
        yield {"schemaname": view.schema, "viewname": view.name, "definition": text}


@relation(
    "pg_matviews",
    12038,
    """schemaname matviewname matviewowner=postgres tablespace hasindexes:bool ispopulated:bool
    definition:text""",
)
def _materialized_views(names: Names) -> Rows:
    for table in names.all(TableDef):
        if table.query is not None:
            yield {
                "schemaname": table.schema,
                "matviewname": table.name,
                "hasindexes": bool(table.indexes),
                "ispopulated": table.populated,
                "definition": definitions.view_text(names, table),
            }


@relation("pg_indexes", 12043, "schemaname tablename indexname tablespace indexdef:text")
def _index_definitions(names: Names) -> Rows:
    for found in objects.indexes(names):
        yield {
            "schemaname": found.schema,
            "tablename": found.table.name,
            "indexname": found.name,
            "indexdef": definitions.index_text(names, found),
        }


@relation(
    "pg_sequences",
    12048,
    """schemaname sequencename sequenceowner=postgres data_type:regtype start_value:int8
    min_value:int8 max_value:int8 increment_by:int8 cycle:bool cache_size:int8 last_value:int8""",
    live=True,
)
def _sequences(names: Names) -> Rows:
    for sequence in names.all(SequenceDef):
        last, called = read_position(session().workspace, sequence)
        yield {
            "schemaname": sequence.schema,
            "sequencename": sequence.name,
            "data_type": sequence.type.oid,
            "start_value": sequence.start,
            "min_value": sequence.minimum,
            "max_value": sequence.maximum,
            "increment_by": sequence.increment,
            "cycle": sequence.cycle,
            "cache_size": sequence.cache,
            "last_value": last if called else None,
        }
