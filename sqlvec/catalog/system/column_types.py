"""Types that only the catalogs' own columns have."""

from sqlvec import errors
from sqlvec.types.arrays import ArrayType, Items, Shifted, is_nested, starting_at
from sqlvec.types.integers import INT2, OID, OidType
from sqlvec.types.registry import CastContext, register_type, relabel
from sqlvec.types.text import TEXT, TextType


class NumberList(ArrayType):
    """An array that counts from 0, and is written with spaces between its numbers."""

    def parse(self, text: str) -> Items:
        return from_zero([self.element.parse(number) for number in text.split()])

    def format(self, value: Items) -> str:
        if is_nested(value) or None in value:
            raise errors.DatatypeMismatch(f"array is not a valid {self.name}")
        return " ".join(map(str, value))

    def decode(self, data: bytes) -> Items:
        return from_zero(super().decode(data))

    def to_python(self, value: Items) -> str:
        return self.format(value)


_EMPTY = Shifted()  # a plain list, within an array, would be taken for a dimension
_EMPTY.lower = ()


def from_zero(numbers: Items) -> Items:
    return starting_at(numbers, (0,)) if numbers else _EMPTY


INT2VECTOR = register_type(
    NumberList("int2vector", 22, 1006, "A", sql_name="int2vector", element=INT2)
)
OIDVECTOR = register_type(NumberList("oidvector", 30, 1013, "A", sql_name="oidvector", element=OID))
register_type(TextType("aclitem", 1033, 1034, "U"))
XID = register_type(OidType("xid", 28, 1011, "U", dtype=OID.dtype))
NODE_TREE = register_type(TextType("pg_node_tree", 194, 0, "Z"))  # an expression, as SQL text
relabel(XID, OID, CastContext.IMPLICIT)
relabel(NODE_TREE, TEXT, CastContext.IMPLICIT)
