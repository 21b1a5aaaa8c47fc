"""COPY, in the text and CSV formats, streamed in batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal

from sqlvec import errors
from sqlvec.executor.copy.dump import prepare_dump
from sqlvec.executor.copy.load import prepare_load
from sqlvec.executor.copy.options import read_options
from sqlvec.executor.run import Run
from sqlvec.executor.writes import finish_statement
from sqlvec.sql import syntax


def execute_copy(statement: syntax.Copy, run: Run, stream: IO[bytes] | None = None) -> int:
    """Copy, and count the rows. `stream` stands for STDIN or STDOUT, and is left open."""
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
