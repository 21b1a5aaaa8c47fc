"""What sqlvec must reach. Machines differ, so a speed is a ratio to a peer in the same run."""

from typing import NamedTuple

RECALL = 0.95  # at which speeds are compared


class Target(NamedTuple):
    description: str
    must: float | None  # None if there is only an aim
    aim: float | None = None
    is_ceiling: bool = False

    def is_met(self, measured):
        return measured <= self.must if self.is_ceiling else measured >= self.must


def ceiling(description, must):
    return Target(description, must, is_ceiling=True)


HNSW_OVER_FAISS = Target("HNSW queries a second / faiss HNSW's", 3)
HNSW_OVER_SYMPHONY = Target("HNSW queries a second / SymphonyQG's", 1.5, 2.5)
BATCH_OVER_SYMPHONY = Target("Queries a second in one statement / SymphonyQG's batch", 1.5, 3)
HNSW_OVER_DATABASES = Target("HNSW queries a second / the best database's", 8, 12)
IVF_OVER_FAISS = Target("IVF queries a second / faiss IVF's", 2.5, 4)
EXACT_OVER_NUMPY = Target("Exact queries a second / numpy's", 1, 2)
HNSW_BUILD = Target("The fastest peer's graph build time / sqlvec's", 2.5, 5)
HNSW_BUILD_OVER_LIBRARIES = Target(
    "The faster of faiss's and hnswlib's build times / sqlvec's", 1.5
)
IVF_BUILD = Target("faiss IVF's build time / sqlvec's", 1, 2)
FILE_SIZE = Target("File size / raw vectors", 2.4, 1.5, is_ceiling=True)
BUILD_MEMORY = ceiling("Private memory of the build / raw vectors", 1)
BUILD_MEMORY_FROM_ROWS = 1_000_000  # in smaller builds, fixed costs dominate

FILTER_OVER_DATABASES = Target("Queries a second / the best database's", 6, 10)
FILTER_OVER_INDEXED = Target("Queries a second / the indexed integer filter's", 1 / 3)
DEFAULT_RECALL = Target("Recall with default settings", 0.97)
PLANNER = ceiling("Time of auto / the best forced strategy's", 1.3)
STORE_OVER_SQL = ceiling("Time of VectorStore.search / the same search's in SQL", 1.3)

RECALL_MARGIN = Target("Least recall minus its target", -0.01)
UNLIKE_MARGIN = Target("Least recall minus its target, for queries unlike the rows", -0.03)
SHORT_ANSWERS = ceiling("Short answers", 0)
CHURNED_TIME = ceiling("Query time after churn / fresh", 1.5)
CHURNED_SIZE = ceiling("File size after churn / fresh", 1.5)

SLOWEST_COMMIT = ceiling("The slowest small commit, in ms", 100)
COLD_SEARCH = ceiling("MB that a search reads from a cold file", 5)

INSERTS = {
    1: Target("Rows a second / pgvector's, at 1 a commit", 5, 10),
    700: Target("Rows a second / pgvector's, at 700 a commit", 10, 30),
}

WIRE_SEARCH = Target("Queries a second through psycopg / pgvector's", 3, 6)
WIRE_COPY = Target("Rows a second by binary COPY / pgvector's", 1)

SQLALCHEMY_SEARCH = {
    "SQLAlchemy": Target("Queries a second through SQLAlchemy / pgvector's", 3),
    "Async SQLAlchemy": Target("Queries a second through async SQLAlchemy / pgvector's", 2),
}
SQLALCHEMY_INSERT = {
    "SQLAlchemy": Target("Rows a second through SQLAlchemy / pgvector's", 5),
    "ORM": Target("Rows a second through the ORM / pgvector's", 3),
    "to_sql": Target("Rows a second through to_sql / pgvector's", 5),
}

TWO_SHARDS = Target("One shard's time to load and build / two shards'", 1.5)

START_UP = ceiling("New process to first answer / importing numba and sqlglot", 3)
READER_MEMORY = ceiling("A reader's private memory, in MB", 300)
TWO_READERS = Target("Queries a second of two readers / one's", 1.7)
BUSY_P99 = ceiling("P99 beside a writer / quiet", 3)

KEY_LOOK_UP = Target("Rows by primary key a second / PostgreSQL's", 3)
INDEXED_LOOK_UP = Target("Look-ups a second / PostgreSQL's", 1)
OVER_SQLITE = Target("sqlite3's time / sqlvec's", 1, 3)


def everyday(work, in_process, over_the_wire, aim):
    """Return the targets for one kind of an application's work, as rates over PostgreSQL's."""
    return (
        Target(f"{work}, in process / PostgreSQL", in_process, aim),
        Target(f"{work}, over the wire / PostgreSQL", over_the_wire),
    )


TOP_10 = everyday("Top 10", 10, 3, 30)
TOP_10_OF_LIST = everyday("Top 10 for a list", 10, 1.2, 30)
HYBRID = everyday("Hybrid search", 3, 2, 6)
FEW_ROWS = everyday("Rows by key and pages", 3, 0.8, 6)
LOAD = everyday("Load and index", 3, 1.5, 6)
VECTOR_WRITE = everyday("Writes of indexed vectors", 4, 2.5, 10)
PLAIN_WRITE = everyday("Durable writes of a plain row", 0.7, 0.5, 1)
MANY_INSERTERS = everyday("Eight clients' inserts of single rows", 0.7, 0.5, 2)
OPEN_TRANSACTIONS = everyday("Eight transactions that wait between writes", 0.9, 0.9, 1)
TWO_CORES = Target("A server's statements a second on two cores / on one", 1.6, 2)
CLIFF = ceiling("Time after a small change / before", 2)

IMPORT = ceiling("Time to import Parquet / to load it", 1.5)
IMPORT_MEMORY = ceiling("An import's memory at ten times the rows / at the usual", 1.5)
PROMPT = ceiling("Seconds to the shell's prompt", 0.5)

GRAPH = Target("Calls a second / PostgreSQL's", 1)
INGEST = ceiling("Time to ingest / to embed", 1.5)
INGEST_GROWTH = ceiling("Time for each document at ten times the corpus / at the usual", 1.3)
SLOW_EXTRACTOR = ceiling("Seconds for 18 chunks, at a second each", 4)
BOTH_FOUND = Target("Held-out questions with both paragraphs in the top 10, %", 85, 93)
