"""The one parser of text search, and the kinds of token that it knows."""

from sqlvec import errors
from sqlvec.catalog.system.registration import rows_function
from sqlvec.types.integers import INT4, OID
from sqlvec.types.text import TEXT

PARSER = 3722
# PostgreSQL's kinds of token, numbered from 1.
TOKEN_TYPES = {
    "asciiword": "Word, all ASCII",
    "word": "Word, all letters",
    "numword": "Word, letters and digits",
    "email": "Email address",
    "url": "URL",
    "host": "Host",
    "sfloat": "Scientific notation",
    "version": "Version number",
    "hword_numpart": "Hyphenated word part, letters and digits",
    "hword_part": "Hyphenated word part, all letters",
    "hword_asciipart": "Hyphenated word part, all ASCII",
    "blank": "Space symbols",
    "tag": "XML tag",
    "protocol": "Protocol head",
    "numhword": "Hyphenated word, letters and digits",
    "asciihword": "Hyphenated word, all ASCII",
    "hword": "Hyphenated word, all letters",
    "url_path": "URL path",
    "file": "File or path name",
    "float": "Decimal notation",
    "int": "Signed integer",
    "uint": "Unsigned integer",
    "entity": "XML entity",
}


@rows_function("ts_token_type", [OID], tokid=INT4, alias=TEXT, description=TEXT)
@rows_function("ts_token_type", [TEXT], tokid=INT4, alias=TEXT, description=TEXT)
def _token_types(parser: int | str) -> list[tuple[int, str, str]]:
    if parser not in (PARSER, "default", "pg_catalog.default"):
        raise errors.UndefinedObject(f'text search parser "{parser}" does not exist')
    return [(number, *token) for number, token in enumerate(TOKEN_TYPES.items(), 1)]
