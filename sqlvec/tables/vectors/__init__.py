"""HNSW and IVF indexes in blocks. Importing a module of this package imports numba."""

from sqlvec.extras import import_whole

import_whole("numba")
