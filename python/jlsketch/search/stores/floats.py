"""Reduced rows as floats, searched by brute force."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from ...data import Array, Matrix, Rows, blocks
from ...data.rows import squared_norms
from ..distances import centre_of, inner_products
from ..exact import exact_neighbours, smallest
from ..metrics import Metric


class FloatStore:
    """Finds the nearest rows by a matrix product in their own precision, reading them in place.

    With a centre c, row y scores |y - c|^2 - 2 (q - c).y: its squared distance from q, less a
    constant. Moving only the queries avoids both a copy and cancellation far from the origin.
    """

    def __init__(self, rows: Rows, reduce: Callable[[Rows], Matrix], metric: Metric) -> None:
        rows = metric.prepare(rows)
        self._rows, self._reduce, self._metric = rows, reduce, metric
        self._raw = dataclasses.replace(rows, normalize=False)
        self._centre = centre_of(rows.take(np.linspace(0, len(rows) - 1, 15, dtype=np.intp)))
        offsets, lengths = np.empty(len(rows)), np.empty(len(rows))
        for span in rows.spans(blocks.SMALL):
            block = self._raw.take(span)
            lengths[span] = np.sqrt(rows.measurable_norms(block, span))
            offsets[span] = squared_norms(
                self._centred(rows.take(span) if rows.normalize else block)
            )
            offsets[span] += metric.offsets(block)
        lengths[lengths == 0] = 1
        # Squares of very large or small numbers do not fit float32.
        self._dtype = rows.dtype if 1e-12 < lengths.min() <= lengths.max() < 1e15 else np.float64
        self._offsets = offsets.astype(self._dtype)
        self._weights = (1 / lengths).astype(self._dtype) if rows.normalize else None

    def shortlist(self, batch: Rows, count: int) -> Array:
        queries = self._metric.prepare(Rows(self._reduce(batch))).take()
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
        return exact_neighbours(self._rows, Rows(queries), count, self._metric)[0]

    def _centred(self, block: Matrix) -> Matrix:
        return block if self._centre is None else block - self._centre

    def _scores(self, queries: Matrix) -> Iterator[tuple[int, Array]]:
        raw = self._raw
        for span in raw.spans(blocks.LARGE // 2, queries.shape[0]):
            scores = inner_products(queries, raw.take(span, self._dtype))
            if self._weights is not None:
                scores *= self._weights[span]
            scores += self._offsets[span]
            yield span.start, scores
