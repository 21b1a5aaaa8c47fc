"""The `sqlvec` command."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

import sqlvec
from sqlvec.repl import commands, render
from sqlvec.repl.shell import Quit, Shell, warn

# The statuses of a process that a shell saw die of SIGINT and SIGPIPE.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def _version() -> str:
    from importlib.metadata import version  # it is slow to import

    return f"sqlvec {version('sqlvec')}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sqlvec",
        usage="%(prog)s [DB] [-c SQL] [-f FILE]\n       %(prog)s COMMAND ...",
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
    parser.add_argument("-V", "--version", action="store_true", help="show the version and exit")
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
        subject = f"{error.filename}: " if error.filename else ""
        print(render.printable(f"sqlvec: {subject}{error.strerror or error}"), file=sys.stderr)
    except Exception as error:
        print(render.printable(f"sqlvec: internal error: {error!r}"), file=sys.stderr)
    finally:
        _drop_unwritable_output()
    return 1


def _drop_unwritable_output() -> None:
    """Python would try again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: argparse.Namespace) -> int:
    if arguments.version:
        print(_version())
        return 0
    sources = arguments.sources or ([] if sys.stdin.isatty() else [Path("-")])
    with ExitStack() as stack:
        # Files are opened first, so that a mistyped name neither creates nor changes a database.
        steps = [_step(source, stack) for source in sources] or [_interact]
        db = sqlvec.connect(arguments.database, autocommit=True)
        stack.callback(db.close)
        with suppress(Quit):
            if not all(step(Shell(db)) for step in steps):
                return 1
        if db.in_transaction:
            warn("WARNING:  the transaction was not committed, and has been rolled back")
    return 0


def _step(source: str | Path, stack: ExitStack) -> Callable[[Shell], bool]:
    if isinstance(source, str):
        return partial(Shell.run_text, text=source)
    piped = source == Path("-")
    # Bytes that are not UTF-8 get as far as the parser, whose error shows their line.
    file: IO[str] = open(  # noqa: SIM115 (the stack closes it)
        sys.stdin.fileno() if piped else source,
        encoding="utf-8-sig",
        errors="surrogateescape",
        newline="",
        closefd=not piped,
    )
    name = "<stdin>" if piped else str(source)
    return partial(Shell.run_file, lines=stack.enter_context(file), name=name)


def _interact(shell: Shell) -> bool:
    from sqlvec.repl.prompt import interact  # prompt-toolkit is slow to import

    interact(shell, _version())
    return True
