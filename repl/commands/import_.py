"""Load a CSV, TSV, JSON, JSON Lines, Parquet or .npy file into a table: all of it, or none."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace

import sqlvec
from sqlvec import errors
from sqlvec.repl.render import counted, printable, warn


def _column_type(text: str) -> tuple[str, str]:
    column, _, type = text.rpartition("=")
    if not column or not type:
        raise ArgumentTypeError("write it as COLUMN=TYPE")
    return column, type


def _line_numbers(text: str) -> list[int]:
    if not all(number.strip().isdecimal() for number in text.split(",")):
        raise ArgumentTypeError("write it as 2 or as 2,17")
    return list(map(int, text.split(",")))


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("db", metavar="DB", help="the database's file, created if need be")
    add("table", metavar="TABLE", help="created if need be, with the types that the file shows")
    add("file", metavar="FILE", help="it may be gzipped; - is the standard input")
    add("--format", help="csv, tsv, json, jsonl, parquet or npy (default: by the file's name)")

    add = parser.add_argument_group("if the table has rows").add_argument
    add("--append", action="store_true", help="add to them")
    add("--replace", action="store_true", help="replace them")
    add(
        "--key",
        action="append",
        metavar="COLUMN",
        help="update those with the same value in COLUMN, and add the rest; may be repeated",
    )

    add = parser.add_argument_group("columns").add_argument
    add(
        "--embed",
        action="append",
        metavar="COLUMN",
        help="add a vector column that follows the text in COLUMN; may be repeated",
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME",
        help="for --embed: a name on the hub, or a folder",
    )
    add("--index", choices=("cosine", "l2", "ip"), default="cosine", help="(default: cosine)")
    add("--no-index", dest="index", action="store_const", const=None, help="index no vectors")
    add(
        "--type",
        dest="types",
        action="append",
        default=[],
        type=_column_type,
        metavar="COLUMN=TYPE",
        help="give a column this SQL type; may be repeated",
    )

    add = parser.add_argument_group("where the file leaves a doubt").add_argument
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="between fields")
    add("--header", type=int, metavar="LINE", help="the line of the columns' names; 0 if none")
    add(
        "--skip",
        action="extend",
        type=_line_numbers,
        default=[],
        metavar="LINES",
        help="leave out, as in 2,17",
    )
    add(
        "--quotes", action=BooleanOptionalAction, help="quotes enclose fields, or are ordinary text"
    )
    add("--pad", action="store_true", help="fields missing at the end of a row are NULL")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--dates", choices=("dmy", "mdy"), help="whether 01/02/2024 has its day or month first")
    add("--encoding", default="utf-8", help="(default: utf-8)")
    add("--raw", action="store_true", help="keep spaces around values, and export's apostrophes")


def run(arguments: Namespace) -> int:
    options = {name: value for name, value in vars(arguments).items() if name != "run"}
    options["types"] = dict(arguments.types)
    if len(set(arguments.model)) > 1:
        raise errors.InvalidParameterValue(
            "an import takes one --model", hint="For another, import again with --key and --embed."
        )
    options["model"] = next(iter(arguments.model), None)
    imported = sqlvec.import_file(**options, progress=True)
    for note in imported.notes:
        warn(f"NOTICE:  {note}")
    lines = [f"{sql};" for sql in imported.statements]
    if not any(line.startswith("CREATE TABLE") for line in lines):
        columns = ", ".join(f"{name} {type}" for name, type in imported.columns.items())
        lines.insert(0, f"-- {imported.table} ({columns})")
    lines += [f"-- Imported {counted(imported.rows, 'row')} into {imported.table}. Try:"]
    print(printable("\n".join([*lines, imported.query])))
    return 0
