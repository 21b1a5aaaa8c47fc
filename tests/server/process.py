"""`sqlvec serve`, as a user starts it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg

PASSWORD = "correct horse battery"


class ServerProcess:
    def __init__(self, path, *options, password=PASSWORD):
        environment = {k: v for k, v in os.environ.items() if k != "SQLVEC_PASSWORD"}
        environment |= {"SQLVEC_PASSWORD": password} if password else {}
        command = [sys.executable, "-m", "sqlvec", "serve", str(path), "--port", "0", *options]
        self._log = Path(f"{path}.log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        wait_for(lambda: "password is in" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = self.log.splitlines()[0].split()[-1]
        self.port = urlsplit(self.url).port
        self.usage = psutil.Process(self.process.pid)

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()


def connect(server, **options):
    return psycopg.connect(server.url, **{"password": PASSWORD, "autocommit": True, **options})


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
