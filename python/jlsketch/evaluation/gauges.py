"""What `tune` works out once from the rows, and uses for every map."""

import math

import numpy as np

from ..data import Array, Rows
from ..maps import Projection
from ..pipeline import project
from ..search.corpus import Corpus
from ..search.metrics import EUCLIDEAN
from .confidence import quantile_upper_bound
from .distances import zero_distance
from .distortion import MAX_PAIRS, audit_rows
from .pairs import squared_gaps, squared_lengths
from .truth import exact_neighbours

# Enough random pairs for this many to lie beyond the quantile.
PAIRS_BEYOND = 500
# A pair costs about this much more in a list than among all pairs.
LISTED_COST = 20
PROBED_ROWS = 128
# A type is wide enough if rounding moves nine rows in ten by under this share of the distance to
# their nearest neighbour.
MOST_BLUR = 0.05


class DistortionGauge:
    """A quantile of the distortions of all pairs of X: exact, or bounded from independent pairs."""

    def __init__(self, rows: Rows, distinct: Array, quantile: float, seed: int) -> None:
        count = math.inf if quantile == 1 else math.ceil(PAIRS_BEYOND / min(0.01, 1 - quantile))
        self._rows, self._quantile, self._ends = rows, quantile, None
        if math.comb(len(distinct), 2) <= min(MAX_PAIRS, LISTED_COST * count):
            return
        if LISTED_COST * count > MAX_PAIRS:
            raise ValueError(
                f"a quantile of {quantile:g} takes all pairs, and {len(distinct):,} rows have over "
                f"{MAX_PAIRS:,}: tune for a lower one, and hold the worst pair to a limit by audit"
            )
        # Most random pairs of a few distinct rows among many copies would be duplicates.
        population = np.arange(len(rows)) if 2 * len(distinct) > len(rows) else distinct
        ends = np.random.default_rng(seed).choice(population, (2, int(count)))
        before = squared_gaps(rows, *ends)
        apart = before > zero_distance(rows)
        points, places = np.unique(ends[:, apart].ravel(), return_inverse=True)
        self._rows, self._ends, self._before = (
            rows.select(points),
            np.split(places, 2),
            before[apart],
        )

    def measure(self, p: Projection, dtype: str, alpha: float) -> tuple[float, float]:
        """The quantile, and its upper bound."""
        with np.errstate(over="ignore"):
            stored = project(self._rows, p).astype(dtype, copy=False)
        if not np.isfinite(stored).all():
            raise ValueError(f"the projections of X overflow {dtype}")
        images = Rows(stored)
        if self._ends is None:
            exact = float(audit_rows(self._rows, images).quantile(self._quantile))
            return exact, exact
        distortions = np.abs(squared_gaps(images, *self._ends) / self._before - 1)
        bound = quantile_upper_bound(distortions, self._quantile, alpha)
        return float(np.quantile(distortions, self._quantile)), bound


def narrowest_type(rows: Rows, distinct: Array) -> np.dtype[np.floating]:
    """The narrowest float type that holds these rows' projections, and keeps neighbours apart."""
    population = rows if len(distinct) == len(rows) else rows.select(distinct)
    probes = population.select(np.linspace(0, len(distinct) - 1, PROBED_ROWS, dtype=np.intp))
    nearest = np.sqrt(exact_neighbours(Corpus(population, EUCLIDEAN), probes, 2)[1][:, -1])
    lengths, probed = np.sqrt(squared_lengths(rows)), np.sqrt(squared_lengths(probes))
    for dtype in (np.float16, np.float32):
        limits = np.finfo(dtype)
        # A projection's values lie between a 64th of its length and, at the very most, twice it.
        fits = lengths.max() < float(limits.max) / 2
        fits &= lengths.min(where=lengths > 0, initial=np.inf) > 64 * float(limits.tiny)
        if fits and np.mean(probed * float(limits.eps) / 2 <= MOST_BLUR * nearest) >= 0.9:
            return np.dtype(dtype)
    return rows.dtype
