"""What a random map competes with: exact search, PCA and codes."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence

import numpy as np

from ..data import Array, Matrix, Rows
from ..data.sparse import narrowed
from ..linalg.low_rank import Accuracy, LowRank
from ..search.corpus import Corpus
from ..search.metrics import EUCLIDEAN, INNER_PRODUCT
from ..search.requests import Request
from ..search.stores.base import Allowed, ExactStore, Store
from ..search.stores.codes import CodeStore
from .scores import measure_recall
from .targets import Targets
from .trials import Testbed, Trial
from .truth import GroundTruth

PCA_ROWS = 2048
# What the references may hold in memory: 256 MB of sample, 512 MB of axes, 1 GB of float32 rows.
SAMPLE_VALUES = 2**25
AXES_VALUES = 2**26
COPIED_VALUES = 2**28


def references(testbed: Testbed, sizes: Sequence[int], seed: int) -> Iterator[Trial]:
    """PCA is tried at these falling sizes, down to its first failure."""
    if truth := testbed.truth:
        yield _try_exact(testbed, truth)
        yield from _try_pca(testbed, truth, sizes, seed)
        if not truth.rows.sparse:
            yield _try_codes(testbed, truth)


def _try_exact(testbed: Testbed, truth: GroundTruth) -> Trial:
    """Timed in its best form: in place on all rows, as ready floats unless they are too many."""
    rows = testbed.rows
    if rows.matrix.size <= COPIED_VALUES and rows.scale is None and not rows.normalize:
        rows = Rows(rows.take())
    store, request = ExactStore(Corpus(rows, truth.metric)), Request(truth.top)
    found = measure_recall(truth, truth.exact, truth.top, testbed.alpha)
    trial = testbed.timed(Trial("exact", rows.width, 1.0, found, 0.0), store, request)
    return testbed.with_p99(trial, store, request) if testbed.targets.latency else trial


def _try_codes(testbed: Testbed, truth: GroundTruth) -> Trial:
    """An `Index` keeps the recall that it is asked for, so it fails only if shown not to."""
    start, wanted = time.perf_counter(), recall_for_codes(testbed.targets)
    store = CodeStore.encode(truth.corpus, 0, None, None, True)
    seconds, request = time.perf_counter() - start, Request(truth.top, recall=wanted)
    top = min(truth.top + truth.spare, len(truth.corpus))
    listed = store.search(truth.queries, request._replace(top=top)).table(top)[0]
    found = measure_recall(truth, listed, None, testbed.alpha, ranked=False)
    storage = store.nbytes / len(truth.corpus) * len(testbed.rows) / testbed.rows.nbytes
    trial = testbed.timed(Trial("codes", truth.rows.width, storage, found, seconds), store, request)
    if found.upper_bound < wanted:
        trial = trial.missing(f"recall is {found.recall:.4f}, under {wanted:g}")
    trial = testbed.with_p99(trial, store, request) if testbed.targets.latency else trial
    return trial.missing(*testbed.storage_misses(storage))


def recall_for_codes(targets: Targets) -> float:
    """That holds for each query, and so in each slice."""
    return max(targets.recall or 0, targets.slice_recall or 0)


def _try_pca(
    testbed: Testbed, truth: GroundTruth, sizes: Sequence[int], seed: int
) -> Iterator[Trial]:
    start = time.perf_counter()
    pca = PCA(truth.corpus.rows, sizes[0], seed)
    fit_seconds = time.perf_counter() - start
    for k in sizes:
        build = functools.partial(PCAStore, truth.corpus, pca, k, testbed.settings.dtype)
        trial = testbed.try_shortlist(Trial("pca", k, testbed.storage(k)), build)
        built = dataclasses.replace(trial, build_seconds=fit_seconds + trial.build_seconds)
        yield built.missing(*testbed.storage_misses(trial.storage))
        if trial.misses:
            return


class PCA:
    """The leading principal axes of a sample of rows."""

    def __init__(self, corpus: Rows, most: int, seed: int) -> None:
        size = min(PCA_ROWS, max(256, SAMPLE_VALUES // corpus.row_size))
        chosen = np.random.default_rng(seed).permutation(len(corpus))[:size]
        sample = corpus.take(np.sort(chosen))
        self._corpus, self._columns = corpus, None
        if corpus.sparse:  # the axes are dense, so they get only as many features as fit
            columns, counts = np.unique(sample.indices, return_counts=True)
            self._columns = np.sort(columns[np.argsort(-counts)[: AXES_VALUES // most]])
        rank = min(most, *(sample := self._narrowed(sample)).shape)
        self._axes = np.zeros((sample.shape[1], 0), corpus.dtype)
        if rank:
            self._axes = LowRank(sample, center=True).triplets(rank, Accuracy(), seed, False)[2].T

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
        metric = INNER_PRODUCT if corpus.metric == INNER_PRODUCT else EUCLIDEAN
        self._scan = ExactStore(Corpus(Rows(reduced), metric))

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        return self._scan.shortlist(
            Rows(self._pca.reduce(queries, self._k)), count, threads, allowed
        )
