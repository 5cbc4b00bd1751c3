"""`audit`: how far a projection moves the distances in some data."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.checks import number
from .._support.files import FilePath
from .._support.results import Result
from ..data import Array, Rows, as_rows
from ..data.labels import Slices, as_slices
from ..maps import Projection
from ..pipeline import Artifact, Baseline
from ..search.corpus import Corpus
from ..search.metrics import EUCLIDEAN
from . import pages, plots
from .pairs import Pairs, spikiness
from .tally import Group, Pair, Tally
from .truth import exact_neighbours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PAIRS = 10**8
NEIGHBOURS = 5
QUANTILES = (0.5, 0.9, 0.99, 0.999)


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """Distortion is |ratio - 1|, and ratio a pair's squared distance after over that before.

    If `exhaustive`, no pair of these rows is worse than `max_distortion`. Otherwise the figures
    cover all pairs among `n_points` sampled rows and those rows' pairs with their nearest
    neighbours, which `neighbours` also gives alone. Pairs of equal rows count only in
    `n_duplicates`. `by_slice` covers the pairs within each slice. `spikiness` is the mean share
    of a pair's squared distance that lies in one coordinate.
    """

    map: Projection | None
    n_rows: int
    n_features: int
    n_components: int
    exhaustive: bool
    n_points: int
    n_pairs: int
    n_duplicates: int
    max_distortion: float
    rms_distortion: float
    min_ratio: float
    max_ratio: float
    spikiness: float
    worst_pairs: tuple[Pair, ...]
    neighbours: Group | None
    by_slice: Mapping[Hashable, Group]
    _deviations: Array
    _counts: Array
    quantiles: Mapping[float, float] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        quantiles = self.quantile(QUANTILES).tolist()
        vars(self)["quantiles"] = dict(zip(QUANTILES, quantiles, strict=True))

    def quantile(self, q: Any) -> Any:
        """As `np.quantile` of the distortions. Past two million pairs it is up to 0.1% high."""
        shares = np.asarray(q, dtype=np.float64)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"a quantile must lie in [0, 1], not {q}")
        ranks, ends = shares * (self.n_pairs - 1), np.cumsum(self._counts, dtype=np.int64)
        low, high = (
            np.abs(self._deviations[ends.searchsorted(rank, side="right")])
            for rank in (np.floor(ranks), np.ceil(ranks))
        )
        result = low + (high - low) * (ranks % 1)
        return result if shares.ndim else float(result)

    def histogram(self, bins: Any = 60) -> tuple[Array, Array]:
        """As `np.histogram` of the ratios: counts and bin edges."""
        return np.histogram(self._deviations + 1, bins, weights=self._counts.astype(np.int64))

    @property
    def baseline(self) -> Baseline:
        """The figures that an artifact keeps for `monitor`."""
        figures = {**vars(self), "p99_distortion": self.quantiles[0.99]}
        return Baseline(*(figures[field.name] for field in dataclasses.fields(Baseline)))

    @property
    def coverage(self) -> str:
        """What was measured, in words."""
        if self.exhaustive:
            return (
                f"all {self.n_pairs:,} pairs of {self.n_rows:,} rows: a certificate for this data"
            )
        return (
            f"{self.n_pairs:,} pairs, among {self.n_points:,} rows sampled from {self.n_rows:,} "
            "and with their nearest neighbours: a sample, so other pairs may be worse"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the histogram of ratios with Matplotlib."""
        return self.draw_within(max(1.05 * self.max_distortion, 1e-3), ax or plots.new_axes())

    def draw_within(self, reach: float, ax: "Axes") -> "Axes":
        """The ratios within `reach` of 1. Any beyond it are counted in the outermost bins."""
        edges = np.linspace(max(0, 1 - reach), 1 + reach, 121)
        counts, _ = self.histogram([-np.inf, *edges[1:-1], np.inf])
        return plots.histogram(ax, edges, counts, (self.min_ratio, self.max_ratio))

    def to_html(self, path: FilePath) -> None:
        """Write the audit as one self-contained page."""
        pages.write("audit.html", path, audit=self, histogram=pages.chart(self.plot))

    def __repr__(self) -> str:
        return (
            f"<Audit of {self.coverage}. Distortion: worst {self.max_distortion:.3g}, "
            f"99th percentile {self.quantiles[0.99]:.3g}, RMS {self.rms_distortion:.3g}. "
            f"Duplicate pairs: {self.n_duplicates:,}. Spikiness: {self.spikiness:.3g}.>"
        )


def audit(
    X: Any, p_or_Y: Any, *, slices: Any = None, max_pairs: int = MAX_PAIRS, seed: int = 0
) -> Audit:
    """Measure the distortion of X's pairs of rows: all of them, if `max_pairs` allows.

    Given a map or an `Artifact`, this measures the map itself, in float64. Given the projected
    rows Y, it measures those, with whatever rounding they went through. `slices` holds a label
    for each row. `seed` chooses the sample.
    """
    after: Projection | Rows
    if isinstance(p_or_Y, Projection | Artifact):
        artifact = p_or_Y if isinstance(p_or_Y, Artifact) else Artifact(p_or_Y)
        rows, after = artifact.rows(X), artifact.map
    else:
        rows, after = as_rows(X), as_rows(p_or_Y, "Y")
        if len(after) != len(rows):
            raise ValueError(f"X has {len(rows)} rows, but Y has {len(after)}")
        after.require_measurable()
    return audit_rows(rows, after, as_slices(slices, len(rows), "rows"), max_pairs, seed)


def audit_rows(
    rows: Rows,
    after: Projection | Rows,
    slices: Slices | None = None,
    max_pairs: int = MAX_PAIRS,
    seed: int = 0,
) -> Audit:
    n, max_pairs = len(rows), int(number("max_pairs", max_pairs))
    if n < 2:
        raise ValueError(f"an audit needs at least 2 rows, and {rows.name} has {n}")
    rows.require_measurable()
    exhaustive = math.comb(n, 2) <= max_pairs
    size = n if exhaustive else _sample_size(n, max_pairs)
    sample = np.random.default_rng(seed).choice(n, size, replace=False)
    points, pairs, tally = np.sort(sample), Pairs(rows, after), Tally(slices)
    for tile in pairs.among(points):
        tally.add(*tile)
    neighbours = None if exhaustive else _add_neighbours(pairs, points, tally)
    if not tally.count:
        raise ValueError(f"no distance to measure: all {tally.duplicates} pairs are duplicates")

    # Random pairs, and one that is known not to be a pair of duplicates.
    chain, known = sample[:2048], tally.worst[0]
    overall = tally.overall()
    deviations, counts = tally.deviations()
    return Audit(
        map=None if isinstance(after, Rows) else after,
        n_rows=n,
        n_features=rows.width,
        n_components=after.width if isinstance(after, Rows) else after.n_components,
        exhaustive=exhaustive,
        n_points=size,
        n_pairs=tally.count,
        n_duplicates=tally.duplicates,
        max_distortion=overall.max_distortion,
        rms_distortion=overall.rms_distortion,
        min_ratio=tally.min_ratio,
        max_ratio=tally.max_ratio,
        spikiness=spikiness(rows, np.append(chain[1:], known.i), np.append(chain[:-1], known.j)),
        worst_pairs=tuple(tally.worst),
        neighbours=neighbours,
        by_slice=tally.by_slice(),
        _deviations=deviations,
        _counts=counts,
    )


def _sample_size(n: int, max_pairs: int) -> int:
    within_budget = math.isqrt(2 * max_pairs) - NEIGHBOURS
    # Finding a point's neighbours takes n distances, so they are budgeted too, down to a floor.
    return max(1, min(within_budget, max(1024, max_pairs // n)))


def _add_neighbours(pairs: Pairs, points: Array, tally: Tally) -> Group:
    nearest, _ = exact_neighbours(
        Corpus(pairs.rows, EUCLIDEAN), pairs.rows.select(points), NEIGHBOURS + 1
    )
    ends = np.column_stack([np.repeat(points, nearest.shape[1]), nearest.ravel()])
    i, j = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0).T
    ratios, alone = pairs.listed(i, j), Tally()
    alone.add(i, j, ratios)
    new = ~(np.isin(i, points) & np.isin(j, points))
    tally.add(i[new], j[new], ratios[new])
    return alone.overall()
