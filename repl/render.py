"""Text that is safe to print, and errors as psql prints them."""

import re
import sys

from wcwidth import wcswidth

import sqlvec

# Controls, line separators, changes of direction and stray bytes: all could drive a terminal.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTEXT = 60  # characters of a long line shown on each side of an error


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return "\\r" if match[0] == "\r" else f"\\x{code:02X}" if code < 0x80 else f"\\u{code:04X}"


def printable(text: str) -> str:
    """Return `text` with no control characters left but newlines."""
    return text if text.isprintable() else _UNSAFE.sub(_escape, text).expandtabs()


def width(text: str) -> int:
    return len(text) if text.isascii() else max(wcswidth(text), 0)


def warn(message: str) -> None:
    sys.stdout.flush()
    print(printable(message), file=sys.stderr)


def report(error: sqlvec.Error, sql: str = "", first_line: int = 1) -> str:
    """Format an error, with a caret under its place in `sql`. Its lines count from `first_line`."""
    lines = [printable(f"ERROR:  {error.message}")]
    if error.position and sql and error.position <= len(sql) + 1:
        *above, before = re.split(r"\r\n?|\n", sql[: error.position - 1])
        after = re.split(r"[\r\n]", sql[error.position - 1 :], maxsplit=1)[0]
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(after) > _CONTEXT:
            after = after[:_CONTEXT] + "..."
        lead = f"LINE {first_line + len(above)}: {before}"
        lines += [printable(lead + after), " " * width(printable(lead)) + "^"]
    extras = (("DETAIL", error.detail), ("HINT", error.hint))
    return "\n".join(lines + [printable(f"{label}:  {text}") for label, text in extras if text])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def marking_notice(cells: int) -> str:
    return (
        f"NOTICE:  marked {counted(cells, 'cell')} with an apostrophe, so that a spreadsheet runs "
        "no formula. sqlvec import removes the marks, and --raw makes none."
    )


def failure(error: OSError) -> str:
    return (f"{error.filename}: " if error.filename else "") + str(error.strerror or error)
