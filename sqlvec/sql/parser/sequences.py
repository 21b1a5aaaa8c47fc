"""The options of sequences and identity columns."""

from typing import Any

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.type_names import type_name
from sqlvec.types.integers import INT8

_NUMBERED = (
    "start with", "start", "increment by", "increment", "minvalue", "maxvalue", "cache",
    "restart with",
)  # fmt: skip
_NUMBERS = {phrase.split()[0] for phrase in _NUMBERED}


def sequence_option(reader: Reader) -> tuple[str, Any] | None:
    """Read the name of one of `SequenceOptions.numbers` or of another field, and its value."""
    if phrase := reader.choose(*_NUMBERED):
        return phrase.split()[0], INT8.parse(reader.number())
    if reader.accept("restart"):
        return "restart", INT8.parse(reader.number()) if reader.at_number() else None
    if phrase := reader.choose("no minvalue", "no maxvalue"):
        return phrase.removeprefix("no "), None
    if phrase := reader.choose("cycle", "no cycle"):
        return "cycle", phrase == "cycle"
    if reader.accept("as"):
        return "type", type_name(reader)
    if reader.accept("owned by"):
        return "owned_by", () if reader.accept("none") else reader.dotted_name()
    if reader.accept("sequence name"):
        return "name", reader.qualified_name()
    return None


def gather_options(options: list[tuple[str, Any]]) -> s.SequenceOptions:
    if len(dict(options)) < len(options):
        raise errors.SqlSyntaxError("conflicting or redundant options")
    numbers = tuple(option for option in options if option[0] in _NUMBERS)
    return s.SequenceOptions(numbers, **{k: v for k, v in options if k not in _NUMBERS})


def sequence_options(reader: Reader, required: bool = False) -> s.SequenceOptions:
    options = list(iter(lambda: sequence_option(reader), None))
    if required and not options:
        raise reader.error()
    return gather_options(options)


def generated_always(reader: Reader) -> bool:
    return reader.one_of("always", "by default") == "always"


def identity(reader: Reader) -> s.Identity:
    """Read what follows GENERATED."""
    always = generated_always(reader)
    reader.expect("as identity")
    if not reader.at("("):
        return s.Identity(always, s.SequenceOptions())
    return s.Identity(always, reader.enclosed(lambda r: sequence_options(r, required=True)))
