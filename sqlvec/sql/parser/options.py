"""Lists of options in parentheses."""

from sqlvec.sql import syntax as s
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.tokens import Kind


def option_value(reader: Reader) -> str:
    if reader.at_number():
        return reader.number()
    return reader.string() if reader.token.kind is Kind.STRING else reader.label()


def _storage_option(reader: Reader) -> tuple[str, str | None]:
    name = reader.label()
    if reader.accept("."):
        name += "." + reader.label()
    return name, option_value(reader) if reader.accept("=") else None


def storage_options(reader: Reader) -> s.Options:
    """Read `(name = value, name)`."""
    return reader.enclosed_list(_storage_option)


def optional_options(reader: Reader) -> s.Options:
    return storage_options(reader) if reader.at("(") else ()


def with_options(reader: Reader) -> s.Options:
    return storage_options(reader) if reader.accept("with") else ()


def _command_option(reader: Reader) -> tuple[str, str | None]:
    name = reader.label()
    value = None if reader.token.key in (",", ")") else option_value(reader)
    return "analyze" if name == "analyse" else name, value


def command_options(reader: Reader) -> s.Options:
    """Read `(name value, name)`, as EXPLAIN and VACUUM take them."""
    return reader.enclosed_list(_command_option)
