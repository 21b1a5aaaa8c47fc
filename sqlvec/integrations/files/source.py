"""What an import needs from the reader of any format."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.lists import ListSurvey

# A batch ends at whichever comes first.
BATCH_ROWS, BATCH_BYTES = 16_384, 8 << 20
WHOLE_TYPES = ("smallint", "integer", "bigint")


@dataclass(frozen=True)
class Options:
    """How to read a file. Whatever is None is found out from the file."""

    delimiter: str | None = None
    header: int | None = None
    skip: Sequence[int] = ()
    quotes: bool | None = None
    pad: bool = False
    decimal: str | None = None
    dates: str | None = None
    encoding: str = "utf-8"
    raw: bool = False
    progress: bool = False


class Batch(NamedTuple):
    columns: dict[str, Any]  # as `db.load` takes them
    places: Sequence[int]  # the line or number of each row
    absent: Sequence[str] = ()  # for each row, 1 or 0 for whether it lacks each of `Source.partial`

    def part(self, start: int, stop: int) -> "Batch":
        columns = {name: values[start:stop] for name, values in self.columns.items()}
        return Batch(columns, self.places[start:stop], self.absent[start:stop])


class Source(ABC):
    """A file whose columns and number of rows are known."""

    unit = "row"
    has_names = True  # an array has none of its own, so it goes to the column that fits
    is_positional = False  # a row is known by its position alone, so a new table numbers them

    def __init__(self, file: Input, options: Options) -> None:
        self.file, self.options = file, options
        self.names: list[str] = []
        self.partial: list[str] = []  # the columns that some rows do not mention
        self.rows = 0
        self.notes: list[str] = []

    @abstractmethod
    def type_of(self, name: str) -> str:
        """Return the SQL type that holds all of a column's values."""

    @abstractmethod
    def batches(self, types: Mapping[str, str]) -> Iterator[Batch]:
        """Return the rows, with the named columns alone, ready to be stored as those types."""

    def lists(self, name: str) -> ListSurvey | None:
        """Return what is known of a column's lists of numbers, if it has such."""
        return None

    def place(self, number: int, column: str | None = None) -> str:
        return f"{self.file.name}, {self.unit} {number}" + (f', column "{column}"' * bool(column))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_nanoseconds(self, name: str) -> None:
        self.note(f'Column "{name}" has nanoseconds, and was cut to microseconds.')


def family(type: str) -> str:
    """Return a type without its modifier."""
    return re.sub(r"\(.*?\)", "", type)


def is_vector(type: str) -> bool:
    return family(type) in ("vector", "halfvec")


def is_text(type: str) -> bool:
    return family(type) in ("text", "character varying", "character", "name", '"char"')


def unrounded(numbers: Sequence[Any]) -> list[str | None]:
    """Return numbers as text, for a column of integers.

    It refuses "1.5", where it would round 1.5.
    """
    return [
        None if n is None else str(int(n) if math.isfinite(n) and n == int(n) else n)
        for n in numbers
    ]


def shown(value: str) -> str:
    return f'"{value}"' if len(value) <= 40 else f'"{value[:24]} … {value[-12:]}"'
