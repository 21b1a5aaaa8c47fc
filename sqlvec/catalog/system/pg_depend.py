"""pg_depend, by which pg_dump orders what it writes and leaves out what extensions bring."""

from collections.abc import Iterator

from sqlvec.catalog.builtin_types import builtin_type_by_oid
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.dependencies import Edges, Part, grouping_edges
from sqlvec.catalog.extensions import extension_of_function, extension_of_type
from sqlvec.catalog.names import Names
from sqlvec.catalog.system import builtins, objects
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.installed_extensions import installed_extensions
from sqlvec.catalog.system.operator_classes import listed_classes
from sqlvec.schema import (
    WHOLE,
    EnumDef,
    ExtensionDef,
    FunctionDef,
    Reference,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.types.index_methods import VECTOR_METHODS

Address = tuple[str, int, int]  # a catalog, an oid in it, and a column's number or 0
Link = tuple[Address, Address, str]  # what depends on what, and in which way

_CATALOGS = {
    EnumDef: "pg_type",
    ExtensionDef: "pg_extension",
    FunctionDef: "pg_proc",
    SchemaDef: "pg_namespace",
}


def _address(names: Names, reference: Reference) -> Address:
    oid, id = reference
    found = names.by_oid(oid)
    if id != WHOLE and isinstance(found, TableDef):
        return "pg_class", oid, found.column(id).number
    return _CATALOGS.get(type(found), "pg_class"), oid, id


def _dependent(names: Names, part: Part, needed: Address) -> Address | None:
    """Return what PostgreSQL would record the need against."""
    owner = names.by_oid(part.owner)
    default = objects.default_oids(names).get((part.owner, part.id))
    match part.kind, owner:
        case "object", TableDef() | ViewDef() if owner.query and needed[0] != "pg_namespace":
            return "pg_rewrite", part.owner, 0
        case "default", _:
            return ("pg_attrdef", default, 0) if default else None
        case "column", TableDef() if needed[0] in ("pg_class", "pg_proc"):
            generated = default and owner.column(part.id).generated and needed[1:] != (owner.oid, 0)
            return ("pg_attrdef", default, 0) if default and generated else None
        case "trigger", _:
            return "pg_trigger", part.id, 0
        case "index" | "constraint", _:
            is_constraint = part.id in objects.constraints(names)
            return "pg_constraint" if is_constraint else "pg_class", part.id, 0
    return _address(names, (part.owner, part.id))


def _of_definitions(names: Names) -> Iterator[Link]:
    for part, reference, automatic in Edges(names).all():
        needed = _address(names, reference)
        if dependent := _dependent(names, part, needed):
            kind = "a" if automatic else "n"
            if automatic and isinstance(names.by_oid(dependent[1]), SequenceDef):
                kind = "i" if names.table(reference[0]).column(reference[1]).identity else "a"
            yield dependent, needed, kind
    for oid in objects.constraints(names):
        if isinstance(names.by_oid(oid), IndexOf):
            yield ("pg_class", oid, 0), ("pg_constraint", oid, 0), "i"
    for found in names.everything():
        if not isinstance(found, TableDef | ViewDef):
            continue
        whole, rule = ("pg_class", found.oid, 0), ("pg_rewrite", found.oid, 0)
        yield ("pg_type", found.oid, 0), whole, "i"
        if found.query:
            yield rule, whole, "i"
    for view, (key, _), _ in grouping_edges(names):
        yield ("pg_rewrite", view.owner, 0), ("pg_constraint", key, 0), "n"


def _members() -> Iterator[tuple[str | None, str, int]]:
    """Yield what is built in, each with the extension that it belongs to, if any."""
    for type in builtins.listed_types():
        yield from ((extension_of_type(type), "pg_type", oid) for oid in (type.oid, type.array_oid))
    for oid, function in builtins.builtin_functions().items():
        yield extension_of_function(function), "pg_proc", oid
    for oid, operator in builtins.builtin_operators().items():
        yield extension_of_function(operator), "pg_operator", oid
    for listed in listed_classes().values():
        yield from ((listed.extension, name, listed.oid) for name in ("pg_opclass", "pg_opfamily"))
    for oid, (source, target, _) in builtins.builtin_casts().items():
        types = filter(None, map(builtin_type_by_oid, (source, target)))
        yield next(filter(None, map(extension_of_type, types)), None), "pg_cast", oid
    yield from (("vector", "pg_am", objects.ACCESS_METHODS[method]) for method in VECTOR_METHODS)


@relation(
    "pg_depend",
    2608,
    "classid:oid objid:oid objsubid:int4 refclassid:oid refobjid:oid refobjsubid:int4 deptype:char",
)
def _dependencies(names: Names) -> Rows:
    links = dict.fromkeys(_of_definitions(names))
    by_column = {(dependent, needed[:2]) for dependent, needed, _ in links if needed[2]}
    installed = installed_extensions(names)
    for extension, catalog, oid in _members():
        if found := installed.get(extension or ""):
            links[(catalog, oid, 0), ("pg_extension", found.oid, 0), "e"] = None
    for dependent, needed, kind in links:
        is_implied = not needed[2] and (dependent, needed[:2]) in by_column  # by its column
        if not is_implied or dependent[0] == "pg_trigger":
            yield {
                "classid": objects.CLASSES[dependent[0]],
                "objid": dependent[1],
                "objsubid": dependent[2],
                "refclassid": objects.CLASSES[needed[0]],
                "refobjid": needed[1],
                "refobjsubid": needed[2],
                "deptype": kind,
            }
