"""Which shard has a row. This is part of the file format.

It is the XXH3-64 of the row's primary key, as a B-tree stores that, modulo the number of shards.
The rows of a table without one are dealt out evenly.
"""

import random
from collections.abc import Mapping, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from sqlvec import errors
from sqlvec.schema import TableDef
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.keys import column_keys


def key_columns(table: TableDef) -> list[int]:
    return [key.column for key in table.primary_key.keys] if table.primary_key else []


def shards_of_keys(keys: Sequence[bytes], shards: int) -> Array:
    hashes = np.fromiter(map(xxh3_64_intdigest, keys), np.uint64, len(keys))
    return (hashes % np.uint64(shards)).astype(np.int64)


def shards_of_rows(table: TableDef, columns: Mapping[int, Column], size: int, shards: int) -> Array:
    parts = [column_keys(table.column(id).type, columns[id]) for id in key_columns(table)]
    if not parts:
        return (np.arange(size) + random.SystemRandom().randrange(shards)) % shards
    keys = parts[0] if len(parts) == 1 else list(map(b"".join, zip(*parts, strict=True)))
    return shards_of_keys(keys, shards)


def by_shard(owners: Array) -> dict[int, Array]:
    """Return, for each shard among `owners`, the ascending positions where it stands."""
    return {shard: np.flatnonzero(owners == shard) for shard in np.unique(owners).tolist()}


def check_unique_keys(table: TableDef) -> None:
    """Refuse a unique key that lacks a column of the primary key.

    A shard sees only its own rows, so rows that could clash must be on one.
    """
    needed = set(key_columns(table))
    for index in table.indexes:
        if index.unique and not (needed and needed <= {key.column for key in index.keys}):
            raise errors.FeatureNotSupported(
                f'unique key "{index.name}" of sharded table "{table.name}" '
                "must include all the columns of its primary key",
                detail="Rows go to shards by their primary key, and each shard checks its own.",
                table=table.name,
                constraint=index.name,
            )
