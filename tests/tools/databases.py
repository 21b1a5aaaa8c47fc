"""Empty databases of both kinds, each known by a URL, and PostgreSQL's programs to run on them."""

import difflib
import re
import secrets
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import sqlvec
from tests.oracle import empty_database

HERE = Path(__file__).parent
APPLICATION = (HERE / "application.sql").read_text(encoding="utf-8")


@contextmanager
def on_postgres(server):
    with empty_database(server) as name:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()


@contextmanager
def on_sqlvec():
    password = secrets.token_hex(8)
    with (
        tempfile.TemporaryDirectory() as folder,
        sqlvec.serve(f"{folder}/app.db", port=0, password=password) as server,
    ):
        yield f"postgresql://postgres:{password}@127.0.0.1:{urlsplit(server.url).port}/app"


def run(*command, input=None, **options):
    done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stderr}"
    return done.stdout


def restore(url, script):
    run(
        "psql", "-Xq", "--single-transaction", "-v", "ON_ERROR_STOP=1", "-f", "-", url, input=script
    )


def dump(url, *options):
    text = run("pg_dump", "--no-owner", "--no-privileges", *options, url)
    return re.sub(r"(?m)^(\\(un)?restrict |-- Dumped ).*\n", "", text)


def assert_same(expected, actual, what):
    lines = difflib.unified_diff(
        expected.splitlines(), actual.splitlines(), "PostgreSQL", "sqlvec", lineterm="", n=1
    )
    assert expected == actual, f"{what} differs:\n" + "\n".join(lines)
