"""Make this process part of a Ray cluster. It can belong to only one."""

import logging
import os
import socket
import threading
from contextlib import ExitStack
from typing import Any

from sqlvec import errors
from sqlvec.extras import require

_CONNECT_SECONDS = 10

_lock = threading.Lock()
_own_node: str | None = None  # its id, if a local Ray was started here


def init_ray(address: str | None) -> None:
    """Connect to Ray at `address`, or with none start a local Ray.

    If the program has joined a cluster, that is it.
    """
    global _own_node
    with _lock:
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
                _check_reachable(address)
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            else:
                _start_local(ray)
                _own_node = ray.get_runtime_context().get_node_id()
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise errors.ConnectionFailure(f"could not {what}: {error}") from None


def _start_local(ray: Any) -> None:
    """Start a Ray that listens only on loopback, and contacts nothing off the machine.

    Ray has no options for that, so its own settings are changed until it has started.
    """
    constants, node = ray._private.ray_constants, ray._private.node.Node
    with ExitStack() as undo:
        # Without this, Ray takes the address that routes to the internet. Its processes read the
        # variable, and this one did so when it imported Ray.
        variable = constants.ENABLE_RAY_CLUSTERS_ENV_VAR
        if variable in os.environ:
            undo.callback(os.environ.update, {variable: os.environ[variable]})
        undo.callback(os.environ.pop, variable)
        os.environ[variable] = "0"
        undo.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
        constants.ENABLE_RAY_CLUSTER = False
        # With no dashboard, that process only gathers usage statistics. It asks the clouds'
        # metadata services where it runs, even if the statistics are turned off.
        undo.callback(setattr, node, "start_api_server", node.start_api_server)
        node.start_api_server = lambda *_, **__: None
        ray.init(
            "local",
            include_dashboard=False,
            resources={"TPU": 0},  # of which it would ask the metadata service too
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


def _check_reachable(address: str) -> None:
    """Raise unless something listens at `address`.

    Where nothing listens, Ray would go on trying for many minutes.
    """
    host, _, port = str(address).rpartition(":")
    if port.isdecimal() and "//" not in host:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
