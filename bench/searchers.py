"""The peers of `Index`, each at its cheapest setting that reaches the recall."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import faiss
import numpy as np
import rabitqlib
import turbovec

import jlsketch as jl

from . import datasets

TOP, RECALL, QUERIES, SINGLY = 10, 0.99, 512, 128
LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)

Search = Callable[[np.ndarray], np.ndarray]  # a matrix of queries to a matrix of row numbers


class Task:
    """Rows and queries, and their exact neighbours from NumPy."""

    def __init__(self, name: str, X: np.ndarray, queries: np.ndarray, most: int = TOP) -> None:
        self.name, self.X, self.queries = name, X, queries
        self.norms = np.vecdot(X, X)
        shortlists = [
            np.argpartition(self.norms - 2 * part @ X.T, most + 30)[:, : most + 30].copy()
            for part in np.array_split(queries, 16)
        ]
        self._nearest = np.sort(self._squares(np.concatenate(shortlists)))

    @classmethod
    def named(cls, name: str, most: int = TOP) -> "Task":
        """A real set, with held-out queries."""
        return cls(name, *datasets.held_out(name, QUERIES), most)

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        gaps = self.X[rows].astype(np.float64) - self.queries[: len(rows), None]
        return np.where(rows >= 0, np.vecdot(gaps, gaps), np.inf)

    def recall(self, rows: np.ndarray, top: int = TOP) -> float:
        """A row as near as the last true neighbour counts."""
        assert rows.shape[1] == top
        last = self._nearest[: len(rows), top - 1, None]
        return float((self._squares(rows) <= last * (1 + 1e-6)).mean())

    def cheapest(
        self, name: str, search: Callable[..., np.ndarray], efforts: Iterable[int]
    ) -> "Peer":
        """At the first effort that reaches the recall, or else at the last."""
        for effort in efforts:
            peer = functools.partial(search, effort=effort)
            if (recall := self.recall(peer(self.queries))) >= RECALL:
                break
        return Peer(name, peer, recall)

    def calls(self, search: Search, *, singly: bool) -> Callable[[], np.ndarray]:
        if singly:
            return lambda: np.concatenate([search(q[None]) for q in self.queries[:SINGLY]])
        return lambda: search(self.queries)


@dataclass(frozen=True)
class Peer:
    name: str
    search: Search
    recall: float


def rabitq(task: Task, threads: int, lists: int = 1) -> Callable[[], Peer]:
    """Each of these builds an index, and returns what finds its setting."""
    index = rabitqlib.IvfIndex(task.X.shape[1], lists, nbits=32, seed=0)
    if lists == 1:
        index.set_centroids(task.X.mean(axis=0)[None])
    index.add(task.X, fast_quantization=True)

    def search(queries: np.ndarray, effort: int) -> np.ndarray:
        # One list leaves only the number of results to raise.
        k, probes = (TOP + effort - 1, 1) if lists == 1 else (TOP, effort)
        found = index.search(queries, k, nprobe=probes, num_threads=threads)
        return next(part for part in found if part.dtype.kind in "iu")[:, :TOP].astype(np.int64)

    return functools.partial(task.cheapest, "rabitqlib", search, LADDER)


def rabitq_lists(task: Task, threads: int) -> Callable[[], Peer]:
    return rabitq(task, threads, math.isqrt(len(task.X)))


def fast_scan(task: Task, threads: int) -> Callable[[], Peer]:
    rotation = jl.Rotation(task.X.shape[1], seed=0)  # FAISS's own is a slower, dense matrix
    index, rotated = (
        faiss.index_factory(task.X.shape[1], "RaBitQfs,RFlat"),
        rotation.transform(task.X),
    )
    index.train(rotated)
    index.add(rotated)

    def search(queries: np.ndarray, effort: int) -> np.ndarray:
        faiss.omp_set_num_threads(threads)
        index.k_factor = effort
        return index.search(rotation.transform(queries, threads=threads), TOP)[1]

    return functools.partial(task.cheapest, "FAISS FastScan", search, LADDER)


def turbo(task: Task, bits: int) -> Callable[[], Peer]:
    """It ranks by inner product, so needs unit rows. RAYON_NUM_THREADS sets its threads."""
    index = turbovec.TurboQuantIndex(dim=task.X.shape[1], bit_width=bits)
    index.add(task.X)

    def search(queries: np.ndarray, effort: int) -> np.ndarray:
        listed = index.search(queries, math.ceil(TOP * (1 + effort) / 2))[1].astype(np.int64)
        products = np.stack([task.X[rows] @ q for rows, q in zip(listed, queries, strict=True)])
        return np.take_along_axis(listed, np.argsort(-products)[:, :TOP], 1)

    return functools.partial(task.cheapest, f"turbovec, {bits} bits", search, LADDER)


def hnsw(task: Task, threads: int) -> Callable[[], Peer]:
    index = faiss.IndexHNSWFlat(task.X.shape[1], 16)
    faiss.omp_set_num_threads(jl.info()["threads"])
    index.add(task.X)

    def search(queries: np.ndarray, effort: int) -> np.ndarray:
        faiss.omp_set_num_threads(threads)
        index.hnsw.efSearch = 8 * effort
        return index.search(queries, TOP)[1]

    return functools.partial(task.cheapest, "FAISS HNSW16", search, LADDER)
