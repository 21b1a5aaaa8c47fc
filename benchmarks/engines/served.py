"""sqlvec as a server in a process of its own, reached just as pgvector is."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from benchmarks import postgres
from benchmarks.engines.own import SqlvecHnsw


@contextmanager
def served(path, cores=None):
    """Yield a connection to a new server, which keeps to `cores` if they are given."""
    command = [sys.executable, "-m", "sqlvec", "serve", str(path), "--port", "0"]
    environment = {**os.environ, "SQLVEC_PASSWORD": (password := secrets.token_hex())}
    if cores:
        command = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            with postgres.connect(server.stdout.readline().split()[-1], password=password) as db:
                yield db
        finally:
            server.terminate()


class SqlvecServed(SqlvecHnsw):
    """It serves a copy of the table that `SqlvecHnsw` built."""

    name, is_server = "sqlvec-serve", True

    def copy_from(self, plain):
        super().copy_from(plain)
        self.db.close()
        self._stack = ExitStack()
        self.db = self._stack.enter_context(served(self.path))

    def cursor(self):
        return self.db.cursor(binary=True)

    def close(self):
        if self.db:
            self._stack.close()
