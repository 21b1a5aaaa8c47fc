"""The rows of a JSON file that is one object."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw as Number

from sqlvec import errors
from sqlvec.integrations.files.source import shown

_AS_ONE_ROW = "To make it a single row, give --format jsonl."


def is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def rows_of(whole: dict[str, Any], file: str) -> tuple[list[Any], str]:
    """Return the rows of an object, and a note on how they were found.

    What may be several tables is refused.
    """
    values = list(whole.values())
    tables = [key for key, value in whole.items() if is_table(value)]
    if len(tables) == 1:
        others = _listed([key for key in whole if key not in tables])
        left_out = f" Beside it, {others} went unread. {_AS_ONE_ROW}" if others else ""
        return whole[tables[0]], f'The rows are those under "{tables[0]}".{left_out}'
    if tables:
        raise _doubt(f"{file} holds several lists of rows, under {_listed(tables)}")
    if (rows := _split(whole) or _by_column_and_label(whole)) is not None:
        return rows, f"{file} was read as pandas writes a DataFrame."
    if len(values) > 1 and _are_records(values):
        return _labelled(list(whole), values), f"Each key of {file} became a row. {_AS_ONE_ROW}"
    lengths = {len(value) if isinstance(value, list) else 0 for value in values}
    if len(values) > 1 and len(lengths) == 1 and lengths.pop() > 1:
        if all(isinstance(item, Number) for value in values for item in value):
            raise _doubt(f"the lists of numbers in {file} may be columns, or a vector for each key")
        rows = [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
        return rows, f"Each list in {file} became a column. {_AS_ONE_ROW}"
    return [whole], f"{file} is a single object, so it became a single row."


def _split(whole: dict[str, Any]) -> list[Any] | None:
    """Return the rows of what pandas writes for orient="split", or None."""
    names, data = whole.get("columns"), whole.get("data")
    if not (isinstance(names, list) and isinstance(data, list)):
        return None
    labels = whole.get("index", range(len(data)))
    if (
        whole.keys() - {"columns", "index", "data"}
        or not (isinstance(labels, list | range) and len(labels) == len(data))
        or len(set(names := list(map(_text, names)))) < len(names)
        or not all(isinstance(row, list) and len(row) == len(names) for row in data)
    ):
        return None
    rows = [dict(zip(names, row, strict=True)) for row in data]
    return _labelled(list(map(_text, labels)), rows)


def _by_column_and_label(whole: dict[str, Any]) -> list[Any] | None:
    """Return the rows of what pandas writes by default, or None."""
    indexes = {tuple(value) if isinstance(value, dict) else () for value in whole.values()}
    if len(indexes) != 1 or not (labels := indexes.pop()) or not all(map(str.isdigit, labels)):
        return None
    return _labelled(labels, [{key: each[at] for key, each in whole.items()} for at in labels])


def _are_records(values: Sequence[Any]) -> bool:
    """Return whether the values are rows.

    The sections of one object, unlike rows, have no key in common.
    """
    if not all(isinstance(value, dict) for value in values):
        return False
    return len(set().union(*values)) < sum(map(len, values))


def _labelled(labels: Sequence[str], rows: list[dict[str, Any]]) -> list[Any]:
    """Make the labels the first column, unless they only count the rows or repeat their ids."""
    ids = [_text(row.get("id")) for row in rows]
    if list(labels) in (ids, list(map(str, range(len(rows))))):
        return rows
    name, taken = "id", {key.lower() for key in set().union(*rows)}
    while name in taken:
        name = "key" if name == "id" else name + "_"
    are_numbers = all(x.isascii() and x.isdigit() and (x == "0" or x[0] != "0") for x in labels)
    keys = map(Number, labels) if are_numbers else labels
    return [{name: key, **row} for key, row in zip(keys, rows, strict=True)]


def _text(value: Any) -> str:
    return bytes(value).decode() if isinstance(value, Number) else str(value)


def _listed(keys: Sequence[str]) -> str:
    return ", ".join(map(shown, keys[:5])) + " and more" * (len(keys) > 5)


def _doubt(problem: str) -> errors.Error:
    hint = f"Save an array with an object for each row. {_AS_ONE_ROW}"
    return errors.BadCopyFileFormat(problem, hint=hint)
