"""The subcommands. Each is a module with `add_arguments(parser)` and `run(arguments) -> int`.

A module is imported only when its command is named, and its docstring is the command's help.
"""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from keyword import iskeyword
from typing import Protocol, cast

SUMMARIES = {
    "backup": "write a compact copy of a database, beside any writers",
    "check": "verify a database, and name what is damaged",
    "compile": "compile the search kernels ahead of their first use",
    "import": "load a CSV, TSV, JSON, Parquet or .npy file into a table",
    "export": "write a query's rows to such a file",
    "demo": "search Python's own docstrings, with no download",
    "serve": "serve a database to PostgreSQL's clients",
    "ingest": "add documents to a knowledge graph",
    "retrieve": "find passages in that graph, across hops",
    "view": "look at that graph in a browser",
}


class Subcommand(Protocol):
    def add_arguments(self, parser: ArgumentParser) -> None: ...

    def run(self, arguments: Namespace) -> int: ...


def load(name: str) -> Subcommand:
    return cast(Subcommand, import_module(f"{__name__}.{name}{'_' * iskeyword(name)}"))
