"""Serve a picture of a knowledge graph to your browser, until SIGTERM or Ctrl-C.

It only reads. Whoever has the printed URL, on this machine, can read the graph and its text.
"""

import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from sqlvec import graph


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("db", metavar="DB", help="a database that sqlvec ingest has filled")
    add("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any free one)")


def run(arguments: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with graph.view(arguments.db, arguments.port) as viewer, suppress(KeyboardInterrupt):
        print(f"Open {viewer.url}\nCtrl-C stops the viewer.", flush=True)
        while True:
            time.sleep(60)
    return 0
