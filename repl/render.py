"""Results and errors as psql prints them."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from wcwidth import wcswidth

import sqlvec

# Controls, line separators, changes of direction and stray bytes: all could drive a terminal.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTEXT = 60  # characters of a long line shown on each side of an error


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return "\\r" if match[0] == "\r" else f"\\x{code:02X}" if code < 0x80 else f"\\u{code:04X}"


def printable(text: str) -> str:
    """`text` with no control characters left but newlines."""
    return text if text.isprintable() else _UNSAFE.sub(_escape, text).expandtabs()


def _width(text: str) -> int:
    return len(text) if text.isascii() else wcswidth(text)


def _pad(text: str, width: int, share_on_left: float) -> str:
    room = width - _width(text)
    left = int(room * share_on_left)
    return " " * left + text + " " * (room - left)


def _row(cells: list[list[str]], widths: list[int], alignments: list[float]) -> Iterator[str]:
    """A value of several lines has a plus sign after each but its last."""
    for number, lines in enumerate(zip_longest(*cells, fillvalue=""), 1):
        yield "|".join(
            f" {_pad(line, width, alignment)}{'+' if number < len(cell) else ' '}"
            for line, cell, width, alignment in zip(lines, cells, widths, alignments, strict=True)
        ).rstrip()


def table(
    names: Sequence[str], rows: Sequence[Sequence[str | None]], numeric: Sequence[bool]
) -> Iterator[str]:
    """The lines of an aligned table. NULL is blank, and `numeric` columns align to the right."""
    header, *body = ([printable(text or "").split("\n") for text in row] for row in (names, *rows))
    widths = [
        max(_width(line) for cell in column for line in cell)
        for column in zip(header, *body, strict=True)
    ]
    yield from _row(header, widths, [0.5] * len(widths))
    yield "+".join("-" * (width + 2) for width in widths) or "--"
    alignments = list(map(float, numeric))
    for cells in body:
        yield from _row(cells, widths, alignments)
    yield "(1 row)" if len(rows) == 1 else f"({len(rows)} rows)"


def result(cursor: sqlvec.Cursor) -> Iterator[str]:
    """The rows of a statement, and its command tag unless the rows say it all."""
    tag = cursor.statusmessage
    if (columns := cursor.description) is not None:
        numeric = [column.type_code in sqlvec.NUMBER | sqlvec.ROWID for column in columns]
        yield from table([column.name for column in columns], cursor.fetchtext(), numeric)
        yield ""
    if tag and (columns is None or tag.startswith(("INSERT", "UPDATE", "DELETE", "MERGE"))):
        yield tag


def report(error: sqlvec.Error, sql: str = "", first_line: int = 1) -> str:
    """An error, with a caret under its place in `sql`, whose lines count from `first_line`."""
    lines = [printable(f"ERROR:  {error.message}")]
    if error.position and sql and error.position <= len(sql) + 1:
        *above, before = re.split(r"\r\n?|\n", sql[: error.position - 1])
        after = re.split(r"[\r\n]", sql[error.position - 1 :], maxsplit=1)[0]
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(after) > _CONTEXT:
            after = after[:_CONTEXT] + "..."
        lead = f"LINE {first_line + len(above)}: {before}"
        lines += [printable(lead + after), " " * _width(printable(lead)) + "^"]
    extras = (("DETAIL", error.detail), ("HINT", error.hint))
    return "\n".join(lines + [printable(f"{label}:  {text}") for label, text in extras if text])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def marking_notice(cells: int) -> str:
    return (
        f"NOTICE:  marked {counted(cells, 'cell')} with an apostrophe, so that a spreadsheet runs "
        "no formula. sqlvec import removes the marks, and --raw makes none."
    )
