"""Squared distances of pairs of rows, before and after a projection."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._support.progress import progress
from ..data import Array, Matrix, Rows, blocks
from ..data.blocks import rows_in_block, spans
from ..data.rows import squared_norms
from ..maps import Projection
from .distances import SAME_DIRECTION, DistanceTable, centre_of

# Row numbers i and j, and the pairs' ratios of squared distances. The three broadcast together.
Ratios = tuple[Array, Array, Array]

# Below this share of their squared lengths, two rows' projections round away their difference.
CLOSE_SHARE = 1e-14
# A tile of this many pairs stays in the shared cache while it is divided and tallied.
TILE_HEIGHT, TILE_WIDTH = 2048, 256


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows, and a map or their given projections. A pair of duplicates has the ratio NaN."""

    rows: Rows
    after: Projection | Rows

    def listed(self, i: Array, j: Array) -> Array:
        """The ratios of these pairs, from their differences."""
        ratios = np.empty(len(i))
        width = self.after.width if isinstance(self.after, Rows) else self.after.n_components
        for span in spans(0, len(i), rows_in_block(max(self.rows.row_size, width))):
            gaps = differences(self.rows, i[span], j[span])
            if isinstance(self.after, Rows):
                after = squared_norms(differences(self.after, i[span], j[span]))
            else:
                after = squared_norms(self.after.transform(gaps))
            before = squared_norms(gaps)
            before[before <= (SAME_DIRECTION if self.rows.normalize else 0)] = np.nan
            ratios[span] = after / before
        return ratios

    def among(self, points: Array) -> Iterator[Ratios]:
        """The ratios of all pairs of these rows, a tile at a time."""
        rows = self.rows.select(points)
        centre = centre_of(rows.take(np.linspace(0, len(rows) - 1, 15, dtype=np.intp), np.float64))
        projected, lengths = self._projected(points, centre)
        row_size = max(rows.row_size, projected.row_size)
        height = min(TILE_HEIGHT, rows_in_block(row_size, blocks.LARGE // 2))
        width = min(TILE_WIDTH, rows_in_block(row_size))
        for tall in progress(spans(0, len(rows), height), "pairs"):
            tables = [DistanceTable(side.take(tall, np.float64)) for side in (rows, projected)]
            for wide in spans(tall.start, len(rows), width):
                first = np.arange(tall.start, min(tall.stop, wide.stop))[:, None]
                second = np.arange(wide.start, wide.stop)
                wanted = first < second if wide.start < tall.stop else None
                before = tables[0].distances(rows.take(wide, np.float64), wanted)
                after = tables[1].distances(projected.take(wide, np.float64), wanted)
                i, j, close = points[first], points[second], CLOSE_SHARE * lengths[first]
                if wanted is not None:
                    i, j, close = (np.broadcast_to(a, wanted.shape)[wanted] for a in (i, j, close))
                    before, after = before[wanted], after[wanted]
                yield i, j, self._divide(after, before, close, i, j)

    def _projected(self, points: Array, centre: Array | None) -> tuple[Rows, Array]:
        """The rows' projections, and the squared lengths that set their rounding errors."""
        rows, lengths = self.rows.select(points), np.full(len(points), float(self.rows.normalize))
        if isinstance(self.after, Rows):
            return self.after.select(points), lengths
        projected = np.empty((len(points), self.after.n_components))
        for span in rows.spans(result_width=self.after.n_components):
            block = rows.take(span, np.float64)
            block = block if centre is None else block - centre
            projected[span] = self.after.transform(block)
            lengths[span] += squared_norms(block)
        return Rows(projected), lengths

    def _divide(self, after: Array, before: Array, close: Array, i: Array, j: Array) -> Array:
        if not before.size or before.min() > close.max():
            return np.asarray(np.divide(after, before, out=after))
        ratios = np.divide(after, before, out=np.full_like(after, np.nan), where=before > close)
        redo = (before > 0) & (before <= close)
        ratios[redo] = self.listed(*(np.broadcast_to(a, redo.shape)[redo] for a in (i, j)))
        return np.asarray(ratios)


def differences(rows: Rows, i: Array, j: Array) -> Matrix:
    return rows.take(i, np.float64) - rows.take(j, np.float64)


def spikiness(rows: Rows, i: Array, j: Array) -> float:
    """The mean share of these pairs' squared distances that lies in their largest coordinate."""
    shares = []
    for span in spans(0, len(i), rows_in_block(rows.row_size)):
        gaps = differences(rows, i[span], j[span])
        peaks, norms = abs(gaps).max(axis=1), squared_norms(gaps)
        peaks = peaks.toarray() if rows.sparse else peaks
        shares.append(peaks[norms > 0] ** 2 / norms[norms > 0])
    return float(np.concatenate(shares).mean())
