"""A database whose tables are spread over shards, each an ordinary file that a Ray actor owns."""

from __future__ import annotations

import os
from contextlib import closing
from typing import TYPE_CHECKING

from sqlvec import errors
from sqlvec.cluster.ray_init import init_ray
from sqlvec.dbapi import Connection
from sqlvec.maintenance import Path, existing_session, path_name
from sqlvec.session import Session
from sqlvec.storage import copies

if TYPE_CHECKING:
    from sqlvec.cluster.client import ClientSession

__all__ = ["connect", "from_file", "to_file"]

MOST_SHARDS = 1024


def connect(path: Path, shards: int | None = None, address: str | None = None) -> Connection:
    """Open the sharded database in the folder `path`, creating it if need be.

    `shards` is needed only then, and is by default the cluster's number of CPUs. `address` is that
    of a cluster started by `ray start`. Without one, a local Ray is started.
    """
    session = _session(path, shards, address, creates=True)
    from sqlvec.cluster.client import ClusterConnection

    return ClusterConnection(session)


def from_file(
    source: Path, path: Path, shards: int | None = None, address: str | None = None
) -> None:
    """Copy the last commit of a single-file database into new shards, wholly or not at all."""
    with existing_session(source, immutable=False) as file:
        init_ray(address)
        from sqlvec.cluster.database_dump import dump_database, restore_database

        dump = dump_database(file, is_for_shards=True)
    with closing(_session(path, shards, address, creates=True)) as session:
        session.forward(restore_database, dump)


def to_file(path: Path, destination: Path, address: str | None = None) -> None:
    """Copy one snapshot of the shards into a new file, which gets its name once it is whole."""
    with (
        copies.new_file(path_name(destination)) as partial,
        closing(_session(path, None, address, creates=False)) as session,
    ):
        from sqlvec.cluster.database_dump import dump_database, restore_database

        dump = session.forward(dump_database, is_repeatable=True)
        with closing((file := Session(partial, True, False)).workspace):
            restore_database(file, dump)


def _session(path: Path, shards: int | None, address: str | None, creates: bool) -> ClientSession:
    if (folder := path_name(path)) == ":memory:":
        raise errors.unsupported("a sharded database in memory")
    if shards is not None and (type(shards) is not int or not 1 <= shards <= MOST_SHARDS):
        raise errors.InvalidParameterValue(
            f"shards must be a whole number from 1 to {MOST_SHARDS}, not {shards!r}"
        )
    init_ray(address)
    from sqlvec.cluster.client import ClientSession

    return ClientSession(os.path.realpath(folder), shards, creates)
