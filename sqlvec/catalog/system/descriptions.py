"""pg_describe_object, which puts the objects of pg_depend into words."""

from sqlvec.catalog.names import Names, Relation
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.builtins import builtin_casts
from sqlvec.catalog.system.installed_extensions import installed_extensions
from sqlvec.catalog.system.object_ids import REGOPERATOR, REGPROCEDURE, REGTYPE
from sqlvec.catalog.system.operator_classes import listed_classes
from sqlvec.catalog.system.registration import of_catalog
from sqlvec.schema import SchemaDef
from sqlvec.types.integers import INT4, OID
from sqlvec.types.text import TEXT

_CATALOGS = {oid: name for name, oid in objects.CLASSES.items()}
_RELATIONS = {"r": "table", "v": "view", "m": "materialized view", "i": "index", "S": "sequence"}
_SPELLED = {
    "pg_type": ("type", REGTYPE),
    "pg_proc": ("function", REGPROCEDURE),
    "pg_operator": ("operator", REGOPERATOR),
}


def _relation(names: Names, oid: int, number: int = 0) -> str | None:
    if not isinstance(found := names.by_oid(oid), Relation):
        return None
    whole = f"{_RELATIONS[objects.relation_kind(found)]} {names.relation_name(found)}"
    columns = (column.name for column in objects.attributes(found) if column.number == number)
    return next((f"column {name} of {whole}" for name in columns), None) if number else whole


@of_catalog("pg_describe_object", [OID, OID, INT4], TEXT)
def _describe(names: Names, catalog: int, oid: int, number: int) -> str | None:
    match kind := _CATALOGS.get(catalog):
        case "pg_class":
            return _relation(names, oid, number)
        case "pg_type" | "pg_proc" | "pg_operator":
            word, type = _SPELLED[kind]
            return (name := type.spell(names, oid)) and f"{word} {name}"
        case "pg_rewrite":
            return (view := _relation(names, oid)) and f"rule _RETURN on {view}"
        case "pg_constraint" if found := objects.constraints(names).get(oid):
            return f"constraint {found.definition.name} on {_relation(names, found.table.oid)}"
        case "pg_trigger" if owned := objects.triggers(names).get(oid):
            return f"trigger {owned[1].name} on {_relation(names, owned[0].oid)}"
        case "pg_cast" if oid in builtin_casts():
            return "cast from {} to {}".format(*map(REGTYPE.format, builtin_casts()[oid][:2]))
        case "pg_namespace" if isinstance(schema := names.by_oid(oid), SchemaDef):
            return f"schema {schema.name}"
    return _others(names, kind).get(oid)


def _others(names: Names, kind: str | None) -> dict[int, str]:
    match kind:
        case "pg_attrdef":
            return {
                oid: f"default value for {_relation(names, t, names.table(t).column(id).number)}"
                for (t, id), oid in objects.default_oids(names).items()
            }
        case "pg_opclass" | "pg_opfamily":
            return {
                c.oid: f"operator {kind[5:]} {names.extension_prefix(c.extension)}{c.name} "
                f"for access method {c.method}"
                for c in listed_classes().values()
            }
        case "pg_am":
            return {oid: f"access method {name}" for name, oid in objects.ACCESS_METHODS.items()}
        case "pg_extension":
            return {x.oid: f"extension {name}" for name, x in installed_extensions(names).items()}
    return {}
