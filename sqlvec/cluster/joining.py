"""Make this process part of a Ray cluster. It can belong to only one."""

import logging
import os
import socket
import sys
import threading

from sqlvec import errors
from sqlvec.extras import require

_CONNECT_SECONDS = 10

_lock = threading.Lock()
_own_node: str | None = None  # its id, if a local Ray was started here


def join(address: str | None) -> None:
    """With no address, start a local Ray. If the program has joined a cluster, that is it."""
    global _own_node
    with _lock:
        if address is None and "ray" not in sys.modules:
            # Despite its name, on any system this keeps Ray's ports on the loopback interface.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray = require("ray", "cluster", "a sharded database")
        what = f'join the Ray cluster at "{address}"' if address else "start Ray"
        if ray.is_initialized():
            if address and ray.get_runtime_context().get_node_id() == _own_node:
                raise errors.ConnectionFailure(
                    f"could not {what}: this process has started a local Ray",
                    hint="Give every connection the address, or call ray.shutdown() first.",
                )
            return
        try:
            if address:
                _knock(address)
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            else:
                ray.init(
                    "local",
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
                _own_node = ray.get_runtime_context().get_node_id()
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise errors.ConnectionFailure(f"could not {what}: {error}") from None


def _knock(address: str) -> None:
    """Where nothing listens, Ray would go on trying for many minutes."""
    host, _, port = str(address).rpartition(":")
    if port.isdecimal() and "//" not in host:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
