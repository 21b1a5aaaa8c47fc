"""Which indexes have a structure in storage. The others are only recorded, and scans answer."""

from sqlvec.index import metrics
from sqlvec.schema import IndexDef

_GRAPH_METRICS = {
    "vector_l2_ops": metrics.L2,
    "vector_cosine_ops": metrics.COSINE,
    "vector_ip_ops": metrics.NEGATIVE_INNER_PRODUCT,
}
B_TREE_METHODS = ("btree", "hash")
INVERTED_METHODS = ("gin", "gist")
VECTOR_METHODS = ("hnsw", "ivfflat")


def graph_metric(index: IndexDef) -> int | None:
    """None unless the index is kept as a graph."""
    if index.method != "hnsw":
        return None
    return _GRAPH_METRICS.get(index.keys[0].operator_class or "")


def is_stored(index: IndexDef) -> bool:
    return index.method not in VECTOR_METHODS or graph_metric(index) is not None
