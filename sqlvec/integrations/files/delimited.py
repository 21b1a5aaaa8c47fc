"""Reads CSV and TSV, as programs write them and as people save them."""

import csv
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import zip_longest

from sqlvec import errors
from sqlvec.integrations.files import layout
from sqlvec.integrations.files.layout import DELIMITERS, Record
from sqlvec.integrations.files.names import column_names
from sqlvec.integrations.files.source import BATCH_BYTES, BATCH_ROWS, Batch, Options, shown
from sqlvec.integrations.files.spellings import unmarked
from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.files.texts import TextSource

NULL = "\\N"  # unquoted, as PostgreSQL and MySQL dump it
_LONGEST_FIELD = 1 << 28
_SAMPLED_CHARACTERS = 1 << 20


class DelimitedSource(TextSource):
    def __init__(self, file: Input, options: Options, usual_delimiter: str) -> None:
        super().__init__(file, options)
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
        lines, self._quotes = self._first_lines(), options.quotes is not False
        delimiters = options.delimiter or usual_delimiter + DELIMITERS.replace(usual_delimiter, "")
        self.delimiter, above, records = layout.find_layout(
            lines, delimiters, options.header, self._quotes
        )
        self.commas_are_free = self.delimiter != ","
        self.expects_decimal_comma = self.delimiter == ";"
        if not records:
            below = f" from line {options.header} on" if options.header else ""
            raise errors.BadCopyFileFormat(f"{file.name} has no rows{below}")
        if options.header is None:
            self._check_header(above, records, lines)
        first = records[0]
        headings = first.fields if options.header != 0 else [""] * len(first.fields)
        headings = headings if options.raw else list(map(unmarked, headings))
        self._columns = column_names(headings, self.place(first.line))
        self._first_line, self.has_names = first.line, options.header != 0
        self._filled = {
            n for n, heading in zip(self._columns, headings, strict=True) if heading.strip()
        }
        self._fewest_fields = max(
            (self._columns.index(n) + 1 for n in self._filled), default=len(headings)
        )
        # A program that quotes even the plainest heading means nothing by quoting an empty field.
        self._quotes_all = lines[first.line - 1].startswith('"') and first.fields[0].isidentifier()
        self.survey()
        self.names = [name for name in self._columns if name in self._filled]

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        size, most = 0, 200 + (self.options.header or 0)
        with closing(self._lines()) as source:
            for line in source:
                lines.append(line)
                size += len(line)
                if size > _SAMPLED_CHARACTERS and len(lines) > most:
                    break
        return lines or [""]

    def _check_header(self, above: list[Record], records: list[Record], lines: list[str]) -> None:
        header = records[0]
        # A sentence has a space after each comma, which few tables have.
        is_prose = [f"{self.delimiter} " in lines[record.line - 1] for record in records[:2]]
        if len(above) == 1 and layout.may_be_first_row(above[0], records, is_prose[0]):
            raise errors.BadCopyFileFormat(
                f"{self.place(above[0].line)}: {shown(above[0].filled[0])} may be a title, or a "
                "header with fewer names than the rows have fields",
                hint=f"Give --header {header.line} if it is a title. If not, name each column, or "
                f"quote each field that holds {self.delimiter!r}.",
            )
        if above:
            self.note(
                f"The header is on line {header.line}. What is above it, from "
                f"{shown(above[0].filled[0])} on, was left out."
            )
        if layout.looks_like_data(header) or layout.is_like_the_rows_below(records):
            is_spaced = len(header.fields) == 1 and " " in header.filled[0]
            raise errors.BadCopyFileFormat(
                f"{self.place(header.line)}: this looks like a row of data, not like a header",
                hint=f"Give --header 0 if there is none, or --header {header.line} if it is one."
                + " If spaces separate the fields, give --delimiter ' '." * is_spaced,
            )
        if layout.may_be_title_of_one_column(records, lines):
            raise errors.BadCopyFileFormat(
                f"{self.place(header.line)}: {shown(header.filled[0])} may be a title or a header",
                hint=f"Give --header {records[1].line} or --header {header.line}.",
            )
        if layout.looks_like_second_header(records, is_prose == [True, False]):
            second = records[1].line
            raise errors.BadCopyFileFormat(
                f"{self.place(second)}: this looks like a second header, such as a row of units",
                hint=f"Give --skip {second} to leave it out, --header {second} if it has the "
                f"columns' names, or --header {header.line} if it is data.",
            )

    def _lines(self) -> Generator[str, None, None]:
        skipped = set(self.options.skip)
        with self.file.text(self.options.encoding, "") as text:
            for number, line in enumerate(text, 1):
                self.file.check_text(line, number)
                if "\0" in line and number == 1:
                    raise errors.CharacterNotInRepertoire(
                        f"{self.place(1)}: a NUL character shows that this is not UTF-8 text",
                        hint="If it is UTF-16, give --encoding utf-16.",
                    )
                if number in skipped:
                    line = "\n"
                yield line.removeprefix("\ufeff") if number == 1 else line

    def _records(self) -> Iterator[tuple[int, list[str], str]]:
        """Yield each record below the header: its first line, its fields and its text."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for number, line in enumerate(source, 1):
                taken.append(line := line if number >= self._first_line else "\n")
                yield line

        line, below = 1, self._first_line - (self.options.header == 0)
        with closing(self._lines()) as source:
            records = layout.reader(lines(), self.delimiter, self._quotes, strict=True)
            try:
                for fields in records:
                    if len(taken) > 1:
                        self._refuse_joined_rows(line, taken)
                    if line > below:
                        yield line, fields, "".join(taken)
                    line += len(taken)
                    taken.clear()
            except csv.Error as error:
                is_open = "end of data" in str(error) or "field limit" in str(error)
                problem = "a quote is never closed" if is_open else "text follows a closing quote"
                raise errors.BadCopyFileFormat(
                    f"{self.place(line)}: {problem}",
                    hint='A quote inside a quoted field is written "". If quotes are ordinary '
                    "text in this file, give --no-quotes.",
                ) from None

    def _refuse_joined_rows(self, line: int, lines: list[str]) -> None:
        if self.options.quotes or self._quotes_all:
            return
        if layout.may_be_joined_rows("".join(lines), self.delimiter, len(self._columns)):
            raise errors.BadCopyFileFormat(
                f"{self.place(line)}: a quote that opens here closes on line "
                f"{line + len(lines) - 1}, and would join lines that look like rows",
                hint="Give --no-quotes if quotes are ordinary text in this file, or --quotes if "
                "these lines are one row.",
            )

    def cells(self) -> Iterator[Batch]:
        rows: list[list[str | None]] = []
        lines: list[int] = []
        size, width, last = 0, len(self._columns), None
        for line, fields, text in self._records():
            cells = self._values(fields, text)
            if cells.count(None) == len(cells) and NULL not in fields:
                continue
            if len(cells) != width or "\0" in text:
                self._check_row(line, cells)
            if len(rows) == BATCH_ROWS or size > BATCH_BYTES:
                yield self._batch(rows, lines)
                rows, lines, size = [], [], 0
            rows.append(cells)
            lines.append(line)
            size, last = size + len(text), (line, fields)
        if last and not self.options.raw and self.options.header is None:
            self._refuse_total(Record(*last))
        if rows:
            yield self._batch(rows, lines)

    def _values(self, fields: list[str], text: str) -> list[str | None]:
        """Return a record's values.

        A quoted field is text as it stands. A bare one is trimmed, and is NULL if empty.
        """
        if self._is_plain(fields, text):
            cells = [field or None for field in fields]
        else:
            cells = self._by_quoting(fields, text)
        if "'" in text and not self.options.raw:
            marked, cells = cells, [cell and unmarked(cell) for cell in cells]
            if cells != marked:
                self.note("Apostrophes that guard formulas were removed; --raw keeps them.")
        return cells

    def _is_plain(self, fields: list[str], text: str) -> bool:
        """Return whether it makes no difference which fields were quoted, as in nearly all rows."""
        text = text.rstrip("\r\n")
        if '""' in text or NULL in text or f" {self.delimiter}" in text or text.endswith(" "):
            return False
        # The reader drops the spaces before a field, and the quotes around one.
        unquoted = len(text) - text.count('"')
        return self._quotes and unquoted == len(self.delimiter.join(fields).replace('"', ""))

    def _by_quoting(self, fields: list[str], text: str) -> list[str | None]:
        cells: list[str | None] = []
        at, quotes, raw = 0, self._quotes, self.options.raw
        # The csv module does not tell which fields were quoted, so they are found in the text.
        for field in fields:
            start = at
            while quotes and text.startswith(" ", at):
                at += 1
            if quotes and text.startswith('"', at):
                at += len(field) + field.count('"') + 3
                cells.append(field if field or not self._quotes_all else None)
            else:
                at += len(field) + 1
                bare, field = text[start : at - 1], field.strip(" ")
                if raw:
                    field = bare
                elif field and len(field) < len(bare):
                    self.note("Spaces around unquoted values were removed; --raw keeps them.")
                cells.append(field if field and field != NULL else None)
        return cells

    def _check_row(self, line: int, cells: list[str | None]) -> None:
        width = len(self._columns)
        for name, cell in zip(self._columns, cells, strict=False):
            if cell and "\0" in cell:
                message = f"{self.place(line, name)}: text cannot hold a NUL character"
                raise errors.CharacterNotInRepertoire(message, column=name)
        counts = f"the row has {len(cells)} of {width} fields"
        if len(cells) < self._fewest_fields and not self.options.pad:
            name = self._columns[len(cells)]
            raise errors.BadCopyFileFormat(
                f"{self.place(line, name)}: no value, since {counts}",
                hint=f"Fields are split at {self.delimiter!r}. Give --delimiter if that is wrong, "
                f"--pad if missing fields are NULL, or --skip {line} if the line is no row.",
                column=name,
            )
        if extra := next(filter(None, cells[width:]), None):
            raise errors.BadCopyFileFormat(
                f"{self.place(line)}: {shown(extra)} is past the last column, "
                f'"{self._columns[-1]}"',
                hint=f"The row has {len(cells)} fields, and line {self._first_line} has {width}. "
                f"Quote a field that holds {self.delimiter!r}, or give --delimiter or --header.",
            )

    def _refuse_total(self, last: Record) -> None:
        if last.filled and layout.looks_like_total(last):
            raise errors.BadCopyFileFormat(
                f"{self.place(last.line)}: this looks like a row of totals",
                hint=f"Give --skip {last.line} to leave it out, or --header {self._first_line} to "
                "take all that follows the header.",
            )

    def _batch(self, rows: list[list[str | None]], lines: list[int]) -> Batch:
        columns = dict(zip(self._columns, zip_longest(*rows), strict=False))
        self._filled.update(name for name, cells in columns.items() if any(cells))
        return Batch(columns, lines)
