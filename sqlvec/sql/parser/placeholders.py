"""Find a text's placeholders, even where the grammar has no room for one."""

from sqlvec.sql import syntax as s
from sqlvec.sql.parser.statements import Grammar
from sqlvec.sql.parser.tokens import Kind


def split_at_placeholders(sql: str) -> tuple[list[str], list[int], s.Script]:
    """Return the text around the placeholders, their parameters' indexes, and how those are given.

    The script has no statements.

    >>> split_at_placeholders("SET a.b = $1 -- $2")[:2]
    (['SET a.b = ', ' -- $2'], [0])
    """
    reader, texts, indexes, start = Grammar(sql, True), [], [], 0
    while (token := reader.token).kind is not Kind.END:
        if reader.at_parameter():
            texts.append(sql[start : token.start])
            start = token.end if token.kind is Kind.PARAMETER else token.start + 1
            indexes.append(reader.parameter().index)
        else:
            reader.advance()
    texts.append(sql[start:])
    if reader.style in ("format", "pyformat"):
        texts = [text.replace("%%", "%") for text in texts]
    names = tuple(reader.parameter_names)
    return texts, indexes, s.Script((), reader.style, reader.parameter_count, names)
