"""The peers that keep their rows on disk, and can filter them."""

import shutil
from functools import cache

import numpy as np

from benchmarks.engines.base import BUILD_THREADS, EF_CONSTRUCTION, Engine, M, ladder
from benchmarks.postgres import copy_into


@cache
def _zvec():
    import zvec

    zvec.init(query_threads=1, optimize_threads=BUILD_THREADS, log_level=zvec.LogLevel.ERROR)
    return zvec


class Zvec(Engine):
    name, packages, filter_forms = "zvec", ("zvec",), ("integer", "text")
    collection = None

    def warm_up(self):
        _zvec()

    def build(self):
        zvec = _zvec()
        types = {"integer": zvec.DataType.INT32, "text": zvec.DataType.STRING}
        fields = [
            zvec.FieldSchema(
                name,
                types[type],
                index_param=zvec.InvertIndexParam() if name in self.columns.indexed else None,
            )
            for name, type in self.columns.types().items()
            if type in types
        ]
        metric = zvec.MetricType.IP if self.is_cosine else zvec.MetricType.L2
        graph = zvec.HnswIndexParam(metric, M, EF_CONSTRUCTION)
        vector = zvec.VectorSchema("embedding", zvec.DataType.VECTOR_FP32, self.dimensions, graph)
        schema = zvec.CollectionSchema("docs", fields=fields, vectors=vector)
        self.collection = zvec.create_and_open(str(self.folder / "docs"), schema)
        columns = {field.name: self.columns.values[field.name] for field in fields}
        for start in range(0, len(self.data.vectors), 1000):
            documents = [
                zvec.Doc(
                    str(id),
                    vectors={"embedding": embedding},
                    fields={name: values[id] for name, values in columns.items()},
                )
                for id, embedding in enumerate(
                    self.data.vectors[start : start + 1000].tolist(), start
                )
            ]
            if not all(status.ok() for status in self.collection.insert(documents)):
                raise RuntimeError("zvec refused a row")
        self.collection.optimize(zvec.OptimizeOption(BUILD_THREADS))

    def searcher(self, task, setting):
        zvec, effort = _zvec(), _zvec().HnswQueryParam(**setting)

        def search(query, value=None):
            return self.collection.query(
                zvec.Query("embedding", vector=query, param=effort),
                topk=task.k,
                filter=task.filter and task.filter.sql(repr(value)),
                output_fields=[],
            )

        return search

    def ids(self, answer):
        return [int(document.id) for document in answer]

    def close(self):
        if self.collection is not None:
            self.collection.destroy()


class LanceDB(Engine):
    name, packages, filter_forms = "lancedb", ("lancedb", "pylance"), ("integer", "text")
    adds_columns = True

    def warm_up(self):
        import lancedb

        self.db, self.metric = lancedb.connect(self.folder), "dot" if self.is_cosine else "l2"

    def build(self):
        import pyarrow as pa
        from lancedb.index import HnswSq

        vectors = pa.FixedSizeListArray.from_arrays(self.data.vectors.ravel(), self.dimensions)
        rows = pa.table({"id": np.arange(len(vectors)), "embedding": vectors})
        self.table = self.db.create_table("docs", rows)
        graph = HnswSq(self.metric, num_partitions=1, m=M, ef_construction=EF_CONSTRUCTION)
        self.table.create_index("embedding", config=graph)

    def copy_from(self, plain):
        import pyarrow as pa
        from lancedb.index import Bitmap

        shutil.copytree(plain.folder, self.folder, dirs_exist_ok=True)
        self.warm_up()
        self.table = self.db.open_table("docs")
        names = [name for name, type in self.columns.types().items() if type in self.filter_forms]
        columns = {name: self.columns.values[name] for name in names}
        self.table.merge(pa.table({"id": np.arange(len(self.data.vectors)), **columns}), "id")
        for name in self.columns.indexed:
            self.table.create_index(name, config=Bitmap())

    def ladders(self, task):
        # Its 8-bit codes may not reach the recall unless more rows are ranked by their vectors.
        return [[{"ef": 10}, *ladder("ef", 11, 40), *ladder("ef", 42, refine=2)]]

    def searcher(self, task, setting):
        def search(query, value=None):
            asked = self.table.search(query, "embedding").distance_type(self.metric)
            asked = asked.ef(setting["ef"]).limit(task.k).select(["id", "_distance"])
            if "refine" in setting:
                asked = asked.refine_factor(setting["refine"])
            if task.filter:
                asked = asked.where(task.filter.sql(repr(value)), prefilter=True)
            return asked.to_arrow()

        return search

    def ids(self, answer):
        return answer["id"].to_numpy()


class Pgvector(Engine):
    """A real server, reached by psycopg with prepared statements and binary parameters."""

    name, packages, is_server = "pgvector", ("psycopg", "pgvector"), True
    filter_forms = ("integer", "text", "->>", "@>")

    @property
    def table(self):
        return f"docs_{self.columns.name}"

    def build(self):
        db, table = self.server, self.table
        extra = "".join(f", {name} {type}" for name, type in self.columns.types().items())
        vector = f"vector({self.dimensions}) STORAGE PLAIN"
        db.execute(f"CREATE TABLE {table} (id integer PRIMARY KEY{extra}, embedding {vector})")
        self._copy(range(len(self.data.vectors)), self.data.vectors)
        # Room for the whole graph, and no more: a parallel build takes the time to claim it all.
        room = self.data.vectors.nbytes + 1500 * len(self.data.vectors) + 2**26
        db.execute(f"SET maintenance_work_mem = '{room >> 20}MB'")
        operators = "vector_ip_ops" if self.is_cosine else "vector_l2_ops"
        db.execute(f"CREATE INDEX ON {table} USING hnsw (embedding {operators})")
        for name in self.columns.indexed:
            db.execute(f"CREATE INDEX ON {table} ({name})")
        db.execute(f"VACUUM ANALYZE {table}")

    def _copy(self, ids, vectors):
        types = {"id": "integer", "embedding": "vector", **self.columns.types()}
        columns = {"id": ids, "embedding": vectors, **self.columns.values}
        copy_into(self.server, self.table, types, columns)

    def size(self):
        return self.server.execute(f"SELECT pg_total_relation_size('{self.table}')").fetchone()[0]

    def ladders(self, task):
        """Where a B-tree serves, an exact bitmap scan may beat what the planner would choose."""
        has_b_tree = task.filter and task.filter.name in self.columns.indexed
        return [ladder("ef_search"), *([[{"indexscan": "off"}]] if has_b_tree else [])]

    def searcher(self, task, setting):
        for name, value in {
            "hnsw.ef_search": setting.get("ef_search", "DEFAULT"),
            "hnsw.iterative_scan": "relaxed_order" if task.filter else "off",
            "enable_indexscan": setting.get("indexscan", "on"),
        }.items():
            self.server.execute(f"SET {name} = {value}")
        self.server.execute("DISCARD PLANS")  # they depend on those settings
        where = f"WHERE {task.filter.sql('$2')}" if task.filter else ""
        operator = "<#>" if self.is_cosine else "<->"
        sql = f"SELECT id FROM {self.table} {where} ORDER BY embedding {operator} $1 LIMIT {task.k}"
        execute = self.server.cursor(binary=True).execute
        return lambda *parameters: execute(sql, parameters).fetchall()

    def insert(self, ids, vectors):
        if len(ids) == 1:
            self.server.execute(f"INSERT INTO {self.table} VALUES ($1, $2)", (ids[0], vectors[0]))
        else:
            self._copy(ids, vectors)

    def close(self):
        self.server.execute("RESET enable_indexscan")
        self.server.execute(f"DROP TABLE IF EXISTS {self.table}")
