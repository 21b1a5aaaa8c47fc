"""Writes rows as CSV, TSV, JSON and JSON Lines. Values come as PostgreSQL prints them."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from sqlvec import errors
from sqlvec.integrations.files.delimited import NULL
from sqlvec.integrations.files.layout import DELIMITERS
from sqlvec.integrations.files.source import family, is_vector
from sqlvec.integrations.files.spellings import FORMULA, marked
from sqlvec.integrations.files.values import Field, array_items

Row = Sequence[str | None]
Output = Callable[[str], object]

_NEEDS_QUOTES = re.compile(rf'[{DELIMITERS}"\r\n]|\A[ \ufeff]| \Z|\A(?:\\[N.])?\Z')
_BOOLEANS = {"t": "true", "f": "false"}
_NUMBERS = ("smallint", "integer", "bigint", "real", "double precision", "numeric", "oid")
_ISO_MOMENT = re.compile(r"\A([-\d]+) ([:.\d]+)([-+]\d\d\Z)?")
_string = json.JSONEncoder(ensure_ascii=False).encode


class Writer(ABC):
    takes_binary_vectors = False
    marked_cells = 0

    @abstractmethod
    def write(self, rows: Sequence[Row]) -> None: ...

    def finish(self) -> None:  # noqa: B027 (most formats have no ending)
        """Write what follows the last rows."""

    def close(self) -> None:  # noqa: B027
        """Release what the writer holds, whether or not it finished."""


class DelimitedWriter(Writer):
    """A writer of CSV and TSV.

    NULL is an empty field and the empty string is quoted, as in PostgreSQL's CSV. The csv module
    cannot write that difference before Python 3.12.
    """

    def __init__(
        self, out: Output, fields: Sequence[Field], delimiter: str, raw: bool, header: bool
    ) -> None:
        self._out, self._delimiter, self._raw = out, delimiter, raw
        self._spellers = list(map(self._speller, fields))
        if header:
            out(delimiter.join(self._text(field.name) for field in fields) + "\n")

    def _speller(self, field: Field) -> Callable[[Sequence[str]], Iterable[str]]:
        """Return a function that spells a column's values that are not NULL."""
        if field.category == "B":
            return partial(map, _BOOLEANS.__getitem__)
        if field.category in "NDT":  # the sign of a number or an interval starts no formula
            return iter
        return partial(map, '"{}"'.format) if is_vector(field.type) else self._texts

    def _texts(self, texts: Sequence[str]) -> Iterable[str]:
        is_plain = not (any(map(_NEEDS_QUOTES.search, texts)) or any(map(FORMULA.match, texts)))
        return texts if is_plain else map(self._text, texts)

    def _text(self, text: str) -> str:
        if not self._raw and (safe := marked(text)) is not text:
            self.marked_cells, text = self.marked_cells + 1, safe
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    def write(self, rows: Sequence[Row]) -> None:
        columns = map(_cells, self._spellers, zip(*rows, strict=True))
        cells = zip(*columns, strict=True) if self._spellers else [()] * len(rows)
        # A row of NULLs must not be taken for an empty row, which readers skip.
        join = self._delimiter.join
        self._out("".join([f"{'' if any(row) else NULL}{join(row)}\n" for row in cells]))


def _cells(
    spell: Callable[[Sequence[str]], Iterable[str]], column: Sequence[str | None]
) -> Iterable[str]:
    spelled = iter(spell(present := [text for text in column if text is not None]))
    if len(present) == len(column):
        return spelled
    return ["" if text is None else next(spelled) for text in column]


class JsonWriter(Writer):
    """A writer of one JSON object for each row, on a line of its own."""

    def __init__(self, out: Output, fields: Sequence[Field], lines: bool) -> None:
        names = [field.name for field in fields]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise errors.DuplicateColumn(
                f'two columns are named "{repeated}", and a JSON object would keep only one',
                hint="Rename one with AS.",
            )
        self._out, self._is_lines, self._is_started = out, lines, False
        self._members = [(_string(field.name) + ":", _json_speller(field.type)) for field in fields]

    def _object(self, row: Row) -> str:
        pairs = zip(self._members, row, strict=True)
        members = (key + ("null" if text is None else spell(text)) for (key, spell), text in pairs)
        return "{" + ",".join(members) + "}"

    def write(self, rows: Sequence[Row]) -> None:
        if self._is_lines:
            self._out("".join(self._object(row) + "\n" for row in rows))
        elif rows:
            self._out((",\n" if self._is_started else "[\n") + ",\n".join(map(self._object, rows)))
            self._is_started = True

    def finish(self) -> None:
        if not self._is_lines:
            self._out("\n]\n" if self._is_started else "[]\n")


def _json_speller(type: str) -> Callable[[str], str]:
    """Return a function that spells a value as `to_json` does, but a vector as a list."""
    if type.endswith("[]"):
        element = _json_speller(type[:-2])

        def spell(item: Any) -> str:
            if isinstance(item, list):
                return "[" + ",".join(map(spell, item)) + "]"
            return "null" if item is None else element(item)

        return lambda text: spell(array_items(text))
    if type == "boolean":
        return _BOOLEANS.__getitem__
    if family(type) in _NUMBERS:
        return lambda text: text if text[-1].isdigit() else _string(text)  # NaN has no number
    if type in ("json", "jsonb") or is_vector(type):
        return lambda text: text.replace("\n", " ").replace("\r", " ")
    if type.startswith("timestamp"):
        return lambda text: _string(_ISO_MOMENT.sub(_iso, text))
    return _string


def _iso(moment: re.Match[str]) -> str:
    return f"{moment[1]}T{moment[2]}" + (f"{moment[3]}:00" if moment[3] else "")


def text_writer(
    format: str, out: Output, fields: Sequence[Field], raw: bool, header: bool = True
) -> Writer:
    if format in ("json", "jsonl"):
        return JsonWriter(out, fields, lines=format == "jsonl")
    return DelimitedWriter(out, fields, "\t" if format == "tsv" else ",", raw, header)
