"""sqlvec, on a real file and only through SQL."""

import shutil

import numpy as np

import sqlvec
from benchmarks.engines.base import Engine
from benchmarks.tasks import Task

_TARGETS = sorted({round(1 - miss, 4) for miss in np.geomspace(0.3, 0.001, 64).tolist()})


class Sqlvec(Engine):
    method: str | None
    filter_forms = ("integer", "text", "->>", "@>")
    adds_columns = True
    db = None

    @property
    def path(self):
        return self.folder / "docs.db"

    def warm_up(self):
        """Build, search and grow a small table of this kind, which compiles the kernels."""
        small = type(self)(self.data.cut(rows=6000, queries=5), self.folder / "warm-up")
        small.folder.mkdir()
        small.build()
        search = small.searcher(Task(small.data), {})
        for query in small.data.queries:
            search(query)
        small.insert(range(6000, 7000), self.data.vectors.take(range(1000), 0, mode="wrap"))
        small.close()
        shutil.rmtree(small.folder)

    def build(self):
        self.db = sqlvec.connect(self.path, autocommit=True)
        self.fill()

    def fill(self):
        self.db.execute(
            f"CREATE TABLE docs (id integer PRIMARY KEY, embedding vector({self.dimensions}))"
        )
        self.db.load(
            "docs", {"id": np.arange(len(self.data.vectors)), "embedding": self.data.vectors}
        )
        if self.method:
            operators = f"vector_{self.data.metric}_ops"
            self.db.execute(f"CREATE INDEX ON docs USING {self.method} (embedding {operators})")

    def copy_from(self, plain):
        shutil.copyfile(plain.path, self.path)
        self.db = db = sqlvec.connect(self.path, autocommit=True)
        if not self.columns.values:
            return
        definitions = [f"{name} {type}" for name, type in self.columns.types().items()]
        db.execute(f"CREATE TEMPORARY TABLE extra (id integer, {', '.join(definitions)})")
        db.load("extra", {"id": np.arange(len(self.data.vectors)), **self.columns.values})
        db.execute(f"ALTER TABLE docs {', '.join(f'ADD {column}' for column in definitions)}")
        assignments = ", ".join(f"{name} = extra.{name}" for name in self.columns.values)
        db.execute(f"UPDATE docs SET {assignments} FROM extra WHERE docs.id = extra.id")
        db.execute("DROP TABLE extra")
        for name in self.columns.indexed:
            db.execute(f"CREATE INDEX ON docs ({name})")

    def ladders(self, task):
        return [[{"recall": target} for target in _TARGETS]]

    def sql(self, k=10, condition=None):
        """The query vector is $1."""
        where = f" WHERE {condition}" if condition else ""
        operator = "<=>" if self.is_cosine else "<->"
        return f"SELECT id FROM docs{where} ORDER BY embedding {operator} $1 LIMIT {k}"

    def cursor(self):
        return self.db.cursor()

    def runner(self, sql, setting):
        """`setting` gives values to sqlvec.* settings; all others have their defaults."""
        self.db.execute("RESET ALL")
        for name, value in setting.items():
            self.db.execute(f"SET sqlvec.{name} = '{value}'")
        execute = self.cursor().execute
        return lambda *parameters: execute(sql, parameters).fetchall()

    def searcher(self, task, setting):
        return self.runner(self.sql(task.k, task.filter and task.filter.sql("$2")), setting)

    def explain(self, sql, parameters):
        lines = self.runner(f"EXPLAIN ANALYZE {sql}", {})(*parameters)
        return "\n".join(line for (line,) in lines)

    def insert(self, ids, vectors):
        if len(ids) == 1:
            self.db.execute("INSERT INTO docs VALUES ($1, $2)", (ids[0], vectors[0]))
        else:
            self.db.load("docs", {"id": np.array(ids), "embedding": vectors})

    def close(self):
        if self.db:
            self.db.close()


class SqlvecHnsw(Sqlvec):
    name, method = "sqlvec-hnsw", "hnsw"


class SqlvecIvf(Sqlvec):
    name, method = "sqlvec-ivf", "ivfflat"


class SqlvecExact(Sqlvec):
    name, method = "sqlvec-exact", None

    def ladders(self, task):
        return [[{}]]
