"""The catalogs of functions and their languages."""

from functools import cache

from sqlvec.catalog.names import Names
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.builtins import (
    builtin_definition,
    builtin_functions,
)
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.installed_extensions import function_schema
from sqlvec.schema import FunctionDef
from sqlvec.types.base import Value
from sqlvec.types.registry import Form

_LANGUAGES = {"internal": 12, "c": 13, "sql": 14, "plpgsql": 13_700}


@relation(
    "pg_proc",
    objects.CLASSES["pg_proc"],
    """oid:oid proname pronamespace:oid=11 proowner:oid=10 prolang:oid=12 procost:float4=1
    prorows:float4 provariadic:oid prosupport:regproc prokind:char=f prosecdef:bool
    proleakproof:bool proisstrict:bool proretset:bool provolatile:char proparallel:char=u
    pronargs:int2 pronargdefaults:int2 prorettype:oid proargtypes:oidvector proallargtypes:oid[]
    proargmodes:char[] proargnames:text[] proargdefaults:pg_node_tree protrftypes:oid[] prosrc:text
    probin:text prosqlbody:pg_node_tree proconfig:text[] proacl:aclitem[]""",
)
def _functions(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    for oid, builtin in builtin_functions().items():
        yield _builtin_rows()[oid] | {"pronamespace": schemas[function_schema(names, builtin)]}
    for function in names.all(FunctionDef):
        settings = [f"{name}={value}" for name, value in definitions.function_settings(function)]
        defaults = (definitions.parameter_default(names, each) for each in function.parameters)
        yield _function_row(function) | {
            "pronamespace": schemas[function.schema],
            "prolang": _LANGUAGES[function.language],
            "prokind": "p" if function.is_procedure else "f",
            "proconfig": settings or None,
            "proargdefaults": ", ".join(filter(None, defaults)) or None,
        }


def _function_row(function: FunctionDef) -> dict[str, Value]:
    inputs, parameters = function.parameters, definitions.parameter_modes(function)
    labels = [parameter.name or "" for _, parameter in parameters]
    row = {
        "oid": function.oid,
        "proname": function.name,
        "procost": function.cost,
        "prorows": function.rows * function.returns_set,
        "prosecdef": function.security_definer,
        "proleakproof": function.leakproof,
        "proisstrict": function.strict,
        "proretset": function.returns_set,
        "provolatile": function.volatility[0],
        "proparallel": function.parallel[0],
        "pronargs": len(inputs),
        "pronargdefaults": sum(parameter.default is not None for parameter in inputs),
        "prorettype": function.row_of or function.result.oid,
        "proargtypes": from_zero([parameter.type.oid for parameter in inputs]),
        "proargnames": labels if any(labels) else None,
        "prosrc": function.body,
    }
    if any(mode != "i" for mode, _ in parameters):
        row["proallargtypes"] = [parameter.type.oid for _, parameter in parameters]
        row["proargmodes"] = [mode for mode, _ in parameters]
    return row


@cache
def _builtin_rows() -> dict[int, dict[str, Value]]:
    return {
        oid: _function_row(definition)
        | {
            "provariadic": builtin.parameters[-1].oid if builtin.variadic else 0,
            "prokind": {Form.AGGREGATE: "a", Form.WINDOW: "w"}.get(builtin.form, "f"),
        }
        for oid, builtin in builtin_functions().items()
        if (definition := builtin_definition(oid))
    }


@relation(
    "pg_language",
    2612,
    """oid:oid lanname lanowner:oid=10 lanispl:bool lanpltrusted:bool lanplcallfoid:oid
    laninline:oid lanvalidator:oid lanacl:aclitem[]""",
)
def _languages(names: Names) -> Rows:
    for name, oid in _LANGUAGES.items():
        is_trusted = name.endswith("sql")
        yield {
            "oid": oid,
            "lanname": name,
            "lanpltrusted": is_trusted,
            "lanispl": name == "plpgsql",
        }
