"""The LMDB file: transactions, blocks and ordered keys. Knows no SQL and no index."""
