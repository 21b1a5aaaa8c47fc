"""Look for anomalies in random transactions: at each isolation level, and under constraints."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from psycopg.conninfo import make_conninfo

import sqlvec
from tests.concurrency import connect
from tests.concurrency.anomalies import LEVELS, find_anomalies
from tests.concurrency.constraints import churn
from tests.concurrency.lists import record_history
from tests.oracle import empty_database
from tests.server.process import PASSWORD, ServerProcess

CONSTRAINTS = "CONSTRAINTS"


def main():
    parser = argparse.ArgumentParser("python -m tests.concurrency", description=__doc__)
    add = parser.add_argument
    add("transactions", type=int, help="in each run")
    add("--seed", type=int, default=0)
    add("--only", type=str.upper, choices=[*LEVELS, CONSTRAINTS], action="append")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--served", action="store_true", help="through `sqlvec serve`")
    add("--postgres", metavar="URL", help="try the checker on a scratch database of this server")
    options, faults = parser.parse_args(), 0
    with ExitStack() as stack:
        target = path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "lists.db")
        if options.served:
            target = make_conninfo(stack.enter_context(ServerProcess(path)).url, password=PASSWORD)
        elif url := options.postgres:
            target = make_conninfo(url, dbname=stack.enter_context(empty_database(url)))
            with connect(target) as db:
                db.execute("CREATE EXTENSION vector")
        for name in options.only or [*LEVELS, CONSTRAINTS]:
            size, found = (options.transactions, options.seed), []
            if name == CONSTRAINTS:
                counts = churn(target, *size)
            else:
                history, final, counts = record_history(target, name, *size)
                found += map(": ".join, find_anomalies(history, final, name).items())
            found += [] if options.postgres else map(str, sqlvec.check(path))
            print(f"{name}: " + ", ".join(f"{n} {what}" for what, n in sorted(counts.items())))
            print("\n".join(found) or "no anomaly", flush=True)
            faults += len(found)
    return faults > 0


if __name__ == "__main__":
    sys.exit(main())
