"""The text and CSV formats: lines to fields to strings, and back.

Python's `csv` cannot tell a quoted empty string from NULL, so both formats are patterns here.
A field is *raw* while it still has its quotes or backslashes, which is when it may spell NULL.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from sqlvec import errors
from sqlvec.executor.copy.options import Options

END_OF_DATA = "\\."
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Format(ABC):
    def __init__(self, options: Options) -> None:
        self.delimiter = options.delimiter
        self.line = 0  # the number of lines read

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the raw fields of each record, after the number of the line on which it begins."""
        parts: list[str] = []
        carriage_returns = None  # whether lines end with one alone
        for line in lines:
            self.line += 1
            if "\0" in line:
                raise errors.CharacterNotInRepertoire(
                    'invalid byte sequence for encoding "UTF8": 0x00'
                )
            parts.append(line)
            if self.goes_on(line, len(parts) > 1):
                continue
            if carriage_returns is None:
                carriage_returns = line[-1] == "\r"
            if line[-1] == "\r" and not carriage_returns:
                raise errors.BadCopyFileFormat("literal carriage return found in data")
            record = "".join(parts).removesuffix("\n").removesuffix("\r")
            if self.ends_data(record):
                return
            yield self.line - len(parts) + 1, self.split(record)
            parts.clear()
        if parts:
            self.line -= len(parts) - 1
            yield self.line, self.split_unfinished("".join(parts))

    @abstractmethod
    def goes_on(self, line: str, continued: bool) -> bool:
        """Return whether the end of `line` is data. `continued` says that of the line before."""

    def ends_data(self, record: str) -> bool:
        return False

    @abstractmethod
    def split(self, record: str) -> list[str]: ...

    def split_unfinished(self, record: str) -> list[str]:
        return self.split(record)

    @abstractmethod
    def decode(self, raw: str) -> str: ...

    @abstractmethod
    def encode(self, text: str, force_quote: bool = False) -> str: ...


class Text(Format):
    _ESCAPES = re.compile(r"(?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}))+|\\(.)|\\\Z", re.DOTALL)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        delimiter = re.escape(self.delimiter)
        self._field = re.compile(rf"((?:[^\\{delimiter}]++|\\.)*+){delimiter}", re.DOTALL)
        escapes = {char: "\\" + char for char in ("\\", self.delimiter)}
        escapes |= {char: "\\" + letter for letter, char in _CONTROLS.items()}
        self._escapes = str.maketrans(escapes)
        self._special = re.compile(f"[{re.escape(''.join(escapes))}]")

    def goes_on(self, line: str, continued: bool) -> bool:
        return line.endswith(("\\\n", "\\\r")) and _ends_in_escape(line[:-1])

    def ends_data(self, record: str) -> bool:
        return record == END_OF_DATA

    def split(self, record: str) -> list[str]:
        if "\\" + self.delimiter not in record:
            return record.split(self.delimiter)
        return self._field.findall(record[: len(record) - _ends_in_escape(record)] + self.delimiter)

    def decode(self, raw: str) -> str:
        return self._ESCAPES.sub(_unescape, raw) if "\\" in raw else raw

    def encode(self, text: str, force_quote: bool = False) -> str:
        return text.translate(self._escapes) if self._special.search(text) else text


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _unescape(match: re.Match[str]) -> str:
    if (char := match[1]) == ".":
        raise errors.BadCopyFileFormat("end-of-copy marker is not alone on its line")
    if char is not None:
        return _CONTROLS.get(char, char)
    codes = filter(None, match[0].split("\\"))
    data = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) & 255 for code in codes)
    text = data.decode(errors="replace")
    if 0 in data or text.encode() != data:
        shown = " ".join(f"0x{byte:02x}" for byte in data)
        raise errors.CharacterNotInRepertoire(f'invalid byte sequence for encoding "UTF8": {shown}')
    return text


class Csv(Format):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.quote, self.escape, self.null = options.quote, options.escape, options.null
        q, x, d = map(re.escape, (self.quote, self.escape, self.delimiter))
        lone_escape = "" if q == x else f"|{x}"
        quoted = f"{q}(?:[^{q}{x}]++|{x}[{q}{x}]{lone_escape})*+{q}"
        self._quoted = re.compile(quoted)
        self._escaped = re.compile(f"{x}([{q}{x}])")
        self._closed = re.compile(f"(?:[^{q}]++|{quoted})*+")
        self._field = re.compile(f"((?:[^{q}{d}]++|{quoted})*+){d}")
        self._special = re.compile(rf"[{q}{d}\r\n]")
        self._escapes = str.maketrans({c: self.escape + c for c in (self.quote, self.escape)})

    def goes_on(self, line: str, continued: bool) -> bool:
        if self.quote not in line:
            return continued
        return not self._closed.fullmatch(self.quote + " " + line if continued else line)

    def split(self, record: str) -> list[str]:
        if self.quote not in record:
            return record.split(self.delimiter)
        return self._field.findall(record + self.delimiter)

    def split_unfinished(self, record: str) -> list[str]:
        raise errors.BadCopyFileFormat("unterminated CSV quoted field")

    def decode(self, raw: str) -> str:
        return self._quoted.sub(self._unquote, raw) if self.quote in raw else raw

    def _unquote(self, match: re.Match[str]) -> str:
        inside = match[0][1:-1]
        return self._escaped.sub(r"\1", inside) if self.escape in inside else inside

    def encode(self, text: str, force_quote: bool = False) -> str:
        if force_quote or text == self.null or self._special.search(text):
            return self.quote + text.translate(self._escapes) + self.quote
        return text


def format_for(options: Options) -> Format:
    return Csv(options) if options.csv else Text(options)
