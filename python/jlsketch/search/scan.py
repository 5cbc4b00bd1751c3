"""Brute-force nearest neighbours: exactly, or as fast as single precision allows."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from .._rows import Array, Matrix, Rows, squared_norms
from .distances import Anchors, centre_of, inner_products, stored_like, zero_penalty
from .progress import progress

SCORES_A_BLOCK = 2**22


def query_blocks(queries: Rows, corpus: Rows) -> list[slice]:
    """Batches large enough to make good use of each pass over the corpus."""
    return queries.spans(2**23, most=1024 if corpus.sparse else min(1024, 2**23 // corpus.width))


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
    corpus: Rows, queries: Rows, count: int, *, cosine: bool = False
) -> tuple[Array, Array]:
    """Each query's nearest rows and their squared distances, in float64. Rows must be finite."""

    def distances(batch: Matrix) -> Iterator[tuple[int, Array]]:
        anchors, penalty = Anchors(batch), zero_penalty(batch)[:, None]
        blocks = corpus.spans(2**22, most=SCORES_A_BLOCK // batch.shape[0])
        for span in progress(blocks, "exact neighbours"):
            block = corpus.take(span, np.float64)
            result = anchors.distances(block)
            yield span.start, (result + penalty + zero_penalty(block) if cosine else result)

    found = [
        smallest(distances(stored_like(corpus, queries.take(span, np.float64))), count)
        for span in query_blocks(queries, corpus)
    ]
    return np.concatenate([rows for rows, _ in found]), np.concatenate([d for _, d in found])


class Scan:
    """Finds the nearest rows by a matrix product in their own precision, reading them in place.

    With a centre c, row y scores |y - c|^2 - 2 (q - c).y: its squared distance from q, less a
    constant. Moving only the queries avoids both a copy and cancellation far from the origin.
    """

    def __init__(self, rows: Rows, *, cosine: bool) -> None:
        self._rows, self._cosine = rows, cosine
        self._raw = dataclasses.replace(rows, normalize=False)
        self._centre = centre_of(rows.take(np.linspace(0, len(rows) - 1, 15, dtype=np.intp)))
        offsets, lengths = np.empty(len(rows)), np.empty(len(rows))
        for span in rows.spans(2**17):
            block = self._raw.take(span)
            lengths[span] = np.sqrt(rows.finite_norms(block, span))
            offsets[span] = squared_norms(
                self._centred(rows.take(span) if rows.normalize else block)
            )
        if cosine:
            offsets += lengths == 0
        lengths[lengths == 0] = 1
        # Squares of very large or small numbers do not fit float32.
        self._dtype = rows.dtype if 1e-12 < lengths.min() <= lengths.max() < 1e15 else np.float64
        self._offsets = offsets.astype(self._dtype)
        self._weights = (1 / lengths).astype(self._dtype) if rows.normalize else None

    def nearest(self, queries: Matrix, count: int) -> Array:
        """The `count` nearest rows to each of a batch of queries, nearest first."""
        with np.errstate(over="ignore", invalid="ignore"):  # such queries are redone below
            moved = self._centred(queries).astype(self._dtype, copy=False)
            found, scores = smallest(self._scores(-2 * moved), count)
            if found.shape[1] < count:
                return self._exactly(queries, count)
            reach = squared_norms(moved)
            last = scores[:, -1] + reach
            if self._centre is not None:
                last += 2 * (moved.astype(np.float64) @ self._centre)
            noise = np.finfo(self._dtype).eps * (reach + np.sqrt(reach * squared_norms(queries)))
        # Where rounding is not far below the distances that matter, the order means little.
        if len(doubtful := np.flatnonzero(~(np.isfinite(last) & (last >= 1e3 * noise)))):
            found[doubtful] = self._exactly(queries[doubtful], count)
        return found

    def _exactly(self, queries: Matrix, count: int) -> Array:
        return exact_neighbours(self._rows, Rows(queries), count, cosine=self._cosine)[0]

    def _centred(self, block: Matrix) -> Matrix:
        return block if self._centre is None else block - self._centre

    def _scores(self, queries: Matrix) -> Iterator[tuple[int, Array]]:
        raw = self._raw
        is_view = raw.matrix.dtype == self._dtype and raw.scale is None and raw.subset is None
        for span in raw.spans(2**62 if is_view else 2**21, SCORES_A_BLOCK // queries.shape[0]):
            scores = inner_products(queries, raw.take(span, self._dtype))
            if self._weights is not None:
                scores *= self._weights[span]
            scores += self._offsets[span]
            yield span.start, scores
