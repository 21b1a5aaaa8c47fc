"""What each index method can do. Other code asks these records, and never compares their names."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlvec import errors

# What a storage parameter may be: a whole number in a range, one of some words, or anything.
Allowed = Mapping[str, range | tuple[str, ...] | None]

BOOLEANS = ("on", "off", "true", "false", "yes", "no", "t", "f", "y", "n", "1", "0")
FILLFACTOR = {"fillfactor": range(10, 101)}


@dataclass(frozen=True)
class IndexMethod:
    options: Allowed
    ordered: bool = False  # keys may be unique, descending or NULLS FIRST
    several_keys: bool = False
    include: bool = False
    by_value: bool = False  # its keys are whole values, not what an operator class finds in them
    has_default_classes: bool = True

    def check_together(self, options: Mapping[str, str]) -> None:
        """Raise if some options, each of which is allowed, do not suit one another."""


@dataclass(frozen=True, kw_only=True)
class VectorMethod(IndexMethod):
    """A method that finds nearest neighbours, in a graph or in lists."""

    is_graph: bool
    effort_setting: str  # which ported programs set
    default_effort: int  # as pgvector has it


class _Hnsw(VectorMethod):
    def check_together(self, options: Mapping[str, str]) -> None:
        if int(options.get("ef_construction", 64)) < 2 * int(options.get("m", 16)):
            message = "ef_construction must be greater than or equal to 2 * m"
            raise errors.InvalidParameterValue(message)


VECTOR_METHODS: dict[str, VectorMethod] = {
    "hnsw": _Hnsw(
        {"m": range(2, 101), "ef_construction": range(4, 1001)},
        has_default_classes=False,  # pgvector makes the choice of distance explicit there
        is_graph=True,
        effort_setting="hnsw.ef_search",
        default_effort=40,
    ),
    "ivfflat": VectorMethod(
        {"lists": range(1, 32769)},
        is_graph=False,
        effort_setting="ivfflat.probes",
        default_effort=1,
    ),
}
INDEX_METHODS: dict[str, IndexMethod] = {
    "btree": IndexMethod(
        {**FILLFACTOR, "deduplicate_items": BOOLEANS},
        ordered=True,
        several_keys=True,
        include=True,
        by_value=True,
    ),
    "hash": IndexMethod(FILLFACTOR, by_value=True),
    "gin": IndexMethod(
        {"fastupdate": BOOLEANS, "gin_pending_list_limit": range(64, 2**31)}, several_keys=True
    ),
    "gist": IndexMethod(
        {**FILLFACTOR, "buffering": ("on", "off", "auto")}, several_keys=True, include=True
    ),
    **VECTOR_METHODS,
}
