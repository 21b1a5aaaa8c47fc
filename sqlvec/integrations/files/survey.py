"""What all the values of one column of text have in common, learnt a batch at a time."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import is_normalized

import numpy as np

from sqlvec.integrations.files.spellings import (
    LIST,
    MISSING,
    NUMBER_TYPES,
    SERIAL_DATE,
    SPELLINGS,
    Spelling,
    joined,
    number_types,
)
from sqlvec.integrations.lists import ListSurvey

_ELEMENT = re.compile(r"[^\s,\[\]]+")
_NAMED_AS_DATE = re.compile(r"date|(?<![a-z])(?:day|at|time|timestamp|created|born)(?![a-z])")
_SAMPLE = 64  # values that show what a column with a stray value was meant to be


class Cell(NamedTuple):
    line: int
    text: str


class Survey:
    def __init__(self, name: str) -> None:
        self.name = name
        self.spellings: list[Spelling] = list(SPELLINGS)  # that fit all values, but for strays
        self.values = self.strays = self.missing = 0
        self.first: Cell | None = None
        self.first_stray: Cell | None = None
        self.first_missing: Cell | None = None
        self.first_marked: Cell | None = None  # a number with a point or a comma
        self.first_decomposed: Cell | None = None
        self.may_be_serial_dates = _NAMED_AS_DATE.search(name) is not None
        self.marks: set[str] = set()
        self._number_types = {each: set(NUMBER_TYPES) for each in SPELLINGS}
        self.lists = ListSurvey(name)
        self._element_types = set(NUMBER_TYPES)

    def see(self, cells: Sequence[str | None], lines: Sequence[int]) -> None:
        if not self.first_decomposed:
            odd = {c for c in cells if c and not c.isascii() and not is_normalized("NFC", c)}
            self.first_decomposed = _first(odd, cells, lines)
        if not self.spellings:
            return
        values = [cell for cell in cells if cell is not None and cell not in MISSING]
        if len(values) < len(cells):
            missing = MISSING.intersection(cells) - {""}
            self.missing += sum(map(cells.count, missing))
            self.first_missing = self.first_missing or _first(missing, cells, lines)
        if not values:
            return
        self.first = self.first or _first({values[0]}, cells, lines)
        self.values += len(values)
        # A value that fails a spelling is most often the first, which is quick to try alone.
        fitting = [s for s in self.spellings if s.fits(values[:1]) and s.fits(values)]
        if not fitting:
            fitting, strays = self._part_strays(values)
            self.first_stray = self.first_stray or _first(strays, cells, lines)
            values = [value for value in values if value not in strays]
        self.spellings = fitting
        if fitting and fitting[0].kind == "number":
            self._see_numbers(set(values), cells, lines)
        elif LIST in fitting:
            self._see_lists(values)

    def _part_strays(self, values: list[str]) -> tuple[list[Spelling], set[str]]:
        """Return the spellings of most of the column, if any, and the values that stray."""
        sample = values[:: max(len(values) // _SAMPLE, 1)]
        scores = {s: sum(s.fits([value]) for value in sample) for s in self.spellings}
        best = max(scores.values())
        spellings = [spelling for spelling, score in scores.items() if score == best]
        strays = set(values)
        if best or self.values > len(values):
            strays = {value for value in strays if not spellings[0].fits([value])}
        self.strays += sum(value in strays for value in values)
        rest = set(values) - strays
        is_usual = 2 * self.strays <= self.values
        return [s for s in spellings if is_usual and s.fits(rest)], strays

    def _see_numbers(
        self, values: set[str], cells: Sequence[str | None], lines: Sequence[int]
    ) -> None:
        text = joined(values)
        self.may_be_serial_dates = self.may_be_serial_dates and SERIAL_DATE.fits(values)
        self.marks.update(mark for mark in ".," if mark in text)
        if self.marks and not self.first_marked:
            self.first_marked = _first({v for v in values if "." in v or "," in v}, cells, lines)
        found: dict[str, set[str]] = {}
        for spelling in self.spellings:
            plain = spelling.convert(text) if spelling.convert else text
            if plain not in found:
                found[plain] = number_types(plain.split("\0")[:-1])
            self._number_types[spelling] &= found[plain]

    def _see_lists(self, values: list[str]) -> None:
        assert LIST.convert is not None
        for start in range(0, len(values), _SAMPLE):
            texts = list(map(LIST.convert, values[start : start + _SAMPLE]))
            lengths = (text.count(",") + bool(text.strip("[] \n")) for text in texts)
            elements = [] if self.lists.is_settled else _ELEMENT.findall(",".join(texts))
            try:
                numbers = np.array(elements, np.float64)
            except ValueError:  # such as "...", which loading reports with its line
                elements = [element for element in elements if _is_number(element)]
                numbers = np.array(elements, np.float64)
            self._element_types &= _element_types(elements)
            self.lists.see(lengths, numbers)
            self.lists.has_fractions = "bigint" not in self._element_types

    def type_as(self, spelling: Spelling) -> str:
        if spelling.kind == "number":
            return next(type for type in NUMBER_TYPES if type in self._number_types[spelling])
        return self._list_type() if spelling is LIST else spelling.kind

    def _list_type(self) -> str:
        if not self.lists.usual_length:
            return "jsonb"
        if dimensions := self.lists.dimensions:
            return f"vector({dimensions})"
        return next(type for type in NUMBER_TYPES if type in self._element_types) + "[]"


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _element_types(elements: list[str]) -> set[str]:
    """Return the types that hold these numbers. In a list, a trailing zero is only padding."""
    if not re.search(r"[^-\d\0]", joined(elements)):
        return number_types(elements)
    long = [re.sub(r"(\.\d+?)0+\Z", r"\1", text) for text in elements if len(text) > 15]
    return number_types(long) - {"bigint"}


def _first(
    wanted: set[str] | frozenset[str], cells: Sequence[str | None], lines: Sequence[int]
) -> Cell | None:
    pairs = zip(lines, cells, strict=True) if wanted else ()
    return next((Cell(line, cell) for line, cell in pairs if cell and cell in wanted), None)
