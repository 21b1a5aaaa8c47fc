"""Files to documents: text, Markdown, HTML, PDF and JSON Lines."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from sqlvec import errors
from sqlvec.graph.documents import Failure, Parsed, Unreadable, checked
from sqlvec.graph.readers.formats import READERS
from sqlvec.graph.readers.records import records

_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")


def files_in(path: str) -> Iterator[str | Failure]:
    """Yield a file, or those of known kinds in a folder, without the hidden ones."""
    if not os.path.isdir(path):
        yield path
        return
    problems: list[OSError] = []
    count = 0
    for folder, folders, files in os.walk(path, onerror=problems.append):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in sorted(files):
            if name[0] != "." and name.lower().endswith((*READERS, *_JSON_LINES)):
                count += 1
                yield os.path.join(folder, name)
    yield from (Failure(error.filename, str(error.strerror)) for error in problems)
    if not count and not problems:
        yield Failure(path, "it has no text, Markdown, HTML, PDF or JSON Lines file")


def is_collection(path: str) -> bool:
    return path.lower().endswith((*_JSON_LINES, ".json"))


def read(path: str, encoding: str | None = None) -> Iterator[Parsed | Failure]:
    """Yield a file's documents. One of an unknown kind is read as text."""
    try:
        if not os.path.isfile(path):
            os.stat(path)
            raise Unreadable("it is not a regular file")
        if is_collection(path):
            yield from records(path, encoding)
        else:
            yield _whole(path, encoding)
    except (OSError, EOFError, zlib.error, ValueError, Unreadable, errors.Error) as error:
        yield Failure(path, getattr(error, "strerror", None) or str(error))


def _whole(path: str, encoding: str | None) -> Parsed:
    file, name = os.path.realpath(path), Path(path)
    reader, limit = READERS.get(name.suffix.lower(), READERS[".txt"])
    if (size := os.path.getsize(file)) > limit:
        raise Unreadable(f"it is too large: {size:,} bytes, where the limit is {limit:,}")
    if not (data := name.read_bytes()).strip():
        raise Unreadable("it is empty")
    try:
        title, sections = reader(data, encoding)
    except (Unreadable, errors.Error):
        raise
    except Exception as error:  # the parsers raise all sorts on damaged files
        raise Unreadable(f"it cannot be read: {error or type(error).__name__}") from error
    return checked(Parsed(file, file, title.strip() or name.stem.replace("_", " "), sections))
