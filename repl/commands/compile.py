"""Compile the search kernels into their cache, so that no statement has to wait for them.

Run it when building an image. The cache is under NUMBA_CACHE_DIR, or else the user's cache folder,
and may be read-only afterwards.
"""

from argparse import ArgumentParser, Namespace

import sqlvec
from sqlvec.repl.render import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--native",
        action="store_true",
        help="compile only for this CPU, and not for the others of its architecture",
    )


def run(arguments: Namespace) -> int:
    folder = sqlvec.compile_kernels(native=arguments.native)
    print(printable(f"The kernels are in {folder}"))
    return 0
