"""Squared distances of pairs of rows, before and after a projection."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._support.progress import progress
from ..data import Array, Matrix, Rows, blocks
from ..data.blocks import rows_in_block, spans
from ..data.labels import Slices
from ..data.rows import squared_norms
from ..maps import Projection
from ..pipeline import project
from .distances import DistanceTable, zero_distance
from .tally import Tally

# Past this many pairs, their ratios are counted in bins.
KEPT_EXACTLY = 2**21
# A tile of this many pairs stays in the shared cache until it is tallied.
TILE_HEIGHT, TILE_WIDTH = 2048, 256


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows, and a map or their given projections."""

    rows: Rows
    after: Projection | Rows
    slices: Slices | None = None

    def among(self, points: Array) -> Tally:
        """All pairs of these rising rows."""
        rows, images = self.rows.select(points), self._images(points)
        tally = self._new_tally(points, images, math.comb(len(points), 2))
        row_size = max(rows.row_size, images.row_size)
        height = min(TILE_HEIGHT, rows_in_block(row_size, blocks.LARGE // 2))
        width = min(TILE_WIDTH, rows_in_block(row_size))
        if len(rows) == len(self.rows):
            rows = self.rows  # which is read in place
        for tall in progress(spans(0, len(rows), height), "pairs"):
            tables = [DistanceTable(side.take(tall, np.float64)) for side in (rows, images)]
            for wide in spans(tall.start, len(rows), width):
                wanted = None
                if wide.start < tall.stop:
                    first = np.arange(tall.start, min(tall.stop, wide.stop))
                    wanted = first[:, None] < np.arange(wide.start, wide.stop)
                before = tables[0].distances(rows.take(wide, np.float64), wanted)
                after = tables[1].distances(images.take(wide, np.float64), wanted)
                tally.add_tile(tall.start, wide.start, before, after)
        return Tally(tally, points)

    def listed(self, i: Array, j: Array) -> Tally:
        """These pairs, from their differences."""
        points, places = np.unique(np.concatenate([i, j]), return_inverse=True)
        images, (first, second) = self._images(points), np.split(places, 2)
        tally = self._new_tally(points, images, len(i))
        before, after = squared_gaps(self.rows, i, j), squared_gaps(images, first, second)
        tally.add_listed(first, second, before, after)
        return Tally(tally, points)

    def _images(self, points: Array) -> Rows:
        """What `transform` returns, with its rounding."""
        if isinstance(self.after, Rows):
            return self.after.select(points)
        return Rows(project(self.rows.select(points), self.after))

    def _new_tally(self, points: Array, images: Rows, pairs: int) -> _core.Tally:
        before, after = squared_lengths(self.rows.select(points)), squared_lengths(images)
        codes = self.slices.codes[points] if self.slices else np.empty(0, np.int32)
        return _core.Tally(before, after, codes, zero_distance(self.rows), pairs > KEPT_EXACTLY)


def squared_lengths(rows: Rows) -> Array:
    parts = (squared_norms(rows.take(span, np.float64)) for span in rows.spans(blocks.SMALL))
    return np.concatenate([np.empty(0), *parts])


def differences(rows: Rows, i: Array, j: Array) -> Matrix:
    return rows.take(i, np.float64) - rows.take(j, np.float64)


def squared_gaps(rows: Rows, i: Array, j: Array) -> Array:
    size = blocks.SMALL if rows.in_memory else blocks.MEDIUM
    steps = spans(0, len(i), rows_in_block(rows.row_size, size))
    parts = (squared_norms(differences(rows, i[span], j[span])) for span in steps)
    return np.concatenate([np.empty(0), *parts])


def unrounded_ratios(rows: Rows, p: Projection, i: Array, j: Array) -> Array:
    """What the map itself does to these distinct pairs."""
    gaps = differences(rows, i, j)
    return np.asarray(squared_norms(p.transform(gaps)) / squared_norms(gaps))


def spikiness(rows: Rows, i: Array, j: Array) -> float:
    """The mean share of these pairs' squared distances that lies in their largest coordinate."""
    shares = []
    for span in spans(0, len(i), rows_in_block(rows.row_size)):
        gaps = differences(rows, i[span], j[span])
        peaks, norms = abs(gaps).max(axis=1), squared_norms(gaps)
        peaks = peaks.toarray() if rows.sparse else peaks
        shares.append(peaks[norms > 0] ** 2 / norms[norms > 0])
    return float(np.concatenate(shares).mean())
