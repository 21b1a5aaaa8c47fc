"""See through the ways to write an order by distance, such as `1 - (e <=> q) DESC`."""

from typing import NamedTuple

from sqlvec.planner.analysis import is_volatile
from sqlvec.sql import expressions as e
from sqlvec.sql.tree import free_columns

# The operator that each function ranks as, and whether it rises with it.
_DISTANCES = {name: (name, True) for name in ("<->", "<=>", "<#>", "<+>", "<~>", "<%>")} | {
    "l2_distance": ("<->", True),
    "cosine_distance": ("<=>", True),
    "cosine": ("<=>", True),
    "inner_product": ("<#>", False),
    "l1_distance": ("<+>", True),
    "hamming_distance": ("<~>", True),
    "jaccard_distance": ("<%>", True),
}
_VECTOR_TYPES = ("vector", "halfvec", "sparsevec", "bit")
_FLOATS = {"float4", "float8"}


class Order(NamedTuple):
    """Rows from the least `expression` up if `rising`, else from the greatest down."""

    expression: e.Expr
    rising: bool


def simplified(order: Order) -> Order:
    """Return the same order, without arithmetic on constants or casts that round far digits."""
    expression, rising = order
    match expression:
        case e.Cast(type=type, operand=operand) if not type.modifier:
            if {type.name, operand.type.name} <= {*_FLOATS, "numeric"}:
                return simplified(Order(operand, rising))
    if not isinstance(expression, e.Call) or expression.type.category != "N":
        return order
    name, arguments = expression.function.name, expression.arguments
    if name == "-" and len(arguments) == 1:
        return simplified(Order(arguments[0], not rising))
    if name in ("+", "-", "*", "/") and len(arguments) == 2 and expression.type.name in _FLOATS:
        for side, (operand, other) in enumerate((arguments, arguments[::-1])):
            number = _constant(other)
            if number is None or (name in "*/" and not number) or (name == "/" and side):
                continue
            flips = number < 0 if name in "*/" else name == "-" and bool(side)
            return simplified(Order(operand, rising != flips))
    return order


def _constant(expression: e.Expr) -> float | None:
    match expression:
        case e.Cast(operand=e.Const() as constant) if expression.type.name == "float8":
            return _constant(constant)
        case e.Const(value=value) if value is not None and expression.type.category == "N":
            return float(value) if abs(float(value)) < 1e6 else None
    return None


class Distance(NamedTuple):
    operator: str
    call: e.Call

    def from_vector(self, vector: e.Expr) -> e.Expr | None:
        """Return the other argument, if `vector` is one."""
        left, right = self.call.arguments
        return right if left == vector else left if right == vector else None


def distance_of(order: Order) -> Distance | None:
    """Return the distance by which `order` puts the nearest first."""
    call, rising = simplified(order)
    if not isinstance(call, e.Call) or call.function.name not in _DISTANCES:
        return None
    operator, rises = _DISTANCES[call.function.name]
    is_distance = call.arguments[0].type.name in _VECTOR_TYPES and rises == rising
    return Distance(operator, call) if is_distance else None


def cutoff_of(term: e.Expr, row: frozenset[int]) -> tuple[Order, e.Expr] | None:
    """Return the order whose first rows `term` keeps, and the value at which it stops, or None."""
    if not isinstance(term, e.Call) or term.function.name not in ("<", "<=", ">", ">="):
        return None
    is_less = term.function.name.startswith("<")
    for side, (operand, limit) in enumerate((term.arguments, term.arguments[::-1])):
        if row.isdisjoint(free_columns(limit)) and not is_volatile(limit):
            return Order(operand, is_less != bool(side)), limit
    return None
