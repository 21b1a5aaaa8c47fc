"""Write a consistent, compact copy of a database, beside any writers.

DEST appears only once it is whole, and is itself a database.
"""

from argparse import ArgumentParser, Namespace

import sqlvec
from sqlvec.repl.commands import check


def add_arguments(parser: ArgumentParser) -> None:
    check.add_arguments(parser)
    parser.add_argument("destination", metavar="DEST", help="the file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace DEST if it exists")


def run(arguments: Namespace) -> int:
    sqlvec.backup(
        arguments.database,
        arguments.destination,
        overwrite=arguments.overwrite,
        immutable=arguments.immutable,
    )
    return 0
