"""What a random map competes with: exact search and PCA."""

import numpy as np
import scipy.linalg

from ..data import Array, Matrix, Rows
from ..data.sparse import narrowed
from ..search.corpus import Corpus
from ..search.metrics import EUCLIDEAN, Metric
from ..search.stores.base import Allowed, ExactStore, Store
from .distances import DistanceTable

PCA_ROWS = 2048
# What the references may hold in memory: 256 MB of sample, 512 MB of axes, 1 GB of float32 rows.
SAMPLE_VALUES = 2**25
AXES_VALUES = 2**26
COPIED_VALUES = 2**28


def exact_search(rows: Rows, metric: Metric) -> Store:
    """Brute force in its best form: on ready floats in memory, unless those would be too many."""
    if rows.matrix.size <= COPIED_VALUES and rows.scale is None and not rows.normalize:
        rows = Rows(rows.take())
    return ExactStore(Corpus(rows, metric))


class PCA:
    """The leading principal axes of a sample of rows.

    They come from the rows' distances (classical scaling), so that neither the width nor
    centring sparse rows costs anything.
    """

    def __init__(self, corpus: Rows, most: int, seed: int) -> None:
        size = min(PCA_ROWS, max(256, SAMPLE_VALUES // corpus.row_size))
        chosen = np.random.default_rng(seed).permutation(len(corpus))[:size]
        sample = corpus.take(np.sort(chosen), np.float64)
        self._corpus, self._columns = corpus, None
        if corpus.sparse:  # the axes are dense, so they get only as many features as fit
            columns, counts = np.unique(sample.indices, return_counts=True)
            self._columns = np.sort(columns[np.argsort(-counts)[: AXES_VALUES // most]])
        sample, n = self._narrowed(sample), sample.shape[0]
        gram = -DistanceTable(sample).distances(sample, ~np.eye(n, dtype=bool)) / 2
        np.fill_diagonal(gram, 0)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        variances, mixes = scipy.linalg.eigh(gram, subset_by_index=(max(0, n - most), n - 1))
        real = variances > max(0, 1e-10 * variances[-1])
        axes = sample.T @ (mixes[:, real] / np.sqrt(variances[real]))
        self._axes = axes[:, ::-1].astype(corpus.dtype)

    def reduce(self, rows: Rows, k: int) -> Array:
        axes = np.zeros((len(self._axes), k), self._axes.dtype)  # zero past the sample's rank
        axes[:, : self._axes.shape[1]] = self._axes[:, :k]
        blocks = (self._corpus.like(rows.take(span)) for span in rows.spans())
        return np.concatenate([self._narrowed(block) @ axes for block in blocks])

    def _narrowed(self, block: Matrix) -> Matrix:
        return block if self._columns is None else narrowed(block, self._columns)


class PCAStore(Store):
    def __init__(self, corpus: Corpus, pca: PCA, k: int, dtype: str) -> None:
        self.corpus, self._pca, self._k = corpus, pca, k
        limit = np.finfo(dtype).max
        reduced = pca.reduce(corpus.rows, k).clip(-limit, limit).astype(dtype)
        # PCA shortens vectors unevenly, so its output is not normalised again for cosine.
        self._scan = ExactStore(Corpus(Rows(reduced), EUCLIDEAN))

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        return self._scan.shortlist(
            Rows(self._pca.reduce(queries, self._k)), count, threads, allowed
        )
