"""Verify a database's tree, checksums, indexes and constraints. The status is 1 if any is damaged.

It changes nothing, and may run beside writers.
"""

from argparse import ArgumentParser, Namespace

import sqlvec
from sqlvec.repl.render import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", metavar="DB", help="the database's file")
    parser.add_argument(
        "--immutable",
        action="store_true",
        help="take no lock, as a read-only folder requires; nothing may write to DB meanwhile",
    )


def run(arguments: Namespace) -> int:
    problems = sqlvec.check(arguments.database, immutable=arguments.immutable)
    for problem in problems:
        print(printable(problem.message))
        if problem.hint:
            print(printable(f"HINT:  {problem.hint}"))
    if not problems:
        print("ok")
    return 1 if problems else 0
