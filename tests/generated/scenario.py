"""The statements of one seed: tables, their rows and indexes, then queries among writes."""

from tests.generated import vocabulary as words
from tests.generated.expressions import Scope, Value, sql_name
from tests.generated.queries import Queries, Relation, listed

QUERIES_PER_SEED = 100
# One table of each class. Rows move from the tail into blocks at 256.
SIZES = [
    (6, 9, 12),
    (0, 1, 12, 15, 15, 20, 20, 25, 30, 30),
    (25, 40, 60),
    (240, 255, 256, 257, 300, 600),
]
SPECIAL_INDEXES = {
    "text": ["(lower({}))", "USING gin ({} gin_trgm_ops)", "({} text_pattern_ops)"],
    "jsonb": ["USING gin ({})", "USING gin ({} jsonb_path_ops)", "(({} ->> 'a'))"],
    "ints": ["USING gin ({})"],
    "texts": ["USING gin ({})"],
}


class Scenario(Queries):
    def statements(self):
        """Each statement, and whether it is one of the queries."""
        for sizes in SIZES:
            for sql in self.create_table(self.pick(*sizes)):
                yield sql, False
        for _ in range(QUERIES_PER_SEED):
            if self.chance(0.16):
                yield self.change(), False
            yield self.statement(), True
        for table in self.tables:
            yield f"SELECT * FROM {table.sql}", False
        yield f"DROP TABLE {listed(self.tables)}", False

    def change(self):
        return self.pick(self.insert, self.upsert, self.update, self.delete, self.index)

    def create_table(self, size):
        name = f"t{len(self.tables)}"
        parent = self.pick(*self.tables).sql if self.tables else name
        types = self.some(lambda: self.pick(*words.TYPES), 4, 5, 6)
        columns = [Value(f"{type}_{i}", type, stored=True) for i, type in enumerate(types)]
        keys = Value("id", "int", stored=True, unique=True), Value("parent", "int", stored=True)
        # Ids stay below `rows`, so no write makes the table larger than that.
        table = Relation(name, (*keys, *columns), size + size // 4 + 3)
        self.tables.append(table)
        action = self.pick("SET NULL", "SET NULL", "CASCADE") if parent != name else "SET NULL"
        reference = f" REFERENCES {parent} ON DELETE {action}" if self.chance(0.4) else ""
        declared = ", ".join(f"{column.sql} {self.declared(column.type)}" for column in columns)
        yield f"CREATE TABLE {name} (id int PRIMARY KEY, parent int{reference}, {declared})"
        yield from self.some(lambda: self.index(table), 0, 1, 2)
        link = (
            f"(SELECT id FROM {parent} WHERE id = n * 7 % 11)" if reference else "nullif(n / 3, 2)"
        )
        series = ", ".join(self.series(column.type) for column in columns)
        yield f"INSERT INTO {name} SELECT n, {link}, {series} FROM generate_series(1, {size}) n"
        yield from self.some(lambda: self.index(table), 0, 1, 3)
        if self.chance(0.5):
            yield f"ANALYZE {name}"

    def declared(self, type):
        return (
            words.MODIFIED[type] if type in words.MODIFIED and self.chance(0.3) else sql_name(type)
        )

    def series(self, type):
        """Values of `type`, scattered over the row numbers `n`."""
        values = self.some(lambda: f"'{self.pick(*words.VALUES[type])}'", 4, 9, 14)
        values += ["NULL"] * self.pick(0, 1, 2)
        position = f"n * {self.random.randrange(2, 100)} % 101 % {len(values)}"
        return f"(ARRAY[{', '.join(values)}])[1 + {position}]::{sql_name(type)}"

    def index(self, table=None):
        table = table or self.pick(*self.tables)
        columns = [column for column in table.columns[1:] if column.type != "vector"]
        column, other = self.pick(*columns), self.pick(*columns)
        shapes = ["({})", "({})", "({} DESC)", f"({{}}, {other.sql})"]
        shape = self.pick(*shapes, *SPECIAL_INDEXES.get(column.type, []) * 3).format(column.sql)
        if self.chance(0.1):
            return f"CREATE UNIQUE INDEX ON {table.sql} ({column.sql}, id)"
        predicate = self.pick("", "", "", f" WHERE {other.sql} IS NOT NULL", " WHERE id > 2")
        return f"CREATE INDEX ON {table.sql} {shape}{predicate}"

    def returning(self, table):
        return self.pick("", f" RETURNING {listed(table.columns)}")

    def assignment(self, table, scope):
        """A new value for a column, which fits it whether or not its type has a modifier."""
        column = self.pick(*table.columns[2:])
        if column.type in ("numeric", "interval", *words.MOMENTS):
            return f"{column.sql} = {self.literal(column.type)}"
        cut = "::varchar(8)" if column.type == "text" else ""
        return f"{column.sql} = {self.expression(column.type, scope, 1)}{cut}"

    def insert(self):
        table = self.pick(*self.tables)
        ids = self.random.sample(range(1, table.rows + 1), self.pick(1, 2, 3))
        rows = [
            ", ".join([str(id), self.pick("NULL", "1", "2")])
            + "".join(f", {self.literal(column.type)}" for column in table.columns[2:])
            for id in ids
        ]
        conflict = self.pick("", " ON CONFLICT DO NOTHING")
        return (
            f"INSERT INTO {table.sql} VALUES ({'), ('.join(rows)}){conflict}{self.returning(table)}"
        )

    def upsert(self):
        table = self.pick(*self.tables)
        series = ", ".join(self.series(column.type) for column in table.columns[2:])
        scope = Scope(table.named("old_row").columns + table.named("excluded").columns)
        where = self.pick("", lambda: f" WHERE {self.condition(scope)}")
        return (
            f"INSERT INTO {table.sql} AS old_row SELECT n, NULL, {series} "
            f"FROM generate_series({table.rows}, 1, -{self.pick(1, 2, 5)}) n ON CONFLICT (id) "
            f"DO UPDATE SET {self.assignment(table, scope)}{where}{self.returning(table)}"
        )

    def update(self):
        table, other = self.pick(*self.tables), self.pick(*self.tables).named("other")
        target = table.named("target")
        scope, source, terms = Scope(target.columns, table.rows, nesting=1), "", []
        if self.chance(0.3):
            scope = scope._replace(columns=target.columns + other.columns)
            source, terms = f" FROM {other.sql}", ["other.id = target.parent"]
        where = " AND ".join([*terms, self.condition(scope)])
        assignment = self.assignment(table, scope)
        return f"UPDATE {target.sql} SET {assignment}{source} WHERE {where}{self.returning(target)}"

    def delete(self):
        target = self.pick(*self.tables).named("target")
        condition = self.condition(Scope(target.columns, target.rows, nesting=1))
        share = f"id % {self.pick(2, 3, 7)} = {self.pick(0, 1)}"
        return f"DELETE FROM {target.sql} WHERE {share} AND {condition}{self.returning(target)}"
