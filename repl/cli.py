"""The `sqlvec` command."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import sqlvec
from sqlvec.repl import commands, render
from sqlvec.repl.arguments import Mistake, Quit
from sqlvec.repl.backslash import FORMATS, set_variable
from sqlvec.repl.display import Display
from sqlvec.repl.render import warn
from sqlvec.repl.shell import Shell, open_script

# The statuses of a process that a shell saw die of SIGINT and SIGPIPE.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def _version() -> str:
    from importlib.metadata import version  # it is slow to import

    return f"sqlvec {version('sqlvec')}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sqlvec",
        usage="%(prog)s [DB] [-c SQL] [-f FILE] [--format FORMAT] ...\n       %(prog)s COMMAND ...",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="PostgreSQL with pgvector, in one file. Without -c or -f, read statements\n"
        "from a prompt or the standard input. A script stops at its first error.",
        epilog="commands (each has its own --help):\n"
        + "\n".join(f"  {name:<10}{summary}" for name, summary in commands.SUMMARIES.items()),
    )
    parser.add_argument(
        "database",
        nargs="?",
        default=":memory:",
        metavar="DB",
        help="the database's file, created if need be (default: a throw-away database)",
    )
    parser.add_argument(
        "-c",
        "--command",
        dest="sources",
        action="append",
        metavar="SQL",
        help="run SQL; -c and -f may be repeated, and run in order",
    )
    parser.add_argument(
        "-f",
        "--file",
        dest="sources",
        action="append",
        type=Path,
        metavar="FILE",
        help="run the statements in FILE, or in the standard input if it is -",
    )
    add = parser.add_argument
    add("--format", choices=FORMATS, default="table", metavar="FORMAT", help=", ".join(FORMATS))
    add("--raw", action="store_true", help="in CSV, do not mark text that a spreadsheet would run")
    add(
        "-x",
        "--expanded",
        action="store_const",
        const="on",
        default="off",
        help="show each row as a record",
    )
    add("-t", "--tuples-only", dest="bare", action="store_true", help="show rows alone")
    add(
        "-q",
        "--quiet",
        dest="variables",
        action="append_const",
        const="QUIET=on",
        default=[],
        help="show no command tags",
    )
    add(
        "-v",
        "--set",
        dest="variables",
        action="append",
        metavar="NAME=VALUE",
        help="set a variable, as \\set does",
    )
    add("-V", "--version", action="store_true", help="show the version and exit")
    parser.set_defaults(run=_run)
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    if not argv or argv[0] not in commands.SUMMARIES:
        return _parser().parse_args(argv)
    command = commands.load(argv[0])
    parser = argparse.ArgumentParser(prog=f"sqlvec {argv[0]}", description=command.__doc__)
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    return parser.parse_args(argv[1:])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if sys.stdin is None or sys.stdout is None:
        _parser().error("the standard input or output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except sqlvec.Error as error:
        warn(render.report(error))
    except BrokenPipeError:
        return _BROKEN_PIPE
    except OSError as error:
        print(render.printable(f"sqlvec: {render.failure(error)}"), file=sys.stderr)
    except Exception as error:
        print(render.printable(f"sqlvec: internal error: {error!r}"), file=sys.stderr)
    finally:
        _drop_unwritable_output()
    return 1


def _drop_unwritable_output() -> None:
    """Discard output that cannot be flushed. Python would try again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: argparse.Namespace) -> int:
    if arguments.version:
        print(_version())
        return 0
    display = Display(arguments.format, arguments.expanded, bare=arguments.bare, raw=arguments.raw)
    shell = Shell(arguments.database, display)
    try:
        for name, _, value in (each.partition("=") for each in arguments.variables):
            set_variable(shell, name or "=", value)
    except Mistake as mistake:
        _parser().error(str(mistake))
    sources = arguments.sources or ([] if sys.stdin.isatty() else [Path("-")])
    with ExitStack() as stack:
        # Files are opened first, so that a mistyped name neither creates nor changes a database.
        steps = [_step(source, stack) for source in sources]
        stack.callback(shell.close)
        with suppress(Quit):
            if not steps:
                from sqlvec.repl.prompt import interact  # prompt-toolkit is slow to import

                interact(shell, _version())
            shell.connect()
            if not all(step(shell) for step in steps):
                return 1
        if shell.db.in_transaction:
            warn("WARNING:  the transaction was not committed, and has been rolled back")
    return 0


def _step(source: str | Path, stack: ExitStack) -> Callable[[Shell], bool]:
    if isinstance(source, str):
        return partial(Shell.run_text, text=source)
    piped = source == Path("-")
    lines = stack.enter_context(open_script(sys.stdin.fileno() if piped else source))
    return partial(Shell.run_file, lines=lines, name="<stdin>" if piped else str(source))
