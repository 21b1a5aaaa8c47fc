"""Serve a database to PostgreSQL's clients, until SIGTERM or Ctrl-C.

The password is SQLVEC_PASSWORD, or else is generated once and kept in DB-password.
"""

import gc
import inspect
import logging
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress

import sqlvec

_LIMITS = {
    "max_connections": (int, "N", "clients at once"),
    "max_message_bytes": (int, "N", "the longest query, or set of parameters"),
    "login_timeout": (float, "SECONDS", "to log in"),
    "idle_timeout": (float, "SECONDS", "idle in a transaction that has written"),
}
_OPTIONS = ("host", "port", "tls_cert", "tls_key", "no_tls", *_LIMITS)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="DB", help="created if it does not exist")
    add("--host", metavar="H", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, metavar="N", help="0 picks a free one (default: %(default)s)")
    add(
        "--database",
        action="append",
        default=[],
        metavar="NAME",
        help='one more name for clients to call it, besides "postgres" and the stem of DB',
    )
    add("--tls-cert", metavar="FILE", help="a PEM certificate, which any host but loopback needs")
    add("--tls-key", metavar="FILE", help="its key, unless that is in the same file")
    add("--no-tls", action="store_true", help="serve other machines without encryption")
    add("--model", action="append", default=[], metavar="NAME", help="one more for embed() to use")
    add("--workers", type=int, metavar="N", help="the most processes (default: one for each core)")
    for name, (kind, unit, meaning) in _LIMITS.items():
        flag = "--" + name.replace("_", "-")
        add(flag, type=kind, metavar=unit, help=f"{meaning} (default: %(default)s)")
    defaults = inspect.signature(sqlvec.serve).parameters
    parser.set_defaults(**{name: defaults[name].default for name in _OPTIONS})


def run(arguments: Namespace) -> int:
    logging.basicConfig(format="%(asctime)s %(message)s")
    _allow_many_files()
    for name in arguments.model:
        sqlvec.load_model(name)
    stopped: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stopped.append(number))
    options = {name: getattr(arguments, name) for name in _OPTIONS}
    with sqlvec.serve(
        arguments.path, database=arguments.database, workers=arguments.workers, **options
    ) as server:
        gc.freeze()  # or each full collection would stop every client to walk the imported code
        print(f"Serving {arguments.path} at {server.url}")
        print(f"The password is in {server.password_file or 'SQLVEC_PASSWORD'}", flush=True)
        while not stopped:
            time.sleep(0.1)
    return 0


def _allow_many_files() -> None:
    """Raise the limit on open files.

    Each connection has a few open, and the usual soft limit is as low as 256.
    """
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
