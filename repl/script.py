"""Cut lines into statements and backslash commands as they arrive, as psql does."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import sqlvec

VARIABLE = r""":(?:(?P<quote>['"]?)(?P<name>\w+)(?P=quote)|\{\?(?P<asked>\w+)\})"""
_TOKEN = re.compile(
    rf"""(?P<comment>--[^\r\n]*)|(?P<opening>/\*|['"]|(?<![\w$])(?:[eE]'|\$(?:[^\W\d]\w*)?\$))"""
    rf"|::|(?P<variable>{VARIABLE})|\\[;:]?|[();]"
)
_ENDINGS = {
    "'": re.compile(r"(?:[^']++|'')*+'"),
    "e'": re.compile(r"(?:[^'\\]++|\\.|'')*+'", re.DOTALL),
    '"': re.compile(r'[^"]*+"'),
}
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ROUTINE_BODY = re.compile(r"create\b.*?\bbegin\s+atomic\b", re.IGNORECASE | re.DOTALL)
_BACKSLASH = re.compile(
    r"\\(?P<name>!|[^\s\\]*)(?P<whole>(?:(?<=\\copy)|(?<=\\!))[^\r\n]*)?"
    r"""(?P<words>(?:'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`|[^\\])*+)(?:\\\\)?""",
    re.DOTALL,
)


class Statement(NamedTuple):
    text: str
    line: int


class Backslash(NamedTuple):
    name: str
    arguments: str
    line: int


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def substituted(reference: re.Match[str], variables: Mapping[str, str]) -> str:
    """Return what a match of `VARIABLE` stands for: itself, if there is no such variable."""
    if reference["asked"]:
        return "TRUE" if reference["asked"] in variables else "FALSE"
    if (value := variables.get(reference["name"])) is None:
        return reference[0]
    if not (quote := reference["quote"]):
        return value
    quoted = quote + value.replace(quote, quote * 2) + quote
    return " E" + quoted.replace("\\", "\\\\") if quote == "'" and "\\" in value else quoted


class Script:
    """An iterator over the statements and backslash commands in some lines.

    Each character is looked at once, so a dump of any size can be run.
    """

    def __init__(self, lines: Iterable[str], variables: Mapping[str, str]) -> None:
        self._lines, self._variables = iter(lines), variables
        self._line = self._first_line = 0
        self._pieces: list[str] = []  # of the statement so far, from its first token on
        self._open = ""  # the quote that is open, or "/*" for each comment that is
        self._parentheses = 0

    @property
    def pending(self) -> str:
        return "".join(self._pieces)

    @property
    def waits_for(self) -> str:
        """psql's sign for what is unfinished: a quote, * for a comment, (, - or nothing."""
        if self._open:
            return self._open[-1]
        return "(" if self._parentheses else "-" if self._pieces else ""

    def take(self) -> Statement | None:
        """End the statement so far, and return it."""
        text, self._pieces, self._open, self._parentheses = self.pending.rstrip(), [], "", 0
        return Statement(text, self._first_line) if text else None

    def resume(self, text: str) -> None:
        """Go on from `text`, which is an unfinished statement."""
        self.take()
        for line in lines_of(text):
            list(self._scan(line, {}))

    def copy_data(self) -> Iterator[str]:
        """Yield the lines after a COPY FROM STDIN, up to a backslash and a dot."""
        for line in self._lines:
            self._line += 1
            if line.rstrip("\r\n") == "\\.":
                return
            yield line

    def __iter__(self) -> Iterator[Statement | Backslash]:
        """Yield each statement and command as it ends.

        What is left at the end is for the caller to `take`.
        """
        for line in self._lines:
            self._line += 1
            yield from self._scan(line, self._variables)

    def _add(self, text: str) -> None:
        if not self._pieces:
            self._first_line, text = self._line, text.lstrip()
        if text:
            self._pieces.append(text)

    def _scan(self, line: str, variables: Mapping[str, str]) -> Iterator[Statement | Backslash]:
        at = self._close(line, 0)
        while token := _TOKEN.search(line, at):
            self._add(line[at : token.start()])
            text, at = token[0], token.end()
            if token["comment"] or text == "/*":
                self._add(text if self._pieces else "")
            elif token["variable"] and (value := substituted(token, variables)) != text:
                # A value may hold whole statements, and other variables.
                others = {name: v for name, v in variables.items() if name != token["name"]}
                yield from self._scan(value, others)
            elif text == "\\":
                command = _BACKSLASH.match(line, token.start())
                assert command is not None
                at = command.end()
                arguments = command["whole"] or command["words"]
                yield Backslash(command["name"], arguments.strip(), self._line)
            elif text == ";":
                yield from self._semicolon()
            else:
                self._add(text.removeprefix("\\"))
                self._parentheses = max(self._parentheses + (text == "(") - (text == ")"), 0)
            if token["opening"]:
                self._open = text.lower() if text.endswith("'") else text
                at = self._close(line, at)
        self._add(line[at:])

    def _semicolon(self) -> Iterator[Statement]:
        if not self._pieces:
            return
        self._add(";")
        if self._parentheses:
            return
        if _ROUTINE_BODY.match(text := self.pending) and sqlvec.split_statements(text)[1]:
            return
        if statement := self.take():
            yield statement

    def _close(self, line: str, start: int) -> int:
        """Go past what is open, or to the line's end."""
        if not self._open:
            return start
        end, is_comment = len(line), self._open.startswith("/*")
        if is_comment:
            for mark in _COMMENT_MARK.finditer(line, start):
                self._open = self._open + "/*" if mark[0] == "/*" else self._open[2:]
                if not self._open:
                    end = mark.end()
                    break
        elif self._open not in _ENDINGS:
            if (found := line.find(self._open, start)) >= 0:
                end, self._open = found + len(self._open), ""
        elif ending := _ENDINGS[self._open].match(line, start):
            end, self._open = ending.end(), ""
        if self._pieces or not is_comment:
            self._add(line[start:end])
        return end


def unfinished(text: str, variables: Mapping[str, str]) -> str:
    """Return what `text` still waits for, as `Script.waits_for` has it.

    A backslash command ends it.
    """
    script, last_line = Script(lines := lines_of(text), variables), len(lines)
    commands = [command for command in script if isinstance(command, Backslash)]
    return "" if commands and commands[-1].line == last_line else script.waits_for
