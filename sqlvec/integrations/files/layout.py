"""Where the table is in a delimited file, and what separates its fields."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from sqlvec.integrations.files.spellings import MISSING, SPELLINGS

DELIMITERS = ",\t;|"
_SAMPLED_RECORDS = 100
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.IGNORECASE)
_FIGURES = re.compile(r"\W*\d(?:\W|\d|(?<=\d)[eE](?=[-+\d]))*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?[\r\n]*')


class Record(NamedTuple):
    line: int
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for field in self.fields if (text := field.strip())]


class Layout(NamedTuple):
    delimiter: str
    above: list[Record]  # titles, and the like
    records: list[Record]  # the header, and the first rows


def reader(lines: Iterable[str], delimiter: str, quotes: bool, strict: bool) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=quotes
    )


def _sample(lines: Sequence[str], delimiter: str, quotes: bool) -> Iterator[Record]:
    records, line = reader(lines, delimiter, quotes, strict=False), 1
    with suppress(csv.Error):  # reading the rows will report it
        for fields in records:
            if (record := Record(line, fields)).filled:
                yield record
            line = records.line_num + 1


def kind_of(text: str) -> str | None:
    """Return what a cell holds, if that is not just text."""
    return next((each.kind for each in SPELLINGS if each.fits([text.strip()])), None)


def find_layout(lines: Sequence[str], delimiters: str, header: int | None, quotes: bool) -> Layout:
    """Find the delimiter and the header from a file's first lines.

    Of `delimiters` that do equally well, the first is taken.
    """
    if stated := _EXCEL_DELIMITER.fullmatch(lines[0]):
        lines, delimiters = ["\n", *lines[1:]], stated[1]
    layouts = []
    for delimiter in delimiters:
        records = list(islice(_sample(lines, delimiter, quotes), _SAMPLED_RECORDS + (header or 0)))
        start = _header(records) if header is None else sum(r.line < header for r in records)
        layouts.append(Layout(delimiter, records[:start], records[start:]))
    best = max(layouts, key=_regularity)
    return best if _regularity(best)[0] else layouts[0]


def _regularity(layout: Layout) -> tuple[bool, bool, int, float]:
    if not layout.records or (width := len(layout.records[0].fields)) < 2:
        return False, False, 0, 0
    agreement = sum(len(r.fields) == width for r in layout.records) / len(layout.records)
    # Under the wrong delimiter, a quoted field is split and leaves its quotes behind.
    cut = any(field.count('"') % 2 for record in layout.records for field in record.fields)
    return True, agreement > 0.5 and not cut, -len(layout.above), agreement


def _header(records: list[Record]) -> int:
    """Return the position of the header.

    It is the first record, unless all that come before a later one that has names are titles.
    """
    if not records:
        return 0
    ((width, count),) = Counter(len(record.fields) for record in reversed(records)).most_common(1)
    used = len({i for r in records for i, field in enumerate(r.fields[:width]) if field.strip()})
    for start, record in enumerate(records[:-1]):
        if not _is_title(records, start, used):
            below = records[start:]
            is_regular = len(record.fields) == width and count >= 0.8 * len(below)
            return start if is_regular and not looks_like_data(record) else 0
    return 0


def _is_title(records: list[Record], at: int, width: int) -> bool:
    record = records[at]
    filled = record.filled
    if re.match(r"#.*:", filled[0]) and len(filled) == 1:
        return True
    if filled[0].startswith("#") and len(record.fields) != width:
        return True
    if width < 2 or not record.fields[0].strip():  # pandas leaves its index without a name
        return False
    if len(filled) == 1 or (len(filled) == 2 and width >= 4):
        return True
    is_set_apart = any(_has_gap(*pair) for pair in pairwise(records[at : at + 10]))
    is_detail = len(filled) < width or filled[0].endswith(":") or kind_of(filled[-1]) is not None
    return is_set_apart and is_detail and len(filled) <= 2


def looks_like_data(record: Record) -> bool:
    """Return whether a record holds values rather than names.

    Years and dates may name columns, but not the first. pandas numbers them from 0.
    """
    filled = record.filled
    if filled == list(map(str, range(len(filled)))):
        return False
    kinds = list(map(kind_of, filled))
    is_figures = _FIGURES.fullmatch(filled[0]) is not None
    is_first_data = (kinds[0] is not None or is_figures) and bool(record.fields[0].strip())
    return is_first_data or any(kind in ("list", "jsonb", "uuid", "boolean") for kind in kinds)


def is_like_the_rows_below(records: Sequence[Record]) -> bool:
    """Return whether the first record has a number or a date above others, as in "Alice,30"."""
    rows = [record.fields for record in records[:6]]
    if len(rows[0]) == 1:  # perhaps spaces separate the fields
        rows = [row[0].split() for row in rows]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return False
    columns = ([cell.strip() for cell in column] for column in zip(*rows, strict=True))
    alike = [
        (first, rest)
        for first, *rest in columns
        if (kind := kind_of(first)) and any(rest) and {*map(kind_of, filter(None, rest))} == {kind}
    ]
    counted = [int(text) for text in rows[0] if text.isdecimal() and len(text) < 5]
    if counted == [0] or (len(counted) > 1 and all(b == a + 1 for a, b in pairwise(counted))):
        return False  # they number the columns
    return any(not _YEAR.fullmatch(first) or all(map(_YEAR.match, rest)) for first, rest in alike)


def may_be_joined_rows(text: str, delimiter: str, width: int) -> bool:
    """Return whether each line of a record would be a row, if its quotes were ordinary text."""
    first, *others = (line.split(delimiter) for line in re.split(r"[\r\n]+", text.strip("\r\n")))
    if not others or width < 2 or '""' in text or {*map(len, (first, *others))} != {width}:
        return False
    typed = {i: kind for i, field in enumerate(first) if (kind := kind_of(field))}
    if not typed:  # a sentence has a space after each comma
        return f"{delimiter} " not in text
    return all(any(kind_of(row[i]) == kind for i, kind in typed.items()) for row in others)


def looks_like_second_header(records: Sequence[Record], is_below_prose: bool) -> bool:
    """Return whether only the row under the header has words where the others have values."""
    if len(records) < 4 or len({len(record.fields) for record in records[1:6]}) > 1:
        return False
    typed = [
        first.strip()
        for first, *rest in zip(*(record.fields for record in records[1:6]), strict=True)
        if all(map(kind_of, rest))
    ]
    words = [text for text in typed if text not in MISSING]
    is_sparse = len(records[1].filled) != len(records[0].filled)
    is_wordy = not any(kind_of(word) or word.lstrip("+-")[:1].isdigit() for word in words)
    return is_wordy and len(words) >= 2 - (is_sparse or is_below_prose)


def may_be_first_row(title: Record, records: Sequence[Record], is_prose: bool) -> bool:
    """Return whether the title may be the header, above rows that have too many fields."""
    header, rows = records[0], records[1:6]
    if _has_gap(title, header) or not (is_prose or all(map(str.isidentifier, title.filled))):
        return False
    for name, *cells in zip(*(record.fields for record in (header, *rows)), strict=False):
        if not kind_of(name) and any(cells) and all(map(kind_of, filter(None, cells))):
            return False
    return not _are_names(header) or all(map(_are_names, rows))


def _are_names(record: Record) -> bool:
    return all(text.isidentifier() and text.islower() for text in record.filled)


def may_be_title_of_one_column(records: Sequence[Record], lines: Sequence[str]) -> bool:
    """Return whether the first record may be a title above a single column.

    Only the empty line under it would tell such a title from a header.
    """
    gaps = [_has_gap(*pair) for pair in pairwise(records[:3])]
    return (
        len(records[0].fields) == 1 and gaps == [True, False] and not lines[records[0].line].strip()
    )


def _has_gap(earlier: Record, later: Record) -> bool:
    return later.line > earlier.line + 1 + sum(field.count("\n") for field in earlier.fields)


def looks_like_total(record: Record) -> bool:
    label, *rest = record.filled
    return bool(_TOTAL.fullmatch(label) and rest) and all(kind_of(t) == "number" for t in rest)
