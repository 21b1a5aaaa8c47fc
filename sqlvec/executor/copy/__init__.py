"""COPY, in the text, CSV and binary formats, streamed in batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, NamedTuple

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.executor.copy.dump import dumped_rows, prepare_dump
from sqlvec.executor.copy.load import loaded_table, prepare_load
from sqlvec.executor.copy.options import copied_columns, read_options
from sqlvec.executor.run import Run
from sqlvec.executor.writes import finish_statement
from sqlvec.sql import syntax


class Layout(NamedTuple):
    """What a client is told before the data."""

    is_binary: bool
    width: int


def layout_of(statement: syntax.Copy, names: Names) -> Layout:
    is_binary = read_options(statement).binary
    if statement.direction == "to":
        return Layout(is_binary, len(dumped_rows(statement, names)[1]))
    return Layout(is_binary, len(copied_columns(loaded_table(statement, names), statement.columns)))


def execute_copy(statement: syntax.Copy, run: Run, stream: IO[bytes] | None = None) -> int:
    """Copy, and count the rows. `stream` stands for STDIN or STDOUT, and is left open."""
    if statement.path is not None and run.host.is_remote:
        raise errors.InsufficientPrivilege(
            f"permission denied to COPY {statement.direction} a file of the server",
            hint="Use STDIN or STDOUT, as psql's \\copy command does.",
        )
    loads = statement.direction == "from"
    copy = (prepare_load if loads else prepare_dump)(statement, read_options(statement), run)
    with _opened(statement.path, "rb" if loads else "wb", stream) as file:
        count = copy(file)
    finish_statement(run)
    return count


@contextmanager
def _opened(
    path: str | None, mode: Literal["rb", "wb"], stream: IO[bytes] | None
) -> Iterator[IO[bytes]]:
    name, verb = ("STDIN", "read") if mode == "rb" else ("STDOUT", "write")
    try:
        if path is not None:
            name = f'file "{path}"'
            with open(path, mode) as file:
                yield file
        elif stream is not None:
            yield stream
        else:
            raise errors.FeatureNotSupported(
                f"COPY has no {name} to {verb} here", hint="Use cursor.copy(), or name a file."
            )
    except OSError as error:
        raise _ERRORS.get(type(error), errors.IoError)(
            f"could not {verb} {name}: {error.strerror or error}"
        ) from error


_ERRORS: dict[type[OSError], type[errors.Error]] = {
    FileNotFoundError: errors.UndefinedFile,
    PermissionError: errors.InsufficientPrivilege,
    IsADirectoryError: errors.WrongObjectType,
    NotADirectoryError: errors.WrongObjectType,
}
