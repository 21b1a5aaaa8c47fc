"""A small adapter for sqlvec and for each peer."""

from benchmarks.engines.databases import LanceDB, Pgvector, Zvec
from benchmarks.engines.libraries import FaissHnsw, FaissIvf, Hnswlib, Numpy, SymphonyQG
from benchmarks.engines.own import SqlvecExact, SqlvecHnsw, SqlvecIvf

OWN = (SqlvecHnsw, SqlvecIvf, SqlvecExact)
DATABASES = (Zvec, LanceDB, Pgvector)
PEERS = (FaissHnsw, Hnswlib, SymphonyQG, FaissIvf, *DATABASES, Numpy)
