"""Turns a file's headings into the names of a table's columns."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import xxhash

from sqlvec import errors

_MOST_COLUMNS, _LONGEST_NAME = 1600, 63
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")  # PostgreSQL keeps these


def folded(heading: str) -> str:
    """Return the name by which an import knows a file's column. It may be too long for a table."""
    name = unicodedata.normalize("NFC", " ".join(heading.replace("\0", "").split()).lower())
    return name + "_" if name in _SYSTEM_COLUMNS else name.encode(errors="replace").decode()


def column_names(headings: Sequence[str], where: str) -> list[str]:
    if len(headings) > _MOST_COLUMNS:
        raise errors.TooManyColumns(f"{where}: a table has at most {_MOST_COLUMNS} columns")
    names: dict[str, str] = {}
    for number, heading in enumerate(headings, 1):
        if (name := folded(heading) or f"column_{number}") in names:
            raise errors.DuplicateColumn(
                f'{where}: columns "{names[name]}" and "{heading}" would both be named "{name}"',
                hint="Rename one of them in the file.",
            )
        names[name] = heading
    return list(names)


def truncated(name: str) -> str:
    """Cut a name to the length that PostgreSQL keeps."""
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def abridged(name: str) -> str:
    """Shorten a long name to its two ends and a digest, which no order of columns changes."""
    if len(data := name.encode()) <= _LONGEST_NAME:
        return name
    start, end = (part.decode(errors="ignore") for part in (data[:26], data[-26:]))
    return f"{start}...{end} {xxhash.xxh3_64_hexdigest(data)[:7]}"


def shortened(names: Sequence[str]) -> dict[str, str]:
    """Give each name one that fits a table: truncated, or abridged if two would then be alike."""
    counts = Counter(map(truncated, names))
    return {name: (truncated if counts[truncated(name)] == 1 else abridged)(name) for name in names}
