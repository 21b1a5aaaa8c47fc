"""Cut a stream of lines into statements as they arrive, so that a dump of any size can be run."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sqlvec

# Once this many characters have been searched in vain for a statement's end, the next search
# waits until the text has doubled. That keeps the work linear.
_PATIENCE = 50_000
_COPY_FROM_STDIN = re.compile(r"copy\s+[^(\s].*\bfrom\s+stdin\b", re.IGNORECASE | re.DOTALL)
_COPY_TO_STDOUT = re.compile(r"copy\b.*\bto\s+stdout\b", re.IGNORECASE | re.DOTALL)


class Command(NamedTuple):
    """A statement, or a line that starts with a backslash."""

    text: str
    line: int


def reads_stdin(sql: str) -> bool:
    return _COPY_FROM_STDIN.match(sql) is not None


def writes_stdout(sql: str) -> bool:
    return _COPY_TO_STDOUT.match(sql) is not None


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


class Script:
    def __init__(self, lines: Iterable[str]) -> None:
        self._source = iter(lines)
        self._returned: deque[str] = deque()  # lines that were read too early
        self._lines_read = 0

    def _next_line(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._source, "")
        self._lines_read += bool(line)
        return line

    def _give_back(self, text: str) -> None:
        lines = _lines(text)
        self._returned.extendleft(reversed(lines))
        self._lines_read -= len(lines)

    def copy_data(self) -> Iterator[str]:
        """The lines after a COPY FROM STDIN, up to a backslash and a dot."""
        while (line := self._next_line()) and line.rstrip("\r\n") != "\\.":
            yield line

    def __iter__(self) -> Iterator[Command]:
        while line := self._next_line():
            number, text = self._lines_read, line.strip()
            if text.startswith("\\"):
                yield Command(text, number)
            elif text and not text.startswith("--"):
                yield from self._statements(line, number)

    def _statements(self, first: str, number: int) -> Iterator[Command]:
        text, statements = self._read_statements(first)
        offset = 0
        for statement in statements:
            start = text.index(statement, offset)
            if offset and statement.startswith("\\"):
                break
            number += len(_lines(text[offset:start] + " ")) - 1
            offset = start + len(statement)
            if reads_stdin(statement):
                self._give_back("".join(_lines(text[offset:])[1:]))
                yield Command(statement, number)
                return
            yield Command(statement, number)
            number += len(_lines(statement)) - 1
        if statements:
            self._give_back(text[offset:])

    def _read_statements(self, line: str) -> tuple[str, list[str]]:
        """Text from `line` on that holds a whole statement, and the statements that it holds."""
        pieces: list[str] = []
        size = searched = next_look = 0
        while line:
            pieces.append(line)
            size += len(line)
            if ";" in line and size >= next_look:
                statements, rest = sqlvec.split_statements(text := "".join(pieces))
                if statements or not rest:
                    return text, statements
                searched += size
                next_look = 0 if searched < _PATIENCE else 2 * size
            line = self._next_line()
        statements, rest = sqlvec.split_statements(text := "".join(pieces))
        return text, statements or ([rest.rstrip()] if rest else [])  # the last needs no semicolon
