"""Vector search kernels: SIMD, codes and HNSW. Knows no SQL and no LMDB."""
