"""What could come next at the cursor: a plain function of the text and the database's names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlvec.repl.backslash import COMMANDS, FORMATS
from sqlvec.repl.listings import KINDS
from sqlvec.repl.vocabulary import Relation, Vocabulary

_TOKEN = re.compile(r"""--.*|/\*(?s:.*?)(?:\*/|\Z)|'[^']*'?|"[^"\n]*"?|[\w$]+|::|\S""")
_BACKSLASH = re.compile(
    r"\\(?P<name>[^\s\\]*)(?:\s+(?P<before>(?:[^\s\\]+\s+)*)(?P<word>[^\s\\]*))?\Z"
)
_STATEMENTS = (
    "ALTER TABLE,ANALYZE,BEGIN,COMMENT ON,COMMIT,COPY,CREATE,DELETE FROM,DROP,EXPLAIN,INSERT INTO,"
    "MERGE INTO,REFRESH MATERIALIZED VIEW,REINDEX,RELEASE,RESET,ROLLBACK,SAVEPOINT,SELECT,SET,SHOW,"
    "TABLE,TRUNCATE,UPDATE,VACUUM,VALUES,WITH"
)
_OBJECTS = "EXTENSION,FUNCTION,INDEX,MATERIALIZED VIEW,SCHEMA,SEQUENCE,TABLE,TYPE,UNIQUE INDEX,VIEW"
_KEYWORDS = (
    "ADD COLUMN,ALL,AND,ANY,ARRAY,AS,ASC,BETWEEN,BY,CASCADE,CASE,CAST,CHECK,COALESCE,COLUMN,"
    "CONSTRAINT,CROSS JOIN,DEFAULT,DELETE,DESC,DISTINCT,DO NOTHING,DO UPDATE,DROP,ELSE,END,EXCEPT,"
    "EXISTS,FALSE,FILTER,FOREIGN KEY,FROM,FULL JOIN,GENERATED ALWAYS AS,GROUP BY,HAVING,IF EXISTS,"
    "IF NOT EXISTS,ILIKE,IN,INSERT,INTERSECT,INTO,IS,JOIN,LATERAL,LEFT JOIN,LIKE,LIMIT,NOT,NULL,"
    "NULLS FIRST,NULLS LAST,OFFSET,ON,ON CONFLICT,OR,ORDER BY,OVER,PARTITION BY,PRIMARY KEY,"
    "REFERENCES,RENAME,RETURNING,SELECT,SET,STORED,THEN,TO,TRUE,UNION,UNIQUE,UPDATE,USING,VALUES,"
    "WHEN,WHERE,WITH"
)
_RESERVED = set(re.split("[ ,]", f"{_KEYWORDS},INNER,RIGHT,NATURAL,FOR,WINDOW".lower()))
_BEFORE_TABLE = {"from", "join", "into", "update", "table", "truncate", "copy", "references"}
_BEFORE_TABLE |= {"view", "vacuum", "analyze", "lock", "only"}
_CLAUSES = {"select", "from", "where", "by", "having", "set", "returning", "values", "limit"}
_LISTED_KINDS = {"dt": "r", "di": "i", "dv": "v", "dm": "m", "ds": "S", "d": "rivmS", "copy": "rv"}


class Suggestion(NamedTuple):
    text: str
    kind: str  # shown beside it


def suggest(text: str, cursor: int, known: Vocabulary) -> tuple[str, list[Suggestion]]:
    """Return the start of a word that is before the cursor, and what it could become."""
    tokens = list(_TOKEN.finditer(text[:cursor]))
    line_start = text.rfind("\n", 0, cursor) + 1
    if slashes := [t.start() for t in tokens if t[0] == "\\" and t.start() >= line_start]:
        command = _BACKSLASH.match(text[slashes[-1] : cursor])
        word, found = _for_backslash(command, known) if command else ("", [])
    else:
        last = tokens[-1][0] if tokens and tokens[-1].end() == cursor else ""
        if last.startswith(("'", "--", "/*")) or last[:1].isdigit():
            return "", []
        word = last if re.match(r'[\w"]', last) else ""
        before = _words(token[0] for token in tokens[: len(tokens) - bool(word)])
        before = before[len(before) - [*reversed(before), ";"].index(";") :]
        after = _words(_TOKEN.findall(text, cursor))
        if before[:1] in (["set"], ["show"], ["reset"]) and before[-1] == ".":
            word, before = f"{before[-2]}.{word}", before[:-2]
        found = _for_sql(before, [*before, "", *after[: [*after, ";"].index(";")]], known)
    start = word.lstrip('"').lower()
    fitting = (each for each in found if each.text.lstrip('"').lower().startswith(start))
    is_lower = word.islower()
    cased = (s._replace(text=s.text.lower()) if is_lower and not s.kind else s for s in fitting)
    return word, list({each.text: each for each in cased}.values())


def _words(tokens: Iterable[str]) -> list[str]:
    return [t if t[0] == '"' else t.lower() for t in tokens if not t.startswith(("--", "/*"))]


def _each(texts: Iterable[str], kind: str) -> list[Suggestion]:
    return [Suggestion(text, kind) for text in texts]


def _keywords(listed: str) -> list[Suggestion]:
    return _each(listed.split(","), "")


def _for_backslash(command: re.Match[str], known: Vocabulary) -> tuple[str, Iterable[Suggestion]]:
    name, before = command["name"].rstrip("+S"), (command["before"] or "").split()
    if command["word"] is None:
        described = [Suggestion(f"\\{n}", "describe") for n in _LISTED_KINDS if n != "copy"]
        others = [Suggestion(f"\\{n}", c.summary[:40]) for n, c in COMMANDS.items() if c.summary]
        return command[0], described + others
    found: Iterable[Suggestion] = []
    if name in _LISTED_KINDS and not before:
        found = _relations(known, _LISTED_KINDS[name])
    elif name == "pset":
        options = ("expanded", "format", "null", "pager", "tuples_only")
        found = _each(FORMATS if before == ["format"] else () if before else options, "option")
    elif name in ("x", "t", "timing"):
        found = _each(("on", "off", *["auto"] * (name == "x")), "option")
    return command["word"], found


def _relations(known: Vocabulary, kinds: str) -> Iterator[Suggestion]:
    for relation in known.relations:
        if relation.kind in kinds:
            name = relation.name if relation.is_visible else f"{relation.schema}.{relation.name}"
            yield Suggestion(name, KINDS[relation.kind])


def _for_sql(before: list[str], statement: list[str], known: Vocabulary) -> Iterable[Suggestion]:
    while before[:1] == ["explain"] and before[1:2] != ["("]:
        if not (before := before[1 + (before[1:2] == ["analyze"]) :]):
            return _keywords(f"ANALYZE,{_STATEMENTS}")
    if not before:
        return _keywords(_STATEMENTS)
    last = next((w for w in reversed(before) if w not in ("if", "not", "exists")), "")
    last = last if before[0] in ("drop", "alter") else before[-1]
    scope = _scope(statement, known)
    if last == "." and len(before) > 1:
        if (relation := scope.get(before[-2].strip('"'))) is not None:
            return _columns([relation])
        inside = [r for r in known.relations if r.schema == before[-2] and r.kind in "rvm"]
        return [Suggestion(relation.name, KINDS[relation.kind]) for relation in inside]
    if before in (["create"], ["drop"], ["alter"]):
        return _keywords(_OBJECTS)
    if before[0] in ("set", "show", "reset") and set(before[1:]) <= {"local", "session"}:
        return _each(known.settings, "setting")
    if before[0] == "create" and "index" in before[:3]:
        return _for_index(before, scope, known)
    if last in ("index", "sequence"):
        return _relations(known, "i" if last == "index" else "S")
    if _wants_type(before):
        return _each(known.types, "type")
    clause = next((word for word in reversed(before) if word in _CLAUSES), "")
    if last in _BEFORE_TABLE or (last == "," and clause == "from"):
        local = _each(_common_tables(statement), "query")
        return [
            *local,
            *_relations(known, "rvm"),
            *_each(known.functions * (last == "from"), "function"),
        ]
    if (table := _column_list_of(before)) in scope:
        return _columns([scope[table]])
    has_operand = last not in _RESERVED and (last == ")" or last[0] in "'\"_" or last[0].isalnum())
    if has_operand and last != "set":
        return _keywords(_KEYWORDS)
    relations = list(scope.values()) or [
        r for r in known.relations if r.kind in "rvm" and r.is_visible and r.schema != "pg_catalog"
    ]
    names = [*_columns(relations), *_each(scope, "table")]
    return [*names, *_keywords(_KEYWORDS), *_each(known.functions, "function")]


def _columns(relations: Iterable[Relation]) -> list[Suggestion]:
    return [Suggestion(*column) for relation in relations for column in relation.columns.items()]


def _open_parentheses(words: Sequence[str]) -> list[int]:
    positions: list[int] = []
    for at, word in enumerate(words):
        positions = [*positions, at] if word == "(" else positions[: -1 if word == ")" else None]
    return positions


def _column_list_of(before: list[str]) -> str | None:
    """Return the table whose columns are being listed, as after INSERT INTO."""
    at = (_open_parentheses(before) or [0])[-1]
    is_list = at > 1 and before[at - 2] in ("into", "copy", "references", ".")
    return before[at - 1].strip('"') if is_list else None


def _wants_type(before: list[str]) -> bool:
    opened = _open_parentheses(before)
    if before[-1] == "::" or (before[0] == "alter" and before[-1] == "type"):
        return True
    if before[-1] == "as":
        return bool(opened) and before[opened[-1] - 1] == "cast"
    if before[0] == "alter":
        return before[-3:-1] == ["add", "column"] or (
            before[-2:-1] == ["add"] and before[-1] not in _RESERVED
        )
    is_definition = before[0] == "create" and "table" in before[:4] and "select" not in before
    return is_definition and len(opened) == 1 and before[-2] in "(," and before[-1] not in _RESERVED


def _for_index(
    before: list[str], scope: dict[str, Relation], known: Vocabulary
) -> Iterable[Suggestion]:
    if before[-1] == "on":
        return _relations(known, "rm")
    if before[-1] == "using":
        return _each(sorted({each.method for each in known.operator_classes}), "index method")
    columns = _columns(scope.values())
    if not (opened := _open_parentheses(before)):
        return [*(columns if "where" in before else ()), *_keywords("ON,USING,INCLUDE,WITH,WHERE")]
    if before[opened[0] - 1] == "with":
        return _each(("m", "ef_construction", "lists"), "option")
    if before[-1] in "(," or len(opened) > 1:
        return [*columns, *_each(known.functions, "function")]
    method = before[before.index("using") + 1] if "using" in before else "btree"
    classes = [each for each in known.operator_classes if each.method == method]
    type = dict(columns).get(before[-1], "").partition("(")[0]
    fitting = [each for each in classes if each.type == type]
    return _each((each.name for each in fitting or classes), "operator class")


def _common_tables(statement: list[str]) -> list[str]:
    triples = zip(statement, statement[1:], statement[2:], strict=False)
    return [name for name, *rest in triples if rest == ["as", "("] and statement[0] == "with"]


def _scope(statement: list[str], known: Vocabulary) -> dict[str, Relation]:
    """Return the tables that the statement names, by their aliases."""
    scope: dict[str, Relation] = {}
    words, clause = [*statement, "", "", "", ""], ""
    for at, word in enumerate(statement):
        clause = word if word in _CLAUSES else clause
        if word not in {*_BEFORE_TABLE, "using", "on"} and (word, clause) != (",", "from"):
            continue
        is_qualified = words[at + 2] == "."
        schema, name = words[at + 1], words[at := at + (3 if is_qualified else 1)].strip('"')
        for relation in known.relations:
            is_there = relation.schema == schema if is_qualified else relation.is_visible
            if is_there and relation.name.strip('"') == name and relation.kind in "rvm":
                alias = words[at + 1 + (words[at + 1] == "as")]
                is_alias = re.match(r'[\w"]', alias) and alias not in _RESERVED
                scope[alias.strip('"') if is_alias else name] = relation
    return scope
