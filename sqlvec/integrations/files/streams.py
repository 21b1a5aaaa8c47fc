"""The files themselves: their formats, and opening them to read twice or to write whole."""

import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, cast

from sqlvec import errors
from sqlvec.storage.files import sync

FileName = str | os.PathLike[str]

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "npy")
_OTHER_SUFFIXES = {"tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "parq": "parquet"}
_STANDARD_STREAM = "-"


def format_of(file: FileName, stated: str | None) -> str:
    if not isinstance(file, str | os.PathLike) or "\0" in os.fsdecode(file):
        raise errors.InvalidParameterValue(f"{file!r} is not the name of a file")
    suffix = Path(os.fspath(file).lower().removesuffix(".gz")).suffix[1:]
    name = (stated or suffix).lower()
    if (name := _OTHER_SUFFIXES.get(name, name)) in FORMATS:
        return name
    problem = f'"{stated}" is no format' if stated else f'cannot tell the format of "{file}"'
    hint = f"The formats are {', '.join(FORMATS)}. Name one with --format."
    raise errors.InvalidParameterValue(problem, hint=hint)


def _is_compressed(file: FileName) -> bool:
    return os.fspath(file).lower().endswith(".gz")


class Input:
    """A file that can be read from its start more than once."""

    def __init__(self, file: FileName, raw: IO[bytes]) -> None:
        self.name = "<stdin>" if file == _STANDARD_STREAM else os.fspath(file)
        self.size = raw.seek(0, os.SEEK_END)
        self._raw, self._compressed = raw, _is_compressed(file)

    @property
    def position(self) -> int:
        return self._raw.tell()

    def binary(self) -> IO[bytes]:
        self._raw.seek(0)
        if self._compressed:
            return cast(IO[bytes], gzip.GzipFile(fileobj=self._raw, mode="rb"))
        return self._raw

    @contextmanager
    def text(self, encoding: str, newline: str | None) -> Iterator[IO[str]]:
        """Open the file as text.

        Bytes that do not decode come as surrogates, for `check_text` to find on their line.
        """
        try:
            text = io.TextIOWrapper(self.binary(), encoding, "surrogateescape", newline)
        except LookupError:
            raise errors.InvalidParameterValue(f'there is no encoding "{encoding}"') from None
        try:
            yield text
        except UnicodeError as error:
            raise errors.CharacterNotInRepertoire(f"{self.name}: {error}") from None
        finally:
            if not text.closed:
                text.detach()

    def check_text(self, text: str, line: int) -> None:
        """Raise if `text`, which starts on `line`, has bytes that did not decode."""
        try:
            text.isascii() or text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise errors.CharacterNotInRepertoire(
                f"{self.name}, line {line}: byte 0x{ord(text[error.start]) & 255:02x} is not text "
                "in the encoding that the file is read in",
                hint="Name the file's encoding, as in --encoding cp1252 or --encoding utf-16.",
            ) from None


@contextmanager
def _reporting(file: FileName, verb: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        kind = errors.UndefinedFile if isinstance(error, FileNotFoundError) else errors.IoError
        reason = getattr(error, "strerror", None) or error
        raise kind(f'could not {verb} "{file}": {reason}') from error


@contextmanager
def reading(file: FileName) -> Iterator[Input]:
    with _reporting(file, "read"), ExitStack() as stack:
        raw: IO[bytes] = sys.stdin.buffer if file == _STANDARD_STREAM else open(file, "rb")  # noqa: SIM115
        if file != _STANDARD_STREAM:
            stack.enter_context(raw)
        if not raw.seekable():
            shutil.copyfileobj(raw, copy := stack.enter_context(TemporaryFile()))
            raw = copy
        yield Input(file, raw)


@contextmanager
def writing(file: FileName, overwrite: bool, database: FileName | None) -> Iterator[IO[bytes]]:
    """Open a file to write. The file appears, or is replaced, only when the block ends well."""
    if file == _STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    with _reporting(file, "write"), ExitStack() as stack:
        is_descriptor = os.path.abspath(file).startswith(("/dev/std", "/dev/fd/"))
        if is_descriptor or (os.path.exists(file) and not os.path.isfile(file)):  # or a pipe
            yield stack.enter_context(open(file, "ab"))
            return
        target = Path(file).resolve()
        if database and str(target).removesuffix("-lock") == os.path.realpath(database):
            raise errors.InvalidParameterValue(f'"{file}" is the database itself')
        _refuse_existing(file, overwrite)
        folder = stack.enter_context(TemporaryDirectory(prefix=".sqlvec-", dir=target.parent))
        with open(partial := Path(folder, target.name), "wb") as out:
            if _is_compressed(file):
                with gzip.GzipFile(fileobj=out, mode="wb", compresslevel=6) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield out
            out.flush()
            sync(out.fileno())
        _refuse_existing(file, overwrite)
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)


def _refuse_existing(file: FileName, overwrite: bool) -> None:
    if not overwrite and os.path.exists(file):
        raise errors.DuplicateFile(
            f'"{file}" already exists', hint="Give another name, or --overwrite."
        )
