"""The extensions whose types and functions are built in, with their versions and descriptions."""

EXTENSIONS = {
    "vector": ("0.8.1", "vector data type and ivfflat and hnsw access methods"),
    "pg_trgm": ("1.6", "text similarity measurement and index searching based on trigrams"),
    "uuid-ossp": ("1.1", "generate universally unique identifiers (UUIDs)"),
    "pgcrypto": ("1.4", "cryptographic functions"),
    "btree_gin": ("1.3", "support for indexing common datatypes in GIN"),
    "btree_gist": ("1.8", "support for indexing common datatypes in GiST"),
}
