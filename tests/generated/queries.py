"""Random queries: joins, subqueries, groups, windows, set operations and CTEs."""

from itertools import count
from typing import NamedTuple

from tests.generated import vocabulary as words
from tests.generated.expressions import Expressions, Scope, Value, sql_name

# About the most rows that a FROM clause may make, over all the times that it is run.
ROW_BUDGET = 4000


class Relation(NamedTuple):
    sql: str
    columns: tuple[Value, ...]
    rows: int

    def named(self, alias):
        columns = tuple(column._replace(sql=f"{alias}.{column.sql}") for column in self.columns)
        return Relation(f"{self.sql} {alias}", columns, self.rows)


class Source(NamedTuple):
    """FROM and WHERE clauses."""

    sql: str
    scope: Scope  # their own columns, without those of outer queries
    identity: list[str]  # sort keys under which only identical rows tie


def result(sql, types, rows):
    return Relation(sql, tuple(Value(f"c{i}", type) for i, type in enumerate(types)), rows)


def listed(values):
    return ", ".join(value.sql for value in values)


def aliased(values):
    return ", ".join(f"{value.sql} AS c{i}" for i, value in enumerate(values))


def identity_of(relation):
    unique = [column for column in relation.columns if column.unique]
    return [key for column in unique or relation.columns for key in column.order_keys()]


def hashable(column):
    return Value(f"{column.sql}::text", "text") if column.type == "vector" else column


def deeper(scope):
    return scope._replace(nesting=max(scope.nesting - 1, 0))


class Queries(Expressions):
    def __init__(self, seed):
        super().__init__(seed)
        self.tables = []  # with the CTEs in scope
        self.numbers = count()

    @property
    def stored(self):
        """The tables, the largest last."""
        return [table for table in self.tables if table.columns[0].unique]

    def alias(self):
        return f"r{next(self.numbers)}"

    def statement(self):
        self.numbers = count()
        outermost = Scope(nesting=self.pick(0, 1, 1, 1, 2))
        if self.chance(0.06):
            return self.fallible(outermost)
        if self.chance(0.1):
            return self.look_up()
        return self.query(outermost, outermost=True).sql

    def look_up(self):
        table = self.pick(*self.tables)
        terms = self.some(lambda: self.search(self.pick(*table.columns)), 1, 1, 1, 2)
        order = self.order([self.pick(*table.columns).sql, "id"])
        ending = self.pick("", f" ORDER BY {order} LIMIT {self.pick(1, 5, 40)}")
        return f"SELECT * FROM {table.sql} WHERE {' AND '.join(terms)}{ending}"

    def fallible(self, outer):
        source = self.source(outer)
        stored = [c for c in source.scope.columns if c.stored and c.type in words.FALLIBLE]
        if not stored:
            return f"SELECT * {source.sql}"
        column = self.pick(*stored)
        scope = source.scope._replace(nesting=0)
        call = self.fill(self.pick(*words.FALLIBLE[column.type]), scope, 0, column=column)
        if self.chance(0.3):
            call = f"CASE WHEN {self.search(column)} THEN {call} END"
        return f"SELECT {column.sql}, {call} {source.sql}"

    def subquery(self, type, scope):
        outer = deeper(scope if self.chance(0.75) else Scope(nesting=scope.nesting))
        if type == "bool":
            return self.quantified(scope._replace(nesting=0), outer)
        if type == "ints":
            return f"ARRAY({self.select(outer, ['int'], limit=4).sql})"
        shape, limit = self.pick((self.plain, 1), (self.totals, None), (self.totals, None))
        return f"({self.select(outer, [type], shape, limit).sql})"

    def quantified(self, scope, outer):
        if self.chance(0.4):
            return f"({self.pick('', 'NOT ')}EXISTS ({self.query(outer).sql}))"
        values = self.some(lambda: self.value(scope, 1), 1, 1, 1, 2)
        types = [value.type for value in values]
        tests = ["IN", "IN", "NOT IN"] + ["$op {ANY|ALL}"] * (2 if len(values) == 1 else 0)
        test = self.fill(self.pick(*tests), scope, 0)
        return f"(({listed(values)}) {test} ({self.query(outer, types).sql}))"

    def query(self, outer, types=None, outermost=False):
        if self.chance(0.1):
            return self.set_operation(outer, types)
        if outer.nesting and self.chance(0.15):
            return self.with_cte(outer, types)
        return self.select(
            outer, types, items=listed if outermost and self.chance(0.5) else aliased
        )

    def set_operation(self, outer, types):
        types = types or self.some(lambda: self.pick(*self.pick(*self.tables).columns).type, 1, 2)
        sides = self.some(lambda: self.select(deeper(outer), types, normalised=True), 2, 2, 3)
        sql = f"({sides[0].sql})"
        for side in sides[1:]:
            operator = self.fill("{UNION|UNION|UNION|EXCEPT|EXCEPT|INTERSECT}{| ALL}", outer, 0)
            sql += f" {operator} ({side.sql})"
        if self.chance(0.3):
            sql += f" ORDER BY {self.order(range(1, len(types) + 1))}{self.limit()}"
        return result(sql, types, sum(side.rows for side in sides))

    def with_cte(self, outer, types):
        name = self.alias()
        if self.chance(0.35):
            body, heading = self.recursion(name), f"RECURSIVE {name}(c0, c1, c2) AS"
        else:
            body = self.query(Scope(rows=outer.rows, nesting=outer.nesting - 1))
            heading = f"{name} AS{self.pick('', ' MATERIALIZED', ' NOT MATERIALIZED')}"
        tables = self.tables
        self.tables = tables + [body._replace(sql=name)] * len(tables)
        main = self.select(deeper(outer), types)
        self.tables = tables
        return main._replace(sql=f"WITH {heading} ({body.sql}) {main.sql}")

    def recursion(self, name):
        """A walk of a few steps, from each row to the row whose id is computed from it."""
        table = self.pick(*self.stored).named("t")
        scope, type = Scope(table.columns), self.pick("int", "text", "bool", "date", "ints")
        cast = f"::{sql_name(type)}"
        first = f"SELECT t.id, 0, {self.expression(type, scope, 1)}{cast} FROM {table.sql}"
        carried = self.expression(type, Scope((*table.columns, Value("w.c2", type))), 1)
        step = self.pick("w.c0 + 1", "w.c0 / 2", "w.c0 * 2", "w.c0 % 3 + 1")
        sql = (
            f"{first} WHERE t.id < 6 UNION{self.pick('', ' ALL')} "
            f"SELECT t.id, w.c1 + 1, {carried}{cast} FROM {name} w "
            f"{self.pick('', 'LEFT ')}JOIN {table.sql} ON t.id = {step} WHERE w.c1 < 3"
        )
        return result(sql, ["int", "int", type], 20)

    def limit(self):
        return self.pick(
            f" LIMIT {self.pick(1, 3, 10, 300)}",
            f" LIMIT {self.pick(0, 2, 2, 5, 5, 20, 'ALL')} OFFSET {self.pick(0, 0, 1, 2)}",
            f" FETCH FIRST {self.pick(1, 4)} ROWS {self.pick('ONLY', 'WITH TIES')}",
        )

    def select(self, outer, types, shape=None, limit=None, normalised=False, items=aliased):
        """A SELECT with columns of `types`, or of any types if that is None."""
        source = self.source(outer)
        shapes = [self.plain] * 5 + [self.grouped] * 2 + [self.totals, self.windowed]
        shapes += [] if types else [self.expanded]  # CASE may not hold a set-returning call.
        shape = shape or self.random.choice(shapes)
        scope, featured, clauses = shape(source, outer)
        if types:
            values = [self.featuring(featured, scope, type) for type in types]
        else:
            values = featured + self.some(lambda: self.value(scope, self.pick(0, 1, 2)), 1, 1, 2)
        distinct = self.pick(*[""] * 8, "DISTINCT ", "DISTINCT ON")
        ordered = limit or distinct == "DISTINCT ON" or self.chance(0.3)
        if ordered or distinct or normalised:
            values = [value.normalised() for value in values]
        rows = scope.rows
        if ordered:
            keys = self.random.sample(range(1, len(values) + 1), len(values))
            if distinct == "DISTINCT ON":
                distinct = f"DISTINCT ON ({keys[0]}) "
            elif not distinct and scope.columns and self.chance(0.5):
                keys.insert(0, self.pick(*scope.columns).sql)
            clauses += f" ORDER BY {self.order(keys)}"
            clauses += f" LIMIT {limit}" if limit else self.pick("", self.limit, self.limit)
            if shape == self.totals:
                # PostgreSQL 18 carries WITH TIES into its shortcut for min and max, and fails.
                clauses = clauses.replace("WITH TIES", "ONLY")
        sql = f"SELECT {distinct}{items(values)} {source.sql}{clauses}"
        return result(sql, [value.type for value in values], rows)

    def featuring(self, featured, scope, type):
        """A value of `type` that uses one of `featured`, without which the shape would be lost."""
        if matching := [value for value in featured if value.type == type]:
            return self.pick(*matching)
        value = self.value(scope, self.pick(0, 1), type)
        if not featured:
            return value
        return Value(f"CASE WHEN {featured[-1].sql}::text <> '1' THEN {value.sql} END", type)

    # A shape gives the scope of the select list, values to put in it, and the clauses after WHERE.

    def plain(self, source, outer):
        scope = source.scope
        return scope._replace(columns=scope.columns * 3 + outer.columns), [], ""

    def totals(self, source, outer):
        # An aggregate of outer columns alone would belong to the outer query.
        scope = source.scope
        aggregates = self.some(lambda: self.aggregate(scope), 1, 1, 2)
        return (
            Scope(tuple(aggregates)),
            aggregates,
            " HAVING count(*) > 1" if self.chance(0.1) else "",
        )

    def grouped(self, source, outer):
        scope = source.scope._replace(nesting=0)
        keys = self.some(lambda: self.value(scope, self.pick(0, 0, 1)), 1, 1, 2)
        grouping = self.pick(*["{}"] * 8, "ROLLUP ({})", "GROUPING SETS ({}, ())")
        if grouping != "{}":
            # Whether PostgreSQL makes an omitted constant key NULL depends on how it is used.
            keys = self.some(lambda: self.pick(*scope.columns), 1, 2)
        values = [key.normalised() for key in keys] + self.some(lambda: self.aggregate(scope), 1, 2)
        groups = Scope(tuple(values), scope.rows)
        having = f" HAVING {self.condition(groups)}" if self.chance(0.25) else ""
        if self.chance(0.15):
            key = f"{self.pick(*values).sql}{self.direction()}"
            call = self.pick("rank()", "max(count(*))")
            values = [*values, Value(f"{call} OVER (ORDER BY {key})", "bigint")]
        return groups, values, f" GROUP BY {grouping.format(listed(keys))}{having}"

    def windowed(self, source, outer):
        scope = source.scope._replace(nesting=0)
        calls = self.some(lambda: self.window_over_peers(scope), 0, 1, 2)
        if not calls or self.chance(0.3):
            # Only one: two might number the same identical rows in different orders.
            calls.append(self.window_over_rows(scope, source.identity))
        return source.scope, calls, ""

    def expanded(self, source, outer):
        scope = source.scope._replace(nesting=0)
        single = [(call, types[0]) for call, types, _ in words.ROW_SOURCES if len(types) == 1]
        calls = self.some(lambda: self.pick(*single), 1, 1, 2)
        values = [Value(self.fill(call, scope, 1), type) for call, type in calls]
        return scope._replace(rows=scope.rows * 4), values, ""

    def relation(self, outer, room):
        """Something to select from, preferably of no more than `room` rows."""
        if outer.nesting and self.chance(0.3):
            inner = self.query(deeper(outer if self.chance(0.3) else outer._replace(columns=())))
            cut = ""
            if inner.rows > room:
                cut = f" ORDER BY {', '.join(identity_of(inner))} LIMIT {room}"
                inner = inner._replace(sql=f"SELECT * FROM ({inner.sql}) {self.alias()}", rows=room)
            return inner._replace(sql=f"({inner.sql}{cut})").named(self.alias())
        if self.chance(0.08):
            return self.rows_from_nothing(outer._replace(nesting=0))
        if room > 200 and self.chance(0.12):
            return self.pair(self.pick(*self.stored[:3]), self.pick(*self.stored[:3]))
        fitting = [table for table in self.tables if table.rows <= room]
        table = self.pick(*fitting) if fitting else min(self.tables, key=lambda table: table.rows)
        return table.named(self.alias())

    def pair(self, left, right):
        """Two tables joined within parentheses, or by USING within a subquery."""
        left, right = left.named(self.alias()), right.named(self.alias())
        joined = f"{left.sql} {self.pick('', 'LEFT ', 'RIGHT ', 'FULL ')}JOIN {right.sql}"
        columns = [column._replace(unique=False) for column in left.columns + right.columns]
        if self.chance(0.7):
            on = self.link(right.columns[:1], left.columns[:2])
            return Relation(f"({joined} ON {on})", tuple(columns), left.rows + right.rows)
        values = [Value("id", "int"), self.pick(*columns), self.pick(*columns)]
        sql = f"(SELECT {aliased(values)} FROM {joined} USING (id))"
        return result(sql, [v.type for v in values], left.rows + right.rows).named(self.alias())

    def rows_from_nothing(self, scope):
        if self.chance(0.3):
            types, rows = ["int", self.pick(*words.TYPES)], 3
            tuples = [listed([self.value(scope, 0, type) for type in types]) for _ in range(rows)]
            sql = f"(VALUES ({'), ('.join(tuples)}))"
        else:
            call, types, rows = self.pick(*words.ROW_SOURCES)
            sql = self.fill(call, scope, 1)
            if self.chance(0.3):
                sql, types = f"{sql} WITH ORDINALITY", [*types, "bigint"]
        bare = result(sql, types, rows)
        named = bare.named(self.alias())
        return named._replace(sql=f"{named.sql}({listed(bare.columns)})")

    def join(self, left, outer):
        """`left` joined to one more relation, and that relation."""
        kind = self.pick(*["JOIN", "LEFT JOIN"] * 4, "RIGHT JOIN", "FULL JOIN", "CROSS JOIN")
        loops = left.rows * outer.rows
        room, lateral = max(ROW_BUDGET // loops, 3), kind[0] not in "RF" and self.chance(0.25)
        integers = [column for column in left.columns if column.type == "int"]
        if lateral:
            inner = Scope(left.columns, loops, outer.nesting)
            right = self.pick(
                lambda: self.rows_from_nothing(inner._replace(nesting=0)),
                lambda: self.lateral_query(deeper(inner), room),
            )
            kind, rows, on = f"{kind} LATERAL", left.rows * right.rows, "true"
        elif integers and kind != "CROSS JOIN" and outer.rows < 50 and self.chance(0.45):
            right = self.pick(*self.stored).named(self.alias())
            rows, on = left.rows + right.rows, self.link(right.columns[:1], integers)
        else:
            right = self.relation(Scope(rows=outer.rows, nesting=outer.nesting), room)
            operator = self.pick(*["="] * 5, "<", ">=", "<>", "IS NOT DISTINCT FROM")
            keys = right.columns
            if kind == "FULL JOIN":  # which PostgreSQL runs only on an equality that it can hash
                operator, keys = "=", [hashable(column) for column in keys]
            on = self.link(keys, left.columns, operator)
            rows = left.rows * right.rows
        columns = left.columns + right.columns
        nesting = outer.nesting if rows * outer.rows < 300 else 0
        if self.chance(0.1 if kind == "JOIN" else 0.3):
            on += f" AND {self.condition(Scope(columns, rows * outer.rows, nesting))}"
        sql = f"{left.sql} {kind} {right.sql}" + ("" if "CROSS" in kind else f" ON {on}")
        return Relation(sql, columns, rows), right

    def lateral_query(self, outer, room):
        inner = self.select(outer, None, limit=self.pick(None, 1, 2) if room > 20 else 2)
        return inner._replace(sql=f"({inner.sql})").named(self.alias())

    def source(self, outer):
        room = max(ROW_BUDGET // outer.rows, 3)
        joined = self.relation(outer, room)
        identity = identity_of(joined)
        for _ in range(self.pick(0, 0, 0, 1) if outer.columns else self.pick(0, 0, 1, 1, 2, 3)):
            if joined.rows * 3 <= room:
                joined, right = self.join(joined, outer)
                identity += identity_of(right)
        loops = joined.rows * outer.rows
        scope = Scope(joined.columns, joined.rows, outer.nesting if loops <= 1000 else 0)
        visible = Scope(joined.columns * 2 + outer.columns, loops, scope.nesting)
        terms = self.some(lambda: self.condition(visible), *[0, 0, 1, 1] * 3, 2)
        if outer.columns:
            operator = self.pick("=", "=", "=", "<=", "<>")
            terms = [
                *terms[: self.pick(0, 1, 1)],
                self.link(joined.columns, outer.columns, operator),
            ]
        where = f" WHERE {' AND '.join(terms)}" if terms else ""
        return Source(f"FROM {joined.sql}{where}", scope._replace(rows=loops), identity)
