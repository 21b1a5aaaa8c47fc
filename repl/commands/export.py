"""Write a query's rows to a CSV, TSV, JSON, JSON Lines, Parquet or .npy file."""

from argparse import ArgumentParser, Namespace

import sqlvec
from sqlvec.repl import render
from sqlvec.repl.render import warn


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("db", metavar="DB", help="the database's file")
    add("query", metavar="QUERY", help="a SELECT, or the name of a table")
    add("file", metavar="FILE", help="gzipped if it ends in .gz; - is the standard output")
    add("--format", help="csv, tsv, json, jsonl, parquet or npy (default: by the file's name)")
    add("--overwrite", "--force", action="store_true", help="replace FILE if it exists")
    add("--raw", action="store_true", help="do not mark text that a spreadsheet would run")


def run(arguments: Namespace) -> int:
    options = {name: value for name, value in vars(arguments).items() if name != "run"}
    try:
        exported = sqlvec.export_file(**options, progress=True)
    except sqlvec.Error as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__ from None
        warn(render.report(error, arguments.query))
        return 1
    if exported.marked_cells:
        warn(render.marking_notice(exported.marked_cells))
    if arguments.file != "-":
        rows = render.counted(exported.rows, "row")
        print(render.printable(f"Exported {rows} to {arguments.file}."))
    return 0
