"""Outline a query or write for sqlglot, clause by clause.

sqlglot takes clauses in any order and lets lists be empty, so the table below says what may
follow what. It also settles when a word such as SET or VALUES is a keyword and not a name.
"""

from collections.abc import Callable
from typing import NamedTuple

from sqlvec.sql.parser import clauses as items
from sqlvec.sql.parser.calls import sort_item
from sqlvec.sql.parser.outline import Outline
from sqlvec.sql.parser.reader import Reader, make_room_for_chain, read_expression


class _Clause(NamedTuple):
    phrases: tuple[str, ...]  # that open it; with none, it is whatever comes next
    shown: str  # to sqlglot, with {} for the phrase and `x` for the first item
    read: Callable[[Reader], object] | None  # one item
    then: str  # the clauses that may follow, and "end" if the statement may end here
    more: str = ""  # how each further item is shown, if it takes a list


def _distinct_on(reader: Reader) -> object:
    return reader.enclosed_list(read_expression)


_QUERY = "select query"
_WRITES = "insert update delete merge"
_STATEMENT = f"{_WRITES} {_QUERY}"
_END = "conflict returning end"
_LIMITS = f"limit fetch offset lock {_END}"
_TAIL = f"combine order {_LIMITS}"
_FILTERS = f"where group_distinct group having window {_TAIL}"
_JOINS = "join bare_join on using"
_JOINED = f"{_JOINS} comma {_FILTERS}"
_JOIN_PHRASES = (
    "join",
    "inner join",
    *(f"{side} {join}" for side in ("left", "right", "full") for join in ("join", "outer join")),
)
_SET_OPERATORS = tuple(
    operator + quantifier
    for operator in ("union", "intersect", "except")
    for quantifier in (" all", " distinct", "")
)

_CLAUSES = {
    "with": _Clause(
        ("with recursive", "with"), "{} x as (select)", items.common_table, _STATEMENT,
        more=", x as (select)",
    ),
    "query": _Clause((), "select x", items.whole_query, _TAIL),
    "select": _Clause(
        ("select all", "select"), "select", None,
        f"distinct_on distinct into from {_FILTERS} targets",
    ),
    "distinct_on": _Clause(("distinct on",), "{} (x)", _distinct_on, "targets"),
    "distinct": _Clause(("distinct",), "{}", None, "targets"),
    "targets": _Clause((), "x", items.target, f"into from {_FILTERS}", more=", x"),
    "into": _Clause(("into",), "{} x", items.into, f"from {_FILTERS}"),
    "from": _Clause(("from",), "{} x", items.from_item, _JOINED),
    "comma": _Clause((",",), "{} x", items.from_item, _JOINED),
    "join": _Clause(_JOIN_PHRASES, "{} x", items.from_item, _JOINS),
    "bare_join": _Clause(
        ("cross join", *(f"natural {phrase}" for phrase in _JOIN_PHRASES)), "{} x",
        items.from_item, _JOINED,
    ),
    "on": _Clause(("on",), "{} x", read_expression, _JOINED),
    "using": _Clause(("using",), "{} (x)", items.join_columns, _JOINED),
    "where": _Clause(("where",), "{} x", items.condition, _FILTERS.removeprefix("where ")),
    "group_distinct": _Clause(
        ("group by distinct",), "group by x", items.distinct_group_item, f"having window {_TAIL}",
        more=", x",
    ),
    "group": _Clause(
        ("group by all", "group by"), "group by x", items.group_item, f"having window {_TAIL}",
        more=", x",
    ),
    "having": _Clause(("having",), "{} x", read_expression, f"window {_TAIL}"),
    "window": _Clause(("window",), "{} x as ()", items.named_window, _TAIL, more=", x as ()"),
    "combine": _Clause(_SET_OPERATORS, "{}", None, _QUERY),
    "order": _Clause(("order by",), "{} x", sort_item, _LIMITS, more=", x"),
    "limit": _Clause(("limit",), "{} x", items.limit, f"late_where {_LIMITS}"),
    "fetch": _Clause(("fetch",), "limit x", items.fetch, f"late_where {_LIMITS}"),
    "offset": _Clause(("offset",), "{} x", items.offset, f"late_where {_LIMITS}"),
    "late_where": _Clause(("where",), "{} x", read_expression, _LIMITS),
    "lock": _Clause(("for",), "for update of x", items.locking, _LIMITS),
    "insert": _Clause(("insert",), "insert into x", items.insert_head, f"default with {_QUERY}"),
    "default": _Clause(("default values",), "{}", None, _END),
    "conflict": _Clause(("on conflict",), "{} (x)", items.conflict_target, "nothing do_update"),
    "nothing": _Clause(("do nothing",), "{}", None, "returning end"),
    "do_update": _Clause(
        ("do update set",), "{} x = null", items.assignment, "write_where returning end",
        more=", x = null",
    ),
    "update": _Clause(("update",), "{} x", items.changed_table, "set"),
    "set": _Clause(
        ("set",), "{} x = null", items.assignment, "from write_where returning end",
        more=", x = null",
    ),
    "delete": _Clause(
        ("delete",), "delete from x", items.deleted_table,
        "delete_using write_where returning end",
    ),
    "delete_using": _Clause(("using",), "{} x", items.from_item, _JOINED),
    "merge": _Clause(("merge",), "merge into x using source on true", items.merge_head, "when"),
    "when": _Clause(
        ("when",), "when matched and x then delete", items.merge_clause, "when returning end"
    ),
    "write_where": _Clause(("where",), "{} x", items.condition, "returning end"),
    "returning": _Clause(("returning",), "{} x", items.returned, "end", more=", x"),
    "nested": _Clause((), "select from x", items.from_item, _JOINED),
}  # fmt: skip
_FIRST_WORDS = {name: {phrase.split()[0] for phrase in c.phrases} for name, c in _CLAUSES.items()}


def outline_statement(reader: Reader, writes: bool) -> Outline:
    allowed = set(_CLAUSES).difference(() if writes else _WRITES.split())
    return _outline(reader, f"with {_STATEMENT}", allowed)


def outline_joins(reader: Reader) -> Outline:
    """Outline tables joined inside parentheses, as the FROM clause of an empty SELECT."""
    return _outline(reader, "nested", {"nested", *_JOINS.split()})


def _outline(reader: Reader, first: str, allowed: set[str]) -> Outline:
    outline = Outline(reader)
    candidates = first.split()
    open_joins = 0  # those still without their ON or USING
    links = 0
    while True:
        # A JOIN without its ON would also cost sqlglot exponential time.
        if open_joins:
            candidates = _JOINS.split()
        else:
            candidates = [name for name in candidates if name not in ("on", "using")]
        name = _read_clause(reader, outline, [name for name in candidates if name in allowed])
        if name is None:
            if "end" not in candidates:
                raise reader.error()
            make_room_for_chain(links)
            return outline
        links += name in ("combine", "join", "bare_join", "comma")
        open_joins += (name == "join") - (name in ("on", "using"))
        if name in ("combine", "query"):  # there is no one SELECT for a late WHERE to filter
            allowed.discard("late_where")
        elif name == "insert":  # a WITH after it belongs to its query
            allowed.difference_update(_WRITES.split())
        candidates = _CLAUSES[name].then.split()


def _read_clause(reader: Reader, outline: Outline, candidates: list[str]) -> str | None:
    origin = reader.token
    if reader.at_end() or origin.key == ")" or ("with" not in candidates and reader.at("with")):
        return None
    for name in candidates:
        clause = _CLAUSES[name]
        phrase = reader.choose(*clause.phrases) if origin.key in _FIRST_WORDS[name] else None
        if phrase or not clause.phrases:
            break
    else:
        return None
    if outline.phrases[-1:] == ["select"] and name not in ("distinct_on", "distinct", "targets"):
        outline.add("null", origin)  # or sqlglot would take the next keyword for a column
    if clause.read is None:
        outline.add(clause.shown.format(phrase), origin)
        return name
    outline.add(clause.shown.format(phrase), origin, clause.read(reader))
    while clause.more and reader.at(","):
        outline.add(clause.more, reader.advance(), clause.read(reader))
    return name
