"""A Ray cluster of two nodes on this machine's loopback addresses, started by `ray start`."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

HEAD, WORKER = "127.0.0.2", "127.0.0.3"
# On a busy machine Ray would give up on a node that starts slowly, or kill actors to free memory.
FORBEARING = {
    "RAY_raylet_start_wait_time_s": "180",
    "RAY_agent_register_timeout_ms": "180000",
    "RAY_memory_monitor_refresh_ms": "0",
}


class Node:
    def __init__(self, ip, *options):
        self.ip, self.options = ip, options
        self.start()

    def start(self):
        command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        command += [f"--node-ip-address={self.ip}", "--object-store-memory=300000000"]
        command += ["--disable-usage-stats", "--min-worker-port=0", "--max-worker-port=0"]
        self.process = psutil.Popen(
            [*command, *self.options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | FORBEARING | {"PYTHONUNBUFFERED": "1"},
        )
        output = []
        for line in self.process.stdout:
            output.append(line)
            if "--block" in line:
                return
        raise RuntimeError("".join(output))

    def kill(self):
        """`ray stop` would stop every Ray on the machine."""
        if self.process.poll() is None:
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
            self.process.stdout.close()


class Cluster:
    def __init__(self, address, head, worker):
        self.address, self.head, self.worker = address, head, worker


@contextmanager
def two_nodes():
    """This process, and those that it starts, hold its token."""
    if any(name != "lo" and link.isup for name, link in psutil.net_if_stats().items()):
        raise RuntimeError("`ray start` asks cloud metadata services: run this under .ci/offline")
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    with socket.create_server((HEAD, 0)) as probe:
        port = probe.getsockname()[1]
    nodes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            options = (
                "--head",
                f"--port={port}",
                "--include-dashboard=false",
                f"--temp-dir={folder}",
            )
            nodes.append(Node(HEAD, *options))
            nodes.append(Node(WORKER, f"--address={HEAD}:{port}"))
            yield Cluster(f"{HEAD}:{port}", *nodes)
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()
            for node in nodes:
                node.kill()


def actor_of(path, patience=60):
    """The process that serves a database's file."""
    claim, deadline = f"{os.path.realpath(path)}-actor-writer", time.monotonic() + patience
    while time.monotonic() < deadline:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if any(file.path == claim for file in process.open_files()):
                    return process
        time.sleep(0.05)
    raise TimeoutError(f"no actor serves {path}")
