"""One plan for `id IN (?, ?, ...)`, whichever of its integers happen to be small.

A Python integer has the narrowest type that holds it, so n ids could ask for 2^n plans.
"""

from collections import Counter

from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Plan
from sqlvec.sql.tree import walk
from sqlvec.types.base import Type
from sqlvec.types.integers import INT2, INT4, INT8, INTEGERS


def listed_parameters(plan: Plan) -> frozenset[int]:
    """Return the parameters whose only use is in a list that an integer is compared with."""
    nodes, listed = [*walk(plan)], Counter[int]()
    for node in nodes:
        if isinstance(node, e.Quantified) and node.operator.compares:
            items = node.array.arguments if isinstance(node.array, e.Call) else ()
            is_list = isinstance(node.array, e.Call) and node.array.function.name == "$array"
            for item in items if is_list and node.operand.type in INTEGERS else ():
                while isinstance(item, e.Cast) and item.type in INTEGERS:
                    item = item.operand
                if isinstance(item, e.Param):
                    listed[item.index] += 1
    uses = Counter(node.index for node in nodes if isinstance(node, e.Param))
    return frozenset(index for index in listed if listed[index] == uses[index])


def widened(types: tuple[Type, ...], listed: frozenset[int]) -> tuple[Type, ...]:
    """Return `types`, with bigint for each `listed` parameter that is a narrower integer."""
    pairs = enumerate(types)
    return (*[INT8 if (t is INT2 or t is INT4) and i in listed else t for i, t in pairs],)
