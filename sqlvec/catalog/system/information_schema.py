"""The SQL standard's views of the catalog. Their columns have the base types of its domains."""

from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf
from sqlvec.catalog.names import Names, Relation
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.declaration import Row, Rows, relation
from sqlvec.catalog.system.privileges import PRIVILEGES
from sqlvec.catalog.system.session import USER, database
from sqlvec.catalog.system.updatable import writable_columns
from sqlvec.schema import (
    CheckDef,
    ColumnDef,
    ForeignKeyDef,
    IndexDef,
    NotNullDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.text import quote_identifier

_BINARY_DIGITS = {"int2": 16, "int4": 32, "int8": 64, "float4": 24, "float8": 53}
_TABLE = "table_catalog table_schema table_name"
_CONSTRAINT = "constraint_catalog constraint_schema constraint_name"
_NUMERIC = "numeric_precision:int4=NULL numeric_precision_radix:int4=NULL numeric_scale:int4=NULL"
_GRANTS = f"""grantor grantee {_TABLE} privilege_type:varchar
    is_grantable:varchar with_hierarchy:varchar"""


def yes(truth: object) -> str:
    return "YES" if truth else "NO"


def named(prefix: str, schema: str, name: str) -> Row:
    return {f"{prefix}_catalog": database(), f"{prefix}_schema": schema, f"{prefix}_name": name}


def _tables_and_views(names: Names) -> list[Relation]:
    return [found for found in objects.relations(names) if objects.relation_kind(found) in "rv"]


@relation(
    "information_schema.schemata",
    13502,
    """catalog_name schema_name schema_owner=postgres default_character_set_catalog
    default_character_set_schema default_character_set_name sql_path:varchar""",
)
def _schemas(names: Names) -> Rows:
    return (
        {"catalog_name": database(), "schema_name": name} for name in objects.schema_oids(names)
    )


@relation(
    "information_schema.tables",
    13545,
    f"""{_TABLE} table_type:varchar self_referencing_column_name reference_generation:varchar
    user_defined_type_catalog user_defined_type_schema user_defined_type_name
    is_insertable_into:varchar is_typed:varchar=NO commit_action:varchar""",
)
def _tables(names: Names) -> Rows:
    for found in _tables_and_views(names):
        kind = "BASE TABLE" if objects.relation_kind(found) == "r" else "VIEW"
        yield dict(
            named("table", found.schema, found.name),
            table_type="LOCAL TEMPORARY" if found.schema == TEMPORARY_SCHEMA else kind,
            is_insertable_into=yes(isinstance(found, TableDef) or writable_columns(names, found)),
        )


@relation("information_schema.role_table_grants", 13541, _GRANTS)
@relation("information_schema.table_privileges", 13536, _GRANTS)
def _table_privileges(names: Names) -> Rows:
    tables = (table for table in names.all(TableDef) if not table.query)
    relations: list[TableDef | ViewDef] = [*tables, *names.all(ViewDef)]
    for found in relations:
        for privilege in map(PRIVILEGES.get, "arwdDxt"):
            yield dict(
                named("table", found.schema, found.name),
                grantor=USER,
                grantee=USER,
                privilege_type=privilege,
                is_grantable="YES",
                with_hierarchy=yes(privilege == "SELECT"),
            )


def data_type(names: Names, type: Type, prefix: str = "udt") -> Row:
    schema = objects.type_schema(names, type)
    spelling = str(type.base) if schema == "pg_catalog" else "USER-DEFINED"
    spelling = "ARRAY" if isinstance(type, ArrayType) else spelling
    return {"data_type": spelling, **named(prefix, schema, type.name)}


def _sizes(type: Type) -> Row:
    """Return the columns that spell out a type's length or precision."""
    first, second = (*type.modifier, None, None)[:2]
    if type.name in _BINARY_DIGITS:
        scale = 0 if type.name.startswith("int") else None
        digits = _BINARY_DIGITS[type.name]
        return {"numeric_precision": digits, "numeric_precision_radix": 2, "numeric_scale": scale}
    if type.name == "numeric":
        return {"numeric_precision": first, "numeric_precision_radix": 10, "numeric_scale": second}
    if type.name in ("text", "varchar", "bpchar"):
        octets = 4 * first if first else 1 << 30
        return {"character_maximum_length": first, "character_octet_length": octets}
    if type.category == "V":
        return {"character_maximum_length": first}
    if type.category == "D":
        digits = 0 if type.name == "date" else 6
        return {"datetime_precision": digits if first is None else first}
    if type.name == "interval":
        fields = str(type).partition(" ")[2].upper() or None
        return {
            "datetime_precision": min(6, 6 if second is None else second),
            "interval_type": fields,
        }
    return {}


def _identity(names: Names, table: int, column: ColumnDef) -> Row:
    sequence = column.identity and objects.owned_sequences(names).get((table, column.id))
    if not column.identity or not sequence:
        return {}
    return {
        "is_identity": "YES",
        "identity_generation": column.identity.upper(),
        "identity_start": str(sequence.start),
        "identity_increment": str(sequence.increment),
        "identity_maximum": str(sequence.maximum),
        "identity_minimum": str(sequence.minimum),
        "identity_cycle": yes(sequence.cycle),
    }


@relation(
    "information_schema.columns",
    13416,
    f"""{_TABLE} column_name ordinal_position:int4 column_default:varchar is_nullable:varchar
    data_type:varchar character_maximum_length:int4=NULL character_octet_length:int4=NULL
    {_NUMERIC} datetime_precision:int4=NULL interval_type:varchar interval_precision:int4=NULL
    character_set_catalog character_set_schema character_set_name collation_catalog
    collation_schema collation_name domain_catalog domain_schema domain_name udt_catalog udt_schema
    udt_name scope_catalog scope_schema scope_name maximum_cardinality:int4=NULL dtd_identifier
    is_self_referencing:varchar=NO is_identity:varchar=NO identity_generation:varchar
    identity_start:varchar identity_increment:varchar identity_maximum:varchar
    identity_minimum:varchar identity_cycle:varchar=NO is_generated:varchar
    generation_expression:varchar is_updatable:varchar""",
)
def _columns(names: Names) -> Rows:
    for found in _tables_and_views(names):
        for column in objects.attributes(found):
            type, expression = column.type, definitions.default_text(names, found, column)
            yield dict(
                named("table", found.schema, found.name),
                **data_type(names, type),
                **_sizes(type),
                **_identity(names, found.oid, column),
                column_name=column.name,
                ordinal_position=column.number,
                column_default=None if column.generated else expression,
                is_nullable=yes(not column.not_null),
                dtd_identifier=str(column.number),
                is_generated="ALWAYS" if column.generated else "NEVER",
                generation_expression=expression if column.generated else None,
                is_updatable=yes(column.name in (writable_columns(names, found) or ())),
            )


@relation(
    "information_schema.views",
    13603,
    f"""{_TABLE} view_definition:varchar check_option:varchar=NONE is_updatable:varchar
    is_insertable_into:varchar is_trigger_updatable:varchar=NO is_trigger_deletable:varchar=NO
    is_trigger_insertable_into:varchar=NO""",
)
def _views(names: Names) -> Rows:
    for view in names.all(ViewDef):
        is_writable = yes(writable_columns(names, view))
        yield dict(
            named("table", view.schema, view.name),
            view_definition=definitions.view_text(names, view),
            is_updatable=is_writable,
            is_insertable_into=is_writable,
            is_trigger_updatable=yes(view.is_written_by_trigger("update")),
            is_trigger_deletable=yes(view.is_written_by_trigger("delete")),
            is_trigger_insertable_into=yes(view.is_written_by_trigger("insert")),
        )


@relation(
    "information_schema.sequences",
    13506,
    f"""sequence_catalog sequence_schema sequence_name data_type:varchar {_NUMERIC}
    start_value:varchar minimum_value:varchar maximum_value:varchar increment:varchar
    cycle_option:varchar""",
)
def _sequences(names: Names) -> Rows:
    for sequence in names.all(SequenceDef):
        owner = sequence.owner
        if owner is None or not names.table(owner[0]).column(owner[1]).identity:
            yield dict(
                named("sequence", sequence.schema, sequence.name),
                **_sizes(sequence.type),
                data_type=str(sequence.type),
                start_value=str(sequence.start),
                minimum_value=str(sequence.minimum),
                maximum_value=str(sequence.maximum),
                increment=str(sequence.increment),
                cycle_option=yes(sequence.cycle),
            )


@relation(
    "information_schema.table_constraints",
    13531,
    f"""{_CONSTRAINT} {_TABLE} constraint_type:varchar is_deferrable:varchar
    initially_deferred:varchar enforced:varchar=YES nulls_distinct:varchar""",
)
def _constraints(names: Names) -> Rows:
    for constraint in objects.constraints(names).values():
        table, part = constraint
        unique = isinstance(part, IndexDef) and part.constraint == "unique"
        yield dict(
            named("constraint", table.schema, part.name),
            **named("table", table.schema, table.name),
            constraint_type="CHECK" if isinstance(part, NotNullDef) else constraint.kind,
            is_deferrable=yes(isinstance(part, ForeignKeyDef) and part.deferrable),
            initially_deferred=yes(isinstance(part, ForeignKeyDef) and part.initially_deferred),
            nulls_distinct=yes(part.nulls_distinct)
            if isinstance(part, IndexDef) and unique
            else None,
        )


def _referenced_index(names: Names, key: ForeignKeyDef) -> IndexOf:
    found = names.by_oid(key.parent_index)
    assert isinstance(found, IndexOf)
    return found


@relation(
    "information_schema.key_column_usage",
    13449,
    f"""{_CONSTRAINT} {_TABLE} column_name ordinal_position:int4
    position_in_unique_constraint:int4""",
)
def _key_columns(names: Names) -> Rows:
    for constraint in objects.constraints(names).values():
        table, part = constraint
        for i, column in enumerate(constraint.columns):
            place = None
            if isinstance(part, ForeignKeyDef):
                keys = _referenced_index(names, part).index.keys
                place = [key.column for key in keys].index(part.parent_columns[i]) + 1
            if isinstance(part, ForeignKeyDef | IndexDef):
                yield dict(
                    named("constraint", table.schema, part.name),
                    **named("table", table.schema, table.name),
                    column_name=column.name,
                    ordinal_position=i + 1,
                    position_in_unique_constraint=place,
                )


@relation(
    "information_schema.constraint_column_usage", 13421, f"{_TABLE} column_name {_CONSTRAINT}"
)
def _used_columns(names: Names) -> Rows:
    for constraint in objects.constraints(names).values():
        table, part = constraint
        used, columns = table, constraint.columns
        if isinstance(part, ForeignKeyDef):
            used = names.table(part.parent)
            columns = [used.column(id) for id in part.parent_columns]
        for column in columns:
            yield dict(
                named("table", used.schema, used.name),
                **named("constraint", table.schema, part.name),
                column_name=column.name,
            )


@relation(
    "information_schema.referential_constraints",
    13459,
    f"""{_CONSTRAINT} unique_constraint_catalog unique_constraint_schema unique_constraint_name
    match_option:varchar update_rule:varchar delete_rule:varchar""",
)
def _foreign_keys(names: Names) -> Rows:
    for table in names.all(TableDef):
        for key in table.foreign_keys:
            parent = _referenced_index(names, key)
            unique = named("unique_constraint", parent.schema, parent.name)
            yield dict(
                named("constraint", table.schema, key.name),
                **(unique if parent.index.constraint else {}),
                match_option="FULL" if key.match_full else "NONE",
                update_rule=key.on_update.upper(),
                delete_rule=key.on_delete.upper(),
            )


@relation("information_schema.check_constraints", 13381, f"{_CONSTRAINT} check_clause:varchar")
def _checks(names: Names) -> Rows:
    for constraint in objects.constraints(names).values():
        table, part = constraint
        if isinstance(part, CheckDef):
            clause = definitions.stored_text(names, table, part.condition, part.uses)
        elif isinstance(part, NotNullDef):
            clause = f"{quote_identifier(constraint.columns[0].name)} IS NOT NULL"
        else:
            continue
        yield dict(named("constraint", table.schema, part.name), check_clause=clause)
