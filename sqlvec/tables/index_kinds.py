"""The index methods, by the structure that stores them."""

B_TREE_METHODS = ("btree", "hash")
INVERTED_METHODS = ("gin", "gist")
VECTOR_METHODS = ("hnsw", "ivfflat")
