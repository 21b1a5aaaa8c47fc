"""How results are shown: their format, and making them fit a terminal."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import sqlvec
from sqlvec.repl import render
from sqlvec.repl.grid import Grid, markdown

_ELEMENTS_SHOWN, _MOST_ELEMENTS = 3, 8
_LONG_FRACTION = re.compile(r"\d\.\d{4,}(?:e[-+]\d+)?")
_CHARACTERS_AT_ONCE = 1 << 19
_PARTS_MEASURED = 16  # for the widths of a table's columns

Rows = list[tuple[str | None, ...]]


def abbreviated(vector: str, elements: int) -> str:
    """Shorten the text of a long dense or sparse vector, as in `[0.1,0.2,0.3,...] (384)`."""
    if (count := vector.count(",") + 1) <= _MOST_ELEMENTS:
        return vector
    start = ",".join(vector.split(",", elements)[:-1])
    start = _LONG_FRACTION.sub(lambda number: f"{float(number[0]):.3g}", start)
    if vector.startswith("["):
        return f"{start},...] ({count})"
    return f"{start},...{vector[vector.rindex('}') :]}"


def _room() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


@dataclass
class Display:
    format: str = "table"
    expanded: str = "off"  # or "on" or "auto"
    null: str = ""
    bare: bool = False  # rows alone, with no header or footer
    pager: bool = True
    raw: bool = False  # no marks before formulas in CSV

    @property
    def is_for_programs(self) -> bool:
        return self.format != "table"

    def result(self, cursor: sqlvec.Cursor, title: str = "") -> None:
        from sqlvec.integrations.files.values import fields_of  # it brings numpy

        fields, parts = fields_of(cursor.connection, cursor.description or ()), _parts(cursor)
        names, numeric = [f.name for f in fields], [f.category == "N" for f in fields]
        if self.format == "markdown":
            lines = markdown(names, _measured(parts), numeric, chain.from_iterable(parts))
            self._print(chain(lines, [""]))
        elif self.format == "table":
            vectors = [
                f.type.partition("(")[0] in ("vector", "halfvec", "sparsevec") for f in fields
            ]
            rows = _measured(parts)
            for elements in (_ELEMENTS_SHOWN, 1):  # fewer, to leave room for the other columns
                cells = partial(self._cells, vectors=vectors, elements=elements)
                later = chain.from_iterable(map(cells, parts))
                grid = Grid(names, cells(rows), numeric, title, later=later)
                if not any(vectors) or grid.full_width <= (_room() or grid.full_width):
                    break
            self.grid(grid)
        else:
            from sqlvec.integrations.files.writers import text_writer

            writer = text_writer(self.format, write_data, fields, self.raw, not self.bare)
            for rows in parts:
                writer.write(rows)
            writer.finish()
            if writer.marked_cells:
                render.warn(render.marking_notice(writer.marked_cells))

    def _cells(
        self, rows: Sequence[Sequence[str | None]], vectors: Sequence[bool], elements: int
    ) -> list[list[str]]:
        return [
            [
                self.null if text is None else abbreviated(text, elements) if is_vector else text
                for text, is_vector in zip(row, vectors, strict=True)
            ]
            for row in rows
        ]

    def grid(self, grid: Grid, may_expand: bool = True) -> None:
        """Print a grid.

        On a terminal, wide text wraps, and a row that still does not fit becomes a record.
        """
        room = _room()
        is_wide = room is not None and grid.full_width > room
        widths = grid.squeezed(room) if room and is_wide else grid.widths
        is_too_wide = is_wide and bool(grid.body) and (self.expanded == "auto" or widths is None)
        if may_expand and (self.expanded == "on" or is_too_wide):
            self._print(chain(grid.records(room, self.bare), [""]))
        else:
            self._print(chain(grid.table(widths, self.bare), [""]))

    def text(self, text: str) -> None:
        self._print(render.printable(text).split("\n"))

    def _print(self, lines: Iterable[str]) -> None:
        lines = (line + "\n" for line in lines)
        if self.pager and sys.stdin.isatty() and sys.stdout.isatty() and (pager := _pager()):
            size = shutil.get_terminal_size()
            first = list(islice(lines, size.lines))
            lines = chain(first, lines)
            if len(first) == size.lines or any(render.width(x[:-1]) > size.columns for x in first):
                _page(pager, lines)
                return
        sys.stdout.writelines(lines)


def _parts(cursor: sqlvec.Cursor) -> Iterator[Rows]:
    """Yield the rest of a result as text, a bounded amount at a time."""
    part, size, step = Rows(), 0, 16
    while rows := cursor.fetchtext(step):
        part += rows
        more = sum(16 + len(text or "") for row in rows for text in row) + len(rows)
        size, step = size + more, min(1 + len(rows) * _CHARACTERS_AT_ONCE // more, 256)
        if size >= _CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part


def _measured(parts: Iterator[Rows]) -> Rows:
    return [*chain.from_iterable(islice(parts, _PARTS_MEASURED))]


def write_data(text: str) -> None:
    """Write `text` to stdout exactly, and in UTF-8, unless a terminal would act on it."""
    if sys.stdout.isatty():
        sys.stdout.write(render.printable(text))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def _pager() -> str:
    usual = "less" if shutil.which("less") and os.environ.get("TERM", "dumb") != "dumb" else ""
    return os.environ.get("PSQL_PAGER", os.environ.get("PAGER", usual)).strip()


def _page(command: str, lines: Iterable[str]) -> None:
    sys.stdout.flush()
    # Ctrl-C belongs to the pager while it has the terminal. SIG_IGN would be inherited.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        pager = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.PIPE,
            encoding=sys.stdout.encoding,
            errors="backslashreplace",
            env={"LESS": "-SFX", **os.environ},
        )
        assert pager.stdin is not None
        with suppress(BrokenPipeError), pager.stdin:
            pager.stdin.writelines(lines)
        pager.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
