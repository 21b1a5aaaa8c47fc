"""The catalogs of operators, access methods, casts and aggregates, which are all built in."""

from itertools import count

from sqlvec.catalog.extensions import extension_of_function
from sqlvec.catalog.names import Names
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.builtins import builtin_casts, builtin_functions, builtin_operators
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.installed_extensions import extension_schema
from sqlvec.catalog.system.operator_classes import ListedClass, listed_classes
from sqlvec.types.operator_classes import OPERATOR_CLASSES
from sqlvec.types.registry import Form

_STRATEGIES = {"btree": ("<", "<=", "=", ">=", ">"), "hash": ("=",)}


def _schema_oid(names: Names, extension: str | None) -> int:
    return objects.schema_oids(names)[extension_schema(names, extension)]


@relation(
    "pg_operator",
    objects.CLASSES["pg_operator"],
    """oid:oid oprname oprnamespace:oid oprowner:oid=10 oprkind:char oprcanmerge:bool
    oprcanhash:bool oprleft:oid oprright:oid oprresult:oid oprcom:oid oprnegate:oid
    oprcode:regproc oprrest:regproc oprjoin:regproc""",
)
def _operators(names: Names) -> Rows:
    for oid, found in builtin_operators().items():
        *left, right = (type.oid for type in found.parameters)
        yield {
            "oid": oid,
            "oprname": found.name,
            "oprnamespace": _schema_oid(names, extension_of_function(found)),
            "oprkind": "b" if left else "l",
            "oprleft": left[0] if left else 0,
            "oprright": right,
            "oprresult": found.result.oid,
        }


@relation("pg_am", objects.CLASSES["pg_am"], "oid:oid amname amhandler:regproc amtype:char")
def _access_methods(names: Names) -> Rows:
    for name, oid in objects.ACCESS_METHODS.items():
        yield {"oid": oid, "amname": name, "amtype": "t" if name == "heap" else "i"}


@relation(
    "pg_opclass",
    objects.CLASSES["pg_opclass"],
    """oid:oid opcmethod:oid opcname opcnamespace:oid opcowner:oid=10 opcfamily:oid
    opcintype:oid opcdefault:bool opckeytype:oid""",
)
def _classes(names: Names) -> Rows:
    for listed in listed_classes().values():
        yield {
            "oid": listed.oid,
            "opcmethod": objects.ACCESS_METHODS[listed.method],
            "opcname": listed.name,
            "opcnamespace": _schema_oid(names, listed.extension),
            "opcfamily": listed.oid,
            "opcintype": listed.type.oid,
            "opcdefault": listed.default,
        }


@relation(
    "pg_opfamily",
    objects.CLASSES["pg_opfamily"],
    "oid:oid opfmethod:oid opfname opfnamespace:oid opfowner:oid=10",
)
def _families(names: Names) -> Rows:
    """List the operator families. Each class is a family of its own."""
    for listed in listed_classes().values():
        yield {
            "oid": listed.oid,
            "opfmethod": objects.ACCESS_METHODS[listed.method],
            "opfname": listed.name,
            "opfnamespace": _schema_oid(names, listed.extension),
        }


def _symbols(listed: ListedClass) -> tuple[str, ...]:
    """Return the operators that an index of this class answers."""
    if listed.method in _STRATEGIES:
        return _STRATEGIES[listed.method]
    known = OPERATOR_CLASSES[listed.name]
    return (known.distance,) if known.distance else tuple(known.lookups)


@relation(
    "pg_amop",
    2602,
    """oid:oid amopfamily:oid amoplefttype:oid amoprighttype:oid amopstrategy:int2 amoppurpose:char
    amopopr:oid amopmethod:oid amopsortfamily:oid""",
)
def _members(names: Names) -> Rows:
    oids = count(1 << 30)
    operators = {
        (f.name, f.parameters[0].oid): oid for oid, f in reversed([*builtin_operators().items()])
    }
    for listed in listed_classes().values():
        for strategy, symbol in enumerate(_symbols(listed), 1):
            if oid := operators.get((symbol, listed.type.oid)):
                operator = builtin_operators()[oid]
                orders = operator.result.category != "B"
                yield {
                    "oid": next(oids),
                    "amopfamily": listed.oid,
                    "amoplefttype": listed.type.oid,
                    "amoprighttype": operator.parameters[-1].oid,
                    "amopstrategy": strategy,
                    "amoppurpose": "o" if orders else "s",
                    "amopopr": oid,
                    "amopmethod": objects.ACCESS_METHODS[listed.method],
                    "amopsortfamily": listed_classes()["btree", "float8_ops"].oid * orders,
                }


@relation(
    "pg_cast",
    objects.CLASSES["pg_cast"],
    "oid:oid castsource:oid casttarget:oid castfunc:oid castcontext:char castmethod:char",
)
def _casts(names: Names) -> Rows:
    for oid, (source, target, cast) in builtin_casts().items():
        yield {
            "oid": oid,
            "castsource": source,
            "casttarget": target,
            "castcontext": "iae"[cast.context],
            "castmethod": "f" if cast.function else "b",
        }


@relation(
    "pg_aggregate",
    2600,
    """aggfnoid:regproc aggkind:char aggnumdirectargs:int2 aggtransfn:regproc aggfinalfn:regproc
    aggcombinefn:regproc aggserialfn:regproc aggdeserialfn:regproc aggmtransfn:regproc
    aggminvtransfn:regproc aggmfinalfn:regproc aggfinalextra:bool aggmfinalextra:bool
    aggfinalmodify:char aggmfinalmodify:char aggsortop:oid aggtranstype:oid aggtransspace:int4
    aggmtranstype:oid aggmtransspace:int4 agginitval:text aggminitval:text""",
)
def _aggregates(names: Names) -> Rows:
    for oid, found in builtin_functions().items():
        if found.form is Form.AGGREGATE:
            yield {"aggfnoid": oid, "aggkind": "n", "aggfinalmodify": "r", "aggmfinalmodify": "r"}
