"""Find where statements end, without parsing them."""

from sqlvec.sql.parser.tokenizer import scan


def split_statements(text: str) -> tuple[list[str], str]:
    """Return the statements that a semicolon ends, and the unfinished rest: "" if there is none.

    Each is a slice of `text` that starts at its first token, so comments before it are left out.
    As in psql, a semicolon ends nothing inside parentheses or a `BEGIN ATOMIC` body.

    >>> split_statements("SELECT ';'; -- done\\nSELECT (")
    (["SELECT ';';"], 'SELECT (')
    """
    tokens, complete, _ = scan(text)
    statements = []
    start = None
    parentheses = blocks = 0
    previous = ""
    for token in tokens:
        word = text[token.start : token.end + 1].lower() if token.end - token.start < 6 else ""
        if word == ";" and not parentheses and not blocks:
            if start is not None:
                statements.append(text[start : token.end + 1])
            start = None
        elif start is None:
            start = token.start
        if word in ("(", ")"):
            parentheses = max(parentheses + (1 if word == "(" else -1), 0)
        elif (previous, word) == ("begin", "atomic") or (blocks and word == "case"):
            blocks += 1
        elif blocks and word == "end":
            blocks -= 1
        previous = word
    if start is not None:
        return statements, text[start:]
    return statements, "" if complete else text[tokens[-1].end + 1 if tokens else 0 :].lstrip()
