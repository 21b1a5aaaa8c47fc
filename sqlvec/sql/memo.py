"""What has been worked out about a node of a bound tree, kept on the node."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

N = TypeVar("N")
T = TypeVar("T")


def per_node(compute: Callable[[N], T]) -> Callable[[N], T]:
    """Memoize `compute` on each node. It must depend on nothing else, and not give None.

    Nodes are frozen and rewrites share what they leave alone, so to ask at every level of a deep
    tree costs no more than to ask at its top. `functools.cache` would hash the whole subtree.
    """
    key = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def recall(node: N) -> T:
        result: T | None = node.__dict__.get(key)
        if result is None:
            result = node.__dict__[key] = compute(node)
        return result

    return recall
