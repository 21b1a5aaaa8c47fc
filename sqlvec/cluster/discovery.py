"""Find a database's files on Ray's nodes, and have Ray keep an actor beside each."""

from __future__ import annotations

import fnmatch
import os
import socket
from functools import cache
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sqlvec import errors
from sqlvec.cluster.members import COORDINATOR_FILE, missing_file_error, shard_file
from sqlvec.cluster.protocol import Actor, translating

_NAMESPACE = "sqlvec"
_CALLS_AT_ONCE = 64  # of one actor; further ones wait
_SURVEY_SECONDS = 60


class Survey(NamedTuple):
    folder: str
    nodes: list[str]  # their addresses
    files: dict[str, dict[str, object]]  # by name, then by node: what tells one file from another

    def holder(self, name: str, turn: int = 0) -> str:
        """Return the address of a node with this file. Those on one machine take turns."""
        path, holders = os.path.join(self.folder, name), self.files.get(name)
        if not holders:
            raise missing_file_error(path, "any node of the Ray cluster")
        if len(set(holders.values())) > 1:
            raise errors.DuplicateFile(
                f'several nodes have a file "{path}": {", ".join(holders)}',
                hint="Move away those that are not part of this database.",
            )
        return sorted(holders)[turn % len(holders)]

    @property
    def is_new(self) -> bool:
        return COORDINATOR_FILE not in self.files and not fnmatch.filter(
            self.files, shard_file("*")
        )


def _look(folder: str) -> dict[str, object] | str:
    """Return the files in `folder` on this node, or why they cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: (socket.gethostname(), entry.inode()) for entry in entries}
    except FileNotFoundError:
        return {}
    except OSError as error:
        return f"{error.strerror} (on {socket.gethostname()})"


def survey(folder: str) -> Survey:
    with translating("the Ray cluster"):
        ids = {n["NodeManagerAddress"]: n["NodeID"] for n in ray.nodes() if n["Alive"]}
        places = (NodeAffinitySchedulingStrategy(id, soft=False) for id in ids.values())
        looks = [
            _remote(_look).options(num_cpus=0, scheduling_strategy=place).remote(folder)
            for place in places
        ]
        listings = ray.get(looks, timeout=_SURVEY_SECONDS)
    files: dict[str, dict[str, object]] = {}
    for node, listing in zip(ids, listings, strict=True):
        if isinstance(listing, str):
            raise errors.IoError(
                f'cannot use "{folder}" as a folder of shards: {listing}',
                hint="sqlvec.cluster.from_file copies a single-file database into shards.",
            )
        for name, identity in listing.items():
            files.setdefault(name, {})[node] = identity
    return Survey(folder, sorted(ids), files)


@cache
def _remote(code: Any) -> Any:
    return ray.remote(code)


def actor_for(kind: type, path: str, node: str) -> Actor:
    """Return the actor that serves this file, started if need be. It outlives whoever started it.

    It is bound to the node's address, which unlike its id is the same when the node comes back.
    """
    options = _remote(kind).options(
        name=path,
        namespace=_NAMESPACE,
        get_if_exists=True,
        lifetime="detached",
        max_restarts=-1,
        max_concurrency=_CALLS_AT_ONCE,
        num_cpus=0,
        resources={f"node:{node}": 0.0001},
        scheduling_strategy="SPREAD",
        enable_task_events=False,
    )
    with translating("the Ray cluster"):
        return options.remote(path)
