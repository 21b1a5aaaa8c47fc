"""HNSW and IVF indexes in blocks. Importing a module of this package imports numba."""
