"""A client's hold on the coordinator. When the last one is let go, the database's actors stop."""

from __future__ import annotations

import os
import secrets
import threading
from contextlib import suppress
from typing import Any

import ray

from sqlvec import errors
from sqlvec.cluster.coordinator import Coordinator
from sqlvec.cluster.discovery import actor_for, survey
from sqlvec.cluster.members import COORDINATOR_FILE, missing_file_error
from sqlvec.cluster.protocol import Actor, Check, receive, send
from sqlvec.cluster.serialization import Packed


class Link:
    def __init__(self) -> None:
        self.shards: list[Actor] = []
        self._coordinator: Actor | None = None
        self._id, self._process = secrets.randbits(63), os.getpid()

    def attach(self, folder: str, shards: int | None, creates: bool) -> None:
        """Connect to the coordinator, which is started if need be.

        Even if it fails, `detach` must follow.
        """
        found, path = survey(folder), os.path.join(folder, COORDINATOR_FILE)
        if found.is_new and not creates:
            raise missing_file_error(path, "any node of the Ray cluster")
        node = ray.util.get_node_ip_address() if found.is_new else found.holder(COORDINATOR_FILE)
        self._coordinator = actor_for(Coordinator, path, node)
        self.shards = self.call("attach", self._id, shards, creates)

    @property
    def _is_attached(self) -> bool:
        """Whether this process has a hold on the coordinator.

        After a fork it is still the parent's, and Ray does not work in the child.
        """
        return bool(self._coordinator and self._process == os.getpid() and ray.is_initialized())

    def detach(self) -> None:
        if self._is_attached:
            with suppress(errors.ConnectionFailure):
                self.call("detach", self._id)
        self._coordinator = None

    def detach_soon(self) -> None:
        """Detach on another thread.

        This is for the garbage collector, which may run in the middle of another call to Ray.
        """
        if self._coordinator is not None:
            with suppress(RuntimeError):  # Python is exiting
                threading.Thread(target=self.detach, name="sqlvec detach", daemon=True).start()

    def send(self, method: str, *arguments: object) -> ray.ObjectRef[Packed]:
        return send(self._coordinator, method, *arguments)

    def receive(self, call: ray.ObjectRef[Packed], check: Check = lambda: None) -> Any:
        return receive({"the coordinator": call}, check)[0]

    def call(self, method: str, *arguments: object) -> Any:
        return self.receive(self.send(method, *arguments))
