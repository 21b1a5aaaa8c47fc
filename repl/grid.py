"""Rows of text laid out as psql lays them out, or as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from wcwidth import wcwidth

from sqlvec.repl.render import counted, printable, width

Cell = list[str]  # its lines
_NARROWEST = 20  # that a column is wrapped to
_MARKUP = re.compile(r"[\\|`*<&~$]|(?<!\w)_|_(?![^\W_])|\](?=[(\[])")


def _pad(text: str, room: int, share_on_left: float) -> str:
    room -= width(text)
    left = int(room * share_on_left)
    return " " * left + text + " " * (room - left)


def _wrapped(line: str, room: int) -> Iterator[str]:
    """Cut a line into pieces that fit `room`, between words where there is a space."""
    start = used = 0
    for at, character in enumerate(line):
        used += max(wcwidth(character), 0)
        if used > room and at > start:
            space = line.rfind(" ", start + 1, at + 1)
            yield line[start : at if space < 0 else space]
            start = at if space < 0 else space + 1
            used = width(line[start : at + 1])
    yield line[start:]


def _marked_lines(cell: Cell, room: int) -> list[tuple[str, str]]:
    """Return a cell's wrapped lines, each with its mark.

    A plus sign follows each line that the value itself ends.
    """
    lines: list[tuple[str, str]] = []
    for number, line in enumerate(cell, 1):
        *parts, last = _wrapped(line, room) if width(line) > room else [line]
        lines += [*((part, " ") for part in parts), (last, "+" if number < len(cell) else " ")]
    return lines


def _row(cells: Sequence[Cell], widths: list[int], alignments: list[float]) -> Iterator[str]:
    for lines in zip_longest(*map(_marked_lines, cells, widths), fillvalue=("", " ")):
        yield "|".join(
            f" {_pad(line, room, alignment)}{mark}"
            for (line, mark), room, alignment in zip(lines, widths, alignments, strict=True)
        ).rstrip()


def _cells(row: Sequence[str | None]) -> list[Cell]:
    return [printable(text or "").split("\n") for text in row]


class Grid:
    def __init__(
        self,
        names: Sequence[str],
        rows: Sequence[Sequence[str | None]],
        numeric: Sequence[bool] = (),
        title: str = "",
        footer: Sequence[str] | None = None,
        later: Iterable[Sequence[str | None]] = (),
    ) -> None:
        """Measure the rows. NULL is blank, and `numeric` columns align to the right.

        `later` rows are read only as they are printed, and widen their columns from there on.
        """
        self.header, *self.body = map(_cells, (names, *rows))
        self._later = map(_cells, later)
        self.alignments = list(map(float, numeric or [False] * len(names)))
        self.title = printable(title)
        self._footer = None if footer is None else list(map(printable, footer))
        self.widths = [
            max(width(line) for cell in column for line in cell)
            for column in zip(self.header, *self.body, strict=True)
        ]

    @property
    def full_width(self) -> int:
        return sum(self.widths) + 3 * len(self.widths) - 1

    def squeezed(self, room: int) -> list[int] | None:
        """Return widths that fit, with the widest text wrapped, or None if that is unreadable."""
        room -= 3 * len(self.widths) - 1
        for most in range(min(max(self.widths, default=0), room), 0, -1):
            pairs = zip(self.widths, self.alignments, strict=True)
            widths = [each if is_number else min(each, most) for each, is_number in pairs]
            if most < _NARROWEST and widths != self.widths:
                return None
            if sum(widths) <= room:
                return widths
        return None if any(self.widths) else self.widths

    def table(self, widths: list[int] | None = None, bare: bool = False) -> Iterator[str]:
        widths = widths or self.widths
        rule = "+".join("-" * (each + 2) for each in widths) or "--"
        if not bare:
            if self.title:
                yield _pad(self.title, max(len(rule), width(self.title)), 0.5).rstrip()
            yield from _row(self.header, widths, [0.5] * len(widths))
            yield rule
        for cells in self.body:
            yield from _row(cells, widths, self.alignments)
        count, is_whole = len(self.body), widths == self.widths
        for cells in self._later:
            count += 1
            widths = [
                max(room, *map(width, cell)) if is_whole or is_number else room
                for room, cell, is_number in zip(widths, cells, self.alignments, strict=True)
            ]
            yield from _row(cells, widths, self.alignments)
        if not bare:
            yield from self.footer(count)

    def footer(self, count: int) -> list[str]:
        return (
            [f"({counted(count, 'row').replace(',', '')})"]
            if self._footer is None
            else self._footer
        )

    def records(self, room: int | None = None, bare: bool = False) -> Iterator[str]:
        """Yield a line for each value, as in psql's expanded display."""
        if not self.body or not self.header:
            yield from () if bare else self.footer(len(self.body) + sum(1 for _ in self._later))
            return
        if self.title and not bare:
            yield self.title
        left = max(width(line) for cell in self.header for line in cell)
        values = [cell for cells in self.body for cell in cells]
        right = max(width(line) for cell in values for line in cell)
        if room:
            right = min(right, max(room - left - 4, _NARROWEST))
        rule = "-" * (left + 1) + "+" + "-" * (right + 1)
        for number, cells in enumerate(chain(self.body, self._later), 1):
            if not room:
                right = max(right, *(width(line) for cell in cells for line in cell))
            label = "" if bare else f"-[ RECORD {number} ]"
            if label or number > 1:
                yield label + rule[len(label) :]
            for pair in zip(self.header, cells, strict=True):
                yield from (line[1:] for line in _row(pair, [left, right], [0, 0]))
        if self._footer and not bare:
            yield from self._footer


def markdown(
    names: Sequence[str],
    rows: Sequence[Sequence[str | None]],
    numeric: Sequence[bool],
    later: Iterable[Sequence[str | None]] = (),
) -> Iterator[str]:
    """Yield the lines of a Markdown table in which every value shows as the text that it is."""

    def escaped(row: Sequence[str | None]) -> list[str]:
        return [_MARKUP.sub(r"\\\g<0>", printable(x or "")).replace("\n", "<br>") for x in row]

    header, *body = map(escaped, (names, *rows))
    widths = [min(max(3, *map(width, column)), 40) for column in zip(header, *body, strict=True)]
    rule = ["-" * (n - right) + ":" * right for n, right in zip(widths, numeric, strict=True)]
    for cells in chain((header, rule), body, map(escaped, later)):
        yield "| " + " | ".join(map(_pad, cells, widths, numeric)) + " |"
