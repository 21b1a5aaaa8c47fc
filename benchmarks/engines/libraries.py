"""Indexes in memory. Their builds are timed without the saving that gives their size."""

from abc import abstractmethod

import numpy as np

from benchmarks.engines.base import BUILD_THREADS, EF_CONSTRUCTION, Engine, M, ladder


class Library(Engine):
    @abstractmethod
    def save(self, path): ...

    def size(self):
        self.save(str(path := self.folder / "index.npy"))
        size = path.stat().st_size
        path.unlink()
        return size

    def ids(self, answer):
        return answer[0][0]


class Faiss(Library):
    packages = ("faiss-cpu",)

    def warm_up(self):
        import faiss

        self.faiss = faiss
        self.metric = faiss.METRIC_INNER_PRODUCT if self.is_cosine else faiss.METRIC_L2
        faiss.omp_set_num_threads(BUILD_THREADS)

    def save(self, path):
        self.faiss.write_index(self.index, path)

    def searcher(self, task, setting):
        self.faiss.omp_set_num_threads(1)
        for knob, value in setting.items():
            self.faiss.ParameterSpace().set_index_parameter(self.index, knob, value)
        search, k = self.index.search, task.k
        return lambda query: search(query[None], k)

    def ids(self, answer):
        return answer[1][0]


class FaissHnsw(Faiss):
    name = "faiss-hnsw"

    def build(self):
        self.index = self.faiss.IndexHNSWFlat(self.dimensions, M, self.metric)
        self.index.hnsw.efConstruction = EF_CONSTRUCTION
        self.index.add(self.data.vectors)

    def ladders(self, task):
        return [ladder("efSearch")]


class FaissIvf(Faiss):
    name = "faiss-ivf"

    def build(self):
        self.lists = min(1024, len(self.data.vectors) // 39)  # faiss wants 39 rows a centre
        recipe = f"IVF{self.lists},PQ{self.dimensions // 2}x4fs,RFlat"
        self.index = self.faiss.index_factory(self.dimensions, recipe, self.metric)
        self.index.train(self.data.vectors)
        self.index.add(self.data.vectors)

    def ladders(self, task):
        return [ladder("nprobe", 1, self.lists, k_factor_rf=factor) for factor in (2, 4, 10)]


class Hnswlib(Library):
    name, packages = "hnswlib", ("hnswlib",)

    def warm_up(self):
        import hnswlib

        self.index = hnswlib.Index("ip" if self.is_cosine else "l2", self.dimensions)

    def build(self):
        self.index.init_index(len(self.data.vectors), M=M, ef_construction=EF_CONSTRUCTION)
        self.index.add_items(self.data.vectors, num_threads=BUILD_THREADS)

    def save(self, path):
        self.index.save_index(path)

    def searcher(self, task, setting):
        self.index.set_ef(setting["ef"])
        search, k = self.index.knn_query, task.k
        return lambda query: search(query, k, 1)


class SymphonyQG(Library):
    name, packages = "symphonyqg", ("rabitqlib",)

    def warm_up(self):
        from rabitqlib import SymqgIndex

        self.index = SymqgIndex(self.dimensions)  # L2, which orders unit vectors as the cosine does

    def build(self):
        self.index.add(self.data.vectors, num_threads=BUILD_THREADS)

    def save(self, path):
        self.index.save(path)

    def searcher(self, task, setting):
        search, k, ef = self.index.search, task.k, setting["ef"]
        return lambda query: search(query[None], k, ef)


class Numpy(Library):
    """The exact answer, from one matrix product."""

    name, packages = "numpy", ("numpy",)

    def build(self):
        vectors = self.data.vectors
        self.halves = None if self.is_cosine else np.einsum("ij,ij->i", vectors, vectors) / 2

    def save(self, path):
        np.save(path, self.data.vectors)

    def ladders(self, task):
        return [[{}]]

    def searcher(self, task, setting):
        def search(query):
            scores = self.data.vectors @ -query
            if self.halves is not None:
                scores += self.halves
            best = np.argpartition(scores, task.k)[: task.k]
            return best[np.argsort(scores[best])]

        return search

    def ids(self, answer):
        return answer
