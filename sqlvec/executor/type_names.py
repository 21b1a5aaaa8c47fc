"""The input of regtype, which needs the parser, and with it the catalog's other functions."""

from sqlvec.catalog.system import functions, sizes  # noqa: F401
from sqlvec.executor.run import current_host
from sqlvec.sql.parser import parse_type_name
from sqlvec.types.integers import OID
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT


@function("$type_oid", [TEXT], OID, volatility=Volatility.STABLE)
def _type_oid(text: str) -> int:
    return current_host().names().type(parse_type_name(text)).oid
