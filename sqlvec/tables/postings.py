"""Inverted entries: making them from values, and finding the rows of a `Match` among them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count

import numpy as np

from sqlvec.storage.entries import Entries, successor
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.types.base import Array, Type, Value, bytes_key
from sqlvec.types.column import Column
from sqlvec.types.operator_classes import Graded, Match, OperatorClass, Term

# One key of an index: its operator class, its type, and its rows as slots beside values.
InvertedKey = tuple[OperatorClass | None, Type, Iterable[tuple[Array, Column]]]


def entry_key(position: int, entry: bytes) -> bytes:
    return bytes([position]) + bytes_key(entry)


def term_range(position: int, term: Term) -> tuple[bytes, bytes | None]:
    key = entry_key(position, term.entry)
    prefix = key[:-2] if term.prefix else key  # less its terminator
    return prefix, successor(prefix)


def entries_of(operator_class: OperatorClass | None, type: Type, value: Value) -> set[bytes]:
    if value is None or operator_class is None or operator_class.entries is None:
        return set()
    return set(operator_class.entries(type, value))


def inverted_entries(index_keys: Sequence[InvertedKey]) -> Entries:
    keys: list[bytes] = []
    which, owners = [], []
    for position, (operator_class, type, parts) in enumerate(index_keys):
        numbers: dict[bytes, int] = defaultdict(count(len(keys)).__next__)
        for slots, column in parts:
            entries = [entries_of(operator_class, type, value) for value in column.tolist()]
            flat = map(numbers.__getitem__, chain.from_iterable(entries))
            which.append(np.fromiter(flat, np.int64))
            owners.append(np.repeat(slots, list(map(len, entries))))
        keys += [entry_key(position, entry) for entry in numbers]
    return Entries.of(keys, np.concatenate(owners), np.concatenate(which))


def matching(match: Match, slots_of: Callable[[Term], Array], end: int) -> Array | None:
    """Return the ascending slots that match, or None for all. `slots_of` gives those of a term."""
    if isinstance(match, Term):
        return np.unique(slots_of(match)) if match.prefix else slots_of(match)
    if isinstance(match, Graded):
        return _graded(match, slots_of)
    found = [matching(part, slots_of, end) for part in match.parts]
    lists = sorted((slots for slots in found if slots is not None), key=len)
    needed = match.count - (len(found) - len(lists))
    if needed <= 0:
        return None
    if needed < len(lists):
        every = np.concatenate(lists)
        if len(every) * 16 > end:
            return np.flatnonzero(np.bincount(every) >= needed)
        slots, counts = np.unique(every, return_counts=True)
        return slots[counts >= needed]
    slots = lists[0] if needed == len(lists) else NO_SLOTS
    for other in lists[1:]:
        slots = _among(slots, other)
    return slots


def _among(few: Array, many: Array) -> Array:
    if not len(few) or not len(many):
        return NO_SLOTS
    found: Array = few[many.take(many.searchsorted(few), mode="clip") == few]
    return found


def _graded(match: Graded, slots_of: Callable[[Term], Array]) -> Array:
    """Find the rows with enough parts for their grade, since the grades hold nearly every row."""
    counts = np.bincount(np.concatenate([NO_SLOTS, *map(slots_of, match.parts)]))
    slots, least, found = None, 0, [NO_SLOTS]
    for term, needed in sorted(match.grades, key=lambda grade: grade[1]):
        if slots is None or needed > least:
            slots = (
                (counts >= needed).nonzero()[0] if slots is None else slots[counts[slots] >= needed]
            )
            least = needed
        if not len(slots):
            break
        found.append(_among(slots, slots_of(term)))
    return np.sort(np.concatenate(found))
