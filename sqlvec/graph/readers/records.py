"""JSON Lines: a document on each line."""

from __future__ import annotations

import gzip
import io
import json
import os
from collections import Counter
from collections.abc import Iterator
from typing import IO, cast

import xxhash

from sqlvec.graph.documents import (
    LONGEST_TEXT,
    Failure,
    Parsed,
    Section,
    Unreadable,
    check_length,
    checked,
)


def records(path: str, encoding: str | None) -> Iterator[Parsed | Failure]:
    """Yield the document on each line.

    A record is known by its id, or else its title. Namesakes are numbered.
    """
    file, taken, seen, is_empty = os.path.realpath(path), Counter[str](), set(), True
    for number, line in enumerate(_lines(path, encoding), 1):
        if not (line := line.lstrip("\ufeff")).strip():
            continue
        if is_empty and line.lstrip()[0] == "[":
            raise Unreadable("it is a JSON array, where JSON Lines has one object on each line")
        is_empty, name = False, ""
        try:
            check_length(len(line))
            name, title, text = _fields(line)
            digest = xxhash.xxh3_128_hexdigest(ascii((name, title, text)).encode())
            if digest in seen:
                continue
            seen.add(digest)
            name = name or digest[:12]
            taken[name] += 1
            source = f"{file}#{name.replace('#', '##')}" + f" #{taken[name]}" * (taken[name] > 1)
            yield checked(Parsed(source, file, title or name, [Section("", text)]))
        except Unreadable as error:
            yield Failure(f"{path}, line {number}" + f" ({name[:80]})" * bool(name), str(error))
    if is_empty:
        raise Unreadable("it is empty")


def _lines(path: str, encoding: str | None) -> Iterator[str]:
    """Yield a file's lines, and of a line past the limit only enough to show that it is."""
    with cast(IO[bytes], (gzip.open if path.lower().endswith(".gz") else open)(path, "rb")) as raw:
        encoding = encoding or json.detect_encoding(raw.read(4))
        raw.seek(0)
        with io.TextIOWrapper(raw, encoding, "surrogateescape") as stream:
            while line := (rest := stream.readline(LONGEST_TEXT + 1)):
                yield line
                while rest and not rest.endswith("\n"):
                    rest = stream.readline(LONGEST_TEXT)


def _fields(line: str) -> tuple[str, str, str]:
    try:
        record = json.loads(line, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise Unreadable('each line must be one object, with "title" and "text"')
    record = {key.strip().lower(): value for key, value in record.items()} | record
    id, title, text = record.get("id", record.get("_id")), record.get("title"), record.get("text")
    if not isinstance(text, str):
        raise Unreadable('it has no "text" that is a string')
    if not isinstance(title, str | None):
        raise Unreadable('its "title" is not a string')
    title, text = (title or "").replace("\0", "").strip(), text.replace("\0", "")
    return id if id and isinstance(id, str) else title, title, text
