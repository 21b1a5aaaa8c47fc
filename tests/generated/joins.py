"""Seeded random joins and subqueries over small tables with NULLs and duplicates."""

import random

TABLES = {"few": 5, "some_rows": 12, "many": 30}
SCHEMA = [
    statement
    for name, rows in TABLES.items()
    for statement in (
        f"CREATE TABLE {name} (id int PRIMARY KEY, a int, b bigint)",
        f"INSERT INTO {name} SELECT n, nullif(n * 7 % {rows // 2 + 1}, 2), nullif(n % 5, 3)"
        f" FROM generate_series(1, {rows}) n",
    )
] + ["CREATE INDEX ON many (a)"]


class Generator:
    """Every relation has the columns id, a and b, so any two can be joined."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.aliases = 0

    def query(self):
        return f"SELECT count(*), sum(id), sum(a * 3 + b), count(b) FROM ({self.select(2, [])}) q"

    def pick(self, *choices):
        """One of `choices`, of which only the chosen is evaluated."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def column(self, names, columns=("id", "a", "b")):
        return f"{self.random.choice(names)}.{self.random.choice(columns)}"

    def value(self, names, depth=0):
        column = self.column(names)
        if depth and self.random.random() < 0.25:
            return self.scalar(names)
        return self.pick(column, column, column, f"coalesce({column}, 1)", f"{column} + 1", "2")

    def scalar(self, outer):
        table, alias = self.relation(0, [])
        link = self.link([alias], outer)
        result = self.pick("count(*)", f"max({alias}.b)", f"sum({alias}.a * 2)", None)
        if result is None and table in TABLES:
            result, link = f"{alias}.b", f"{alias}.id = {self.column(outer)}"
        extra = self.pick("", lambda: f" AND {self.condition([alias], 0)}")
        return f"(SELECT {result or 'count(*)'} FROM {table} {alias} WHERE {link}{extra})"

    def link(self, one, other):
        return f"{self.column(one, ('id', 'a'))} = {self.column(other, ('id', 'a'))}"

    def condition(self, names, depth):
        if depth and self.random.random() < 0.5:
            return self.pick(
                lambda: f"{self.pick('', 'NOT ')}EXISTS ({self.select(depth - 1, names)})",
                lambda: (
                    f"{self.value(names)} {self.pick('', '', 'NOT ')}IN "
                    f"(SELECT a FROM ({self.select(depth - 1, self.pick([], names))}) s)"
                ),
                lambda: f"{self.scalar(names)} > {self.random.randrange(3)}",
                lambda: f"({self.condition(names, depth)} OR {self.condition(names, 0)})",
            )
        return self.pick(
            lambda: (
                f"{self.column(names)} {self.pick('=', '<', '>', '<>')} {self.random.randrange(6)}"
            ),
            lambda: f"{self.value(names)} {self.pick('<=', '>=', '<>')} {self.value(names)}",
            lambda: f"{self.column(names)} IS {self.pick('', 'NOT ', 'NOT ')}NULL",
            lambda: f"({self.condition(names, 0)} OR {self.condition(names, 0)})",
        )

    def relation(self, depth, lateral):
        self.aliases += 1
        alias = f"t{self.aliases}"
        if depth and self.random.random() < 0.4:
            return f"{'LATERAL ' * bool(lateral)}({self.select(depth - 1, lateral)})", alias
        return self.random.choice(list(TABLES)), alias

    def select(self, depth, outer):
        source, alias = self.relation(depth, [])
        source, names = f"{source} {alias}", [alias]
        for _ in range(self.pick(0, 0, 1, 1, 2, 3) if depth else self.pick(0, 0, 1)):
            kind = self.pick("", "", "", "LEFT", "LEFT", "RIGHT", "FULL")
            lateral = self.pick([], names) if kind in ("", "LEFT") else []
            table, alias = self.relation(depth, lateral)
            extra = self.pick("", "", lambda: f" AND {self.condition([*names, alias], 0)}")  # noqa: B023
            source += f" {kind} JOIN {table} {alias} ON {self.link([alias], names)}{extra}"
            names = [*names, alias]
        terms = [self.condition(names + outer, depth) for _ in range(self.pick(0, 1, 1, 2))]
        terms += [self.link(names, outer)] if outer else []
        source += f" WHERE {' AND '.join(terms)}" if terms else ""
        key, a, b = self.column(names, ("id", "a")), self.value(names), self.value(names, depth)
        rows = f"SELECT {key} AS id, {a} AS a, {b} AS b FROM {source}"
        return self.pick(
            *[rows] * 6,
            rows.replace("SELECT", "SELECT DISTINCT", 1),
            f"{rows} ORDER BY 1, 2, 3 LIMIT 7",
            f"SELECT {key} AS id, count(*) AS a, min({a}) AS b FROM {source} GROUP BY 1",
            f"{rows} {self.pick('UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT')} SELECT * FROM few",
            f"WITH w AS ({rows}) SELECT * FROM w",
            f"SELECT id, a, sum(b) OVER (PARTITION BY id) AS b FROM ({rows}) w",
        )
