"""Reads JSON and JSON Lines: an array of rows, or one row after another."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from types import NoneType
from typing import IO, Any

import msgspec
from msgspec import Raw as Number  # kept as it is written

from sqlvec import errors
from sqlvec.integrations.files.names import column_names
from sqlvec.integrations.files.shapes import is_table, rows_of
from sqlvec.integrations.files.source import BATCH_BYTES, BATCH_ROWS, Batch, Options
from sqlvec.integrations.files.spellings import LIST, Spelling, strict_json
from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.files.texts import TextSource

_CHUNK, _LONGEST_VALUE = 1 << 20, 1 << 30
_LONGEST_TOKEN = 16  # but for strings and numbers
_SPACE = re.compile(r"[ \t\n\ufeff]*")
_decode = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number).raw_decode
_encode = msgspec.json.Encoder().encode
_ARRAYS = {frozenset([str]): "text[]", frozenset([bool]): "boolean[]"}


class _Scanner:
    """Hands Python's decoder one value at a time, so that an array of any size can be read."""

    def __init__(self, file: Input, stream: IO[str]) -> None:
        self.file, self.stream = file, stream
        self.text, self.at, self.line, self.read = "", 0, 1, 0

    def _refill(self) -> bool:
        rest = self.text[self.at :]
        if more := self.stream.read(max(_CHUNK, len(rest))):
            self.file.check_text(more, self.line + rest.count("\n"))
            self.text, self.at = rest + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.read, self.at = self.read + to - self.at, to

    def peek(self) -> str:
        """Return the next character that is not a space, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self.text, self.at).end())  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._refill():
                return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._advance(self.at + 1)
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self.text, self.at)
            except json.JSONDecodeError as error:
                is_cut = "Unterminated" in error.msg or error.pos > len(self.text) - _LONGEST_TOKEN
                if is_cut and len(self.text) < _LONGEST_VALUE and self._refill():
                    continue
                self._advance(error.pos)
                raise self.error(error.msg.removesuffix(" at").removesuffix(" starting")) from None
            except RecursionError:
                raise self.error("It is nested too deeply") from None
            if end < len(self.text) - _LONGEST_TOKEN or not self._refill():
                self._advance(end)
                return value

    def error(self, problem: str) -> errors.Error:
        found = self.text[self.at : self.at + 20].partition("\n")[0]
        where = f"at {found!r}" if found else "at the end of the line"
        return errors.BadCopyFileFormat(
            f"{self.file.name}, line {self.line}: invalid JSON {where}", detail=f"{problem}."
        )


class JsonSource(TextSource):
    def __init__(self, file: Input, options: Options, lines: bool) -> None:
        super().__init__(file, options)
        self._is_lines = lines
        self._named: dict[tuple[str, ...], list[str]] = {}  # by the keys of a row
        self._kinds: defaultdict[str, set[type]] = defaultdict(set)
        self._element_kinds: defaultdict[str, set[type]] = defaultdict(set)
        self._mentions: Counter[str] = Counter()
        self.survey()
        self.names = column_names(list(self.surveys), file.name)
        self.partial = [name for name in self.names if self._mentions[name] < self.rows]

    def _rows(self, scanner: _Scanner) -> Iterator[tuple[int, Any]]:
        if not self._is_lines and scanner.take("["):
            while not scanner.take("]"):
                yield scanner.line, scanner.value()
                if not scanner.take(",") and scanner.peek() != "]":
                    raise scanner.error("Expecting ',' or ']'")
            if scanner.peek():
                raise scanner.error(
                    "The array has ended. For one value a line, give --format jsonl"
                )
        while scanner.peek():
            is_first, line, value = (
                scanner.line == 1 or not self._named,
                scanner.line,
                scanner.value(),
            )
            is_alone = is_first and not scanner.peek()
            yield from ((line, row) for row in (self._unwrapped(value) if is_alone else [value]))

    def _unwrapped(self, value: Any) -> list[Any]:
        """Return the rows of a file that is one value."""
        if self._is_lines:
            return value if is_table(value) else [value]
        if not isinstance(value, dict):
            return [value]
        rows, note = rows_of(value, self.file.name)
        self.note(note)
        return rows

    def cells(self) -> Iterator[Batch]:
        rows: list[dict[str, Any]] = []
        lines: list[int] = []
        self._named.clear()
        self._mentions.clear()
        with self.file.text(self.options.encoding, None) as stream:
            scanner, start = _Scanner(self.file, stream), 0
            for line, row in self._rows(scanner):
                row = row if isinstance(row, dict) else {"value": row}
                if (names := self._named.get(keys := tuple(row))) is None:
                    names = self._named[keys] = column_names(keys, self.place(line))
                rows.append(dict(zip(names, row.values(), strict=True)))
                lines.append(line)
                if len(rows) == BATCH_ROWS or scanner.read - start > BATCH_BYTES // 2:
                    yield self._batch(rows, lines)
                    rows, lines, start = [], [], scanner.read
        if rows:
            yield self._batch(rows, lines)

    def _batch(self, rows: list[dict[str, Any]], lines: list[int]) -> Batch:
        self._mentions.update(mentions := Counter(chain.from_iterable(rows)))
        column_names(list(self._mentions), self.file.name)  # refuses too many
        absent = ["".join(["01"[name not in row] for name in self.partial]) for row in rows]
        return Batch({name: [row.get(name) for row in rows] for name in mentions}, lines, absent)

    def texts(self, name: str, values: Sequence[Any], type: str | None) -> Sequence[str | None]:
        if type is None:
            self._see_kinds(name, values)
        as_json = self.is_exact(type or "")
        try:
            return [
                value
                if value is None or (isinstance(value, str) and not as_json)
                else (self._document(name, value) if as_json else _encode(value).decode())
                for value in values
            ]
        except (UnicodeEncodeError, RecursionError) as error:
            problem = "nested too deeply" if isinstance(error, RecursionError) else "not Unicode"
            message = f'{self.file.name}, column "{name}": a value is {problem}'
            raise errors.BadCopyFileFormat(message, column=name) from None

    def _document(self, name: str, value: Any) -> str:
        """Return a value's JSON text.

        Python writes NaN and Infinity bare, where JSON allows them only as strings.
        """
        text = _encode(value).decode()
        if ("NaN" in text or "Infinity" in text) and (valid := strict_json(text)) != text:
            self.note(f'In column "{name}", NaN and Infinity became strings, as in to_jsonb().')
            return valid
        return text

    def _see_kinds(self, name: str, values: Sequence[Any]) -> None:
        self._kinds[name] |= set(map(type, values)) - {NoneType}
        if list in self._kinds[name]:
            elements = chain.from_iterable(value for value in values if isinstance(value, list))
            self._element_kinds[name] |= set(map(type, elements))

    def is_exact(self, type: str) -> bool:
        return type in ("json", "jsonb")

    def may_be(self, name: str, spelling: Spelling) -> bool:
        """Return whether a column may be read with `spelling`.

        A string stays one, unless it holds what JSON has no other way to write.
        """
        if self._kinds[name] != {str}:
            return True
        if spelling.kind == "number":
            self.note(
                f'Column "{name}" is text, because its numbers are in quotes. For numbers, give '
                f'--type "{name}=numeric".'
            )
        return spelling.kind not in ("number", "boolean", "jsonb")

    def type_of(self, name: str) -> str:
        kinds, elements = self._kinds[name], self._element_kinds[name]
        if kinds == {list} and (array := _ARRAYS.get(frozenset(elements - {NoneType}))):
            return array
        if kinds == {list} and elements - {NoneType} == {Number} and NoneType in elements:
            return "numeric[]"
        spellings = self.surveys[name].spellings
        if dict in kinds or (list in kinds and spellings[:1] != [LIST]):
            return "jsonb"
        type = super().type_of(name)
        return "jsonb" if type == "text" and list in kinds else type
