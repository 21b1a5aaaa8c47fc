"""An application on four uvicorn workers shares one file. SQLVEC_WEB_NOTES=5000 is a long run."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import sqlalchemy as sa

import sqlvec
from tests.web_application import Base

NOTES, WORKERS, CLIENTS = int(os.environ.get("SQLVEC_WEB_NOTES", "96")), 4, 24


@pytest.mark.slow
def test_four_workers_share_one_file(path):
    engine = sa.create_engine(f"sqlvec:///{path}", poolclass=sa.NullPool)
    with engine.begin() as connection:
        Base.metadata.create_all(connection)
        connection.exec_driver_sql("INSERT INTO tally VALUES (1, 0)")
        connection.exec_driver_sql("CREATE INDEX ON notes USING hnsw (embedding vector_l2_ops)")
    writes = Counter()

    def visit(seed):
        """Each request is a new connection, which any worker may accept."""
        for route, expected in ("add", None), ("nearest", seed), ("drift", 0):
            with closing(HTTPConnection(*listener.getsockname(), timeout=300)) as client:
                client.request("GET", f"/{route}?seed={seed}")
                worker, answer = json.load(client.getresponse())
            assert answer == expected
            if route == "add":
                writer = worker
        return writer

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(CLIENTS) as clients:
        command = f"-m uvicorn --factory tests.web_application:create --fd {listener.fileno()}"
        command += f" --workers {WORKERS} --timeout-worker-healthcheck 300 --lifespan off"
        server = subprocess.Popen(
            [sys.executable, *command.split(), "--log-level", "warning"],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "DATABASE_URL": str(engine.url)},
            pass_fds=[listener.fileno()],
        )
        try:
            deadline = time.monotonic() + 300
            writes.update(clients.map(visit, range(NOTES)))
            while len(writes) < WORKERS and time.monotonic() < deadline:
                writes.update(clients.map(visit, range(writes.total(), writes.total() + CLIENTS)))
        finally:
            server.terminate()
            server.wait(120)
    print(f"Notes written by each worker: {sorted(writes.values())}")
    assert len(writes) == WORKERS
    with sqlvec.connect(path) as db:
        counts = db.execute("SELECT notes, (SELECT count(*) FROM notes) FROM tally").fetchone()
    assert counts == (writes.total(), writes.total())
    assert sqlvec.check(path) == []
