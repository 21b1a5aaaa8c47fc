"""The input of regtype, which needs the parser, and with it the catalog's other functions."""

from sqlvec.catalog.builtin_types import PSEUDO_TYPES
from sqlvec.catalog.system import (  # noqa: F401
    descriptions,
    functions,
    privileges,
    sizes,
    token_types,
    updatable,
    visibility,
)
from sqlvec.executor.run import current_host
from sqlvec.sql import definition_printer  # noqa: F401
from sqlvec.sql.parser import parse_type_name
from sqlvec.types.integers import OID
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT


@function("$type_oid", [TEXT], OID, volatility=Volatility.STABLE)
def _type_oid(text: str) -> int:
    written = parse_type_name(text)
    if (
        written.name in PSEUDO_TYPES
        and written.schema in (None, "pg_catalog")
        and not written.array
    ):
        return PSEUDO_TYPES[written.name].oid
    return current_host().names().type(written).oid
