r"""The lists of `\dt` and its kin."""

from __future__ import annotations

import re

import sqlvec
from sqlvec.repl.arguments import Mistake

HELP = (
    ("d [NAME]", "describe a table, view, index or sequence, or list them"),
    ("dt [PATTERN]", "list tables; add + for sizes and comments, or S for the system's"),
    ("di [PATTERN]", "list indexes"),
    ("dv [PATTERN]", "list views; \\dm, materialized views; \\ds, sequences"),
    ("df [PATTERN]", "list functions; \\dT, types; \\dn, schemas; \\dx, extensions"),
)
KINDS = {"r": "table", "i": "index", "v": "view", "m": "materialized view", "S": "sequence"}
_LETTERS = dict(zip("tivms", KINDS, strict=True))
_PATTERN_PIECE = re.compile(r'"((?:[^"]|"")*)"?|.', re.DOTALL)
_WILDCARDS = {"*": ".*", "?": ".", "$": r"\$"}

_RELATIONS = """
SELECT n.nspname AS "Schema", c.relname AS "Name", CASE c.relkind {kinds} END AS "Type",
       pg_get_userbyid(c.relowner) AS "Owner" {more}
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     LEFT JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid
     LEFT JOIN pg_catalog.pg_class t ON t.oid = i.indrelid
     LEFT JOIN pg_catalog.pg_am a ON a.oid = c.relam
WHERE c.relkind IN ({wanted}) AND {condition} ORDER BY 1, 2
"""
_PERSISTENCE = """CASE c.relpersistence WHEN 't' THEN 'temporary' WHEN 'u' THEN 'unlogged'
                  ELSE 'permanent' END AS "Persistence\""""
# What is listed, the query, the name that a pattern matches, and the test of being on the path.
_OTHERS = {
    "n": (
        "schemas",
        """SELECT n.nspname AS "Name", pg_get_userbyid(n.nspowner) AS "Owner"
           FROM pg_catalog.pg_namespace n WHERE {} ORDER BY 1""",
        "n.nspname",
        "true",
    ),
    "f": (
        "functions",
        """SELECT n.nspname AS "Schema", p.proname AS "Name",
                  pg_get_function_result(p.oid) AS "Result data type",
                  pg_get_function_arguments(p.oid) AS "Argument data types",
                  CASE p.prokind WHEN 'a' THEN 'agg' WHEN 'w' THEN 'window'
                       ELSE 'func' END AS "Type"
           FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
           WHERE {} ORDER BY 1, 2, 4""",
        "p.proname",
        "pg_function_is_visible(p.oid)",
    ),
    "T": (
        "data types",
        """SELECT n.nspname AS "Schema", format_type(t.oid, NULL) AS "Name",
                  obj_description(t.oid, 'pg_type') AS "Description"
           FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
           WHERE t.typrelid = 0 AND t.typcategory <> 'A' AND {} ORDER BY 1, 2""",
        "t.typname",
        "pg_type_is_visible(t.oid)",
    ),
    "x": (
        "installed extensions",
        """SELECT e.extname AS "Name", e.extversion AS "Version", n.nspname AS "Schema"
           FROM pg_catalog.pg_extension e JOIN pg_catalog.pg_namespace n ON n.oid = e.extnamespace
           WHERE {} ORDER BY 1""",
        "e.extname",
        "true",
    ),
}


def matching(pattern: str, name: str, visible: str, system: bool) -> tuple[str, list[str]]:
    """Return a condition and its parameters, for a psql pattern. The schema is to be called `n`."""
    parts = [""]
    for piece in _PATTERN_PIECE.finditer(pattern):
        if piece[0] == ".":
            parts.append("")
        elif piece[1] is not None:
            parts[-1] += re.sub(r"[^\w\s]", r"\\\g<0>", piece[1].replace('""', '"'))
        else:
            parts[-1] += _WILDCARDS.get(piece[0], piece[0].lower())
    if len(parts) > 2:
        raise Mistake(f"improper qualified name (too many dotted names): {pattern}")
    conditions = [visible if len(parts) == 1 else "n.nspname ~ ?", f"{name} ~ ?"]
    if not pattern and not system:
        hidden = "^pg_" if name == "n.nspname" else "^pg_(catalog|toast)$"
        conditions.append(f"n.nspname !~ '{hidden}' AND n.nspname <> 'information_schema'")
    return " AND ".join(conditions), [f"^({part or '.*'})$" for part in parts]


def listing(
    db: sqlvec.Connection, letters: str, pattern: str, verbose: bool, system: bool
) -> tuple[str, sqlvec.Cursor]:
    """Return what is listed, in words, and a cursor over the list."""
    if letters in _OTHERS:
        what, sql, name, visible = _OTHERS[letters]
        condition, parameters = matching(pattern, name, visible, system or letters == "x")
        return what, db.execute(sql.format(condition), parameters)
    kinds = {_LETTERS[letter] for letter in letters or "tvms"}
    more = ['t.relname AS "Table"'] * ("i" in kinds)
    if verbose:
        more += [_PERSISTENCE, *['a.amname AS "Access method"'] * bool(kinds & set("rim"))]
        more += ['pg_size_pretty(pg_table_size(c.oid)) AS "Size"']
        more += ["obj_description(c.oid, 'pg_class') AS \"Description\""]
    condition, parameters = matching(pattern, "c.relname", "pg_table_is_visible(c.oid)", system)
    sql = _RELATIONS.format(
        kinds=" ".join(f"WHEN '{kind}' THEN '{word}'" for kind, word in KINDS.items()),
        more="".join(f", {column}" for column in more),
        wanted=", ".join(f"'{kind}'" for kind in sorted(kinds)),
        condition=condition,
    )
    what = "relation" if len(kinds) > 1 else KINDS[kinds.pop()]
    return what + ("es" if what == "index" else "s"), db.execute(sql, parameters)
