"""Brute-force nearest neighbours: in float64, dense or sparse."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._support.progress import progress
from ..data import Array, Matrix, Rows, blocks
from .distances import DistanceTable
from .metrics import EUCLIDEAN, Metric

# With more queries than this, a pass over the corpus no longer gets cheaper for each.
QUERIES_A_PASS = 1024


def query_blocks(queries: Rows, corpus: Rows) -> list[slice]:
    """Batches large enough to make good use of each pass over the corpus."""
    least_size = blocks.LARGE // QUERIES_A_PASS
    return queries.spans(blocks.LARGE, max(least_size, 1 if corpus.sparse else corpus.width))


def smallest(blocks: Iterable[tuple[int, Array]], count: int) -> tuple[Array, Array]:
    """The columns and values of each row's `count` smallest scores, ascending.

    The scores come as (first column, block). Only those below a row's cut-off so far are sorted.
    """
    stream = iter(blocks)
    _, values = next(stream)
    columns = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    columns, values = _keep(columns, values, count)
    for start, scores in stream:
        cutoff = values.max(axis=1, keepdims=True) if values.shape[1] == count else np.inf
        found = np.flatnonzero(scores < cutoff)
        rows, offsets = np.divmod(found, scores.shape[1])
        places = values.shape[1] + np.arange(len(found)) - rows.searchsorted(rows)
        padding = (0, 0), (0, int(np.bincount(rows, minlength=1).max()))
        columns, values = np.pad(columns, padding), np.pad(values, padding, constant_values=np.inf)
        columns[rows, places], values[rows, places] = start + offsets, scores.ravel()[found]
        columns, values = _keep(columns, values, count)
    return ascending(columns, values)


def ascending(columns: Array, values: Array) -> tuple[Array, Array]:
    order = np.lexsort((columns, values))
    return np.take_along_axis(columns, order, 1), np.take_along_axis(values, order, 1)


def _keep(columns: Array, values: Array, count: int) -> tuple[Array, Array]:
    if values.shape[1] <= count:
        return columns, values
    kept = np.argpartition(values, count - 1)[:, :count]
    return np.take_along_axis(columns, kept, 1), np.take_along_axis(values, kept, 1)


def exact_neighbours(
    corpus: Rows, queries: Rows, count: int, metric: Metric = EUCLIDEAN
) -> tuple[Array, Array]:
    """Each query's nearest rows and their squared distances, in float64. Rows must be finite."""

    def distances(batch: Matrix) -> Iterator[tuple[int, Array]]:
        table, offsets = DistanceTable(batch), metric.offsets(batch)[:, None]
        for span in progress(corpus.spans(blocks.LARGE // 2, batch.shape[0]), "exact neighbours"):
            block = corpus.take(span, np.float64)
            squares, own = table.distances(block), metric.offsets(block)
            yield span.start, squares + offsets + own if offsets.any() or own.any() else squares

    found = [
        smallest(distances(corpus.like(queries.take(span, np.float64))), count)
        for span in query_blocks(queries, corpus)
    ]
    return np.concatenate([rows for rows, _ in found]), np.concatenate([d for _, d in found])
