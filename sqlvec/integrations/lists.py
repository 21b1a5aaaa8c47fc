"""Whether a column of lists of numbers holds vectors, whose elements are float32, or arrays."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NAMED_AS_VECTOR = re.compile(r"embed|vector|(?<![a-z])(?:emb|vec)s?(?![a-z])|\Av\Z")
_MOST_DIMENSIONS = 16_000
_LONG = 16  # elements; few embeddings are shorter, and few records of measurements longer
_HUGE = 1e7  # from here on, a number is a time or an id
_SAMPLE = 4096  # numbers, which are enough to recognise a model's output


def is_named_as_vector(name: str) -> bool:
    return _NAMED_AS_VECTOR.search(name.lower()) is not None


class ListSurvey:
    """Learns a column's lengths and numbers, a batch at a time.

    Only what looks like a model's output is rounded to make a vector of it. Times, coordinates and
    prices are larger, or come in short lists, and stay arrays.
    """

    def __init__(self, name: str) -> None:
        self._is_named = is_named_as_vector(name)
        self.lengths: Counter[int] = Counter()
        self.is_rounded = False  # whether a vector would print some number with other digits
        self.has_fractions = False
        self._is_exact = self._is_finite = True
        self._is_wide = False  # whether the numbers came as anything but float32 or float16
        self._least = self._most = self._sum_of_sizes = 0.0
        self._count = 0

    def see(self, lengths: Iterable[int], numbers: NDArray[Any]) -> None:
        """Take note of some lists: their lengths, and all their elements."""
        self.lengths.update(lengths)
        self.has_fractions |= numbers.dtype.kind == "f"
        self._is_wide |= numbers.dtype not in (np.float32, np.float16)
        for start in range(0, numbers.size, _SAMPLE):
            if not self.is_settled:
                self._see_numbers(numbers[start : start + _SAMPLE].astype(np.float64))

    def _see_numbers(self, numbers: NDArray[np.float64]) -> None:
        self._is_finite &= bool(np.isfinite(numbers).all())
        numbers = numbers[np.isfinite(numbers)]
        self._least = min(self._least, numbers.min(initial=0))
        self._most = max(self._most, numbers.max(initial=0))
        self._count += numbers.size
        with np.errstate(over="ignore"):
            self._sum_of_sizes += np.abs(numbers).sum()
            narrow = numbers.astype(np.float32)
        if not self.is_rounded and (differs := narrow != numbers).any():
            printed = narrow[differs].astype(str).astype(np.float64)
            self._is_exact, self.is_rounded = False, bool((printed != numbers[differs]).any())

    @property
    def is_settled(self) -> bool:
        """Whether it has seen enough of a model's output that no more numbers need be parsed."""
        return self._count >= _SAMPLE and self._looks_like_embeddings

    @property
    def has_one_length(self) -> bool:
        return len(self.lengths) == 1

    @property
    def usual_length(self) -> int:
        """The commonest length of the lists that are not empty, or 0."""
        return max(filter(None, self.lengths), key=self.lengths.__getitem__, default=0)

    @property
    def _is_huge(self) -> bool:
        return max(self._most, -self._least) >= _HUGE

    def _is_typically_below(self, size: float) -> bool:
        return self._sum_of_sizes < size * self._count

    @property
    def _looks_like_embeddings(self) -> bool:
        if self.usual_length < _LONG or self._is_huge:
            return False
        is_centred = self._least < 0 < self._most and self._is_typically_below(1)
        is_regular = 2 * self.lengths[self.usual_length] >= self.lengths.total()
        return self._is_named or (self.has_fractions and is_centred and is_regular)

    @property
    def dimensions(self) -> int | None:
        """The vectors' length, or None for arrays. Among embeddings, another length is a fault."""
        length, is_small = self.usual_length, self._is_typically_below(10)
        if self._looks_like_embeddings:
            is_vector = True
        elif self._is_named:
            is_vector = is_small or not self.is_rounded
        elif not self.has_one_length or not self._is_finite:
            is_vector = False
        elif self.is_rounded:  # an image model's features are all positive, and GloVe's exceed 1
            is_vector = length >= 2 * _LONG and is_small and not self._is_huge
        elif self._is_huge:
            is_vector = not self._is_wide
        else:
            is_list = self.has_fractions or length > 1
            is_vector = is_list and (self._is_exact or is_small or length >= _LONG)
        return length if is_vector and 0 < length <= _MOST_DIMENSIONS else None
