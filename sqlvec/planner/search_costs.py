"""What each way to run a search costs, in nanoseconds. The choice is made on every run."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sqlvec.types.base import OBJECT, Type

EXACT, FILTER_FIRST, ANN_FIRST = "exact scan", "filter-then-ANN", "ANN-then-filter"

FEWEST_ROWS = 256  # a smaller table is scanned exactly
MOST_NEIGHBOURS = 4096  # and so is any for a larger k


@dataclass(frozen=True)
class SearchCosts:
    dimensions: int
    tested_row: float  # to test the filter on a row picked from anywhere
    scanned_row: float  # and on one in a scan

    @staticmethod
    def of(dimensions: int, filtered: Iterable[Type]) -> "SearchCosts":
        """For a filter that reads columns of these types."""
        weights = [3 if type.dtype == OBJECT else 1 for type in filtered]
        return SearchCosts(dimensions, 15 * sum(weights), 1.5 * sum(weights))

    def walk(self, effort: float, unlinked: int) -> float:
        if math.isinf(effort):
            return math.inf
        return effort * (500 + self.dimensions + self.tested_row) + self.scan_all(unlinked)

    def scan_all(self, entries: int) -> float:
        """Of reading codes in the order in which they lie."""
        return entries * (3 + self.dimensions / 64)

    def scan(self, matches: float, indexed: float | None, rows: int) -> float:
        """Of finding the `matches`, among `indexed` rows if an index serves, and scoring them."""
        finding = rows * self.scanned_row if indexed is None else indexed * 2
        if indexed is not None and indexed > matches:
            finding += indexed * self.tested_row
        return finding + matches * (10 + self.dimensions / 24)
