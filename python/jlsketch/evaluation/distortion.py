"""`audit`: how far a projection moves the distances in some data."""

import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .. import _core
from .._support.checks import number
from .._support.files import FilePath
from .._support.results import Result
from ..data import Array, Rows, as_rows
from ..data.labels import Slices, as_slices
from ..maps import Projection
from ..pipeline import Artifact, Baseline, Statistics
from . import drift, pages, plots, sampling
from .pairs import Pairs, spikiness, unrounded_ratios
from .repeats import distinct, first_equal
from .tally import Group, Pair

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PAIRS = 10**8
# Only all pairs can decide a limit on the worst, so that is worth a minute or two.
MAX_PAIRS_FOR_A_LIMIT = 2 * 10**9
QUANTILES = (0.5, 0.9, 0.99, 0.999)
# A sample shows a quantile only if this many of its pairs lie beyond it.
PAIRS_BEYOND = 100


@dataclass(frozen=True, eq=False)
class Limit(Result):
    """The `quantile` of the distortions, as `measured`, against `eps`."""

    eps: float
    quantile: float
    measured: float
    status: Literal["met", "missed", "undecided"]

    def __str__(self) -> str:
        figure = "worst distortion" if self.quantile == 1 else f"{self.quantile:g} quantile"
        if self.status == "undecided":
            return (
                f"The {figure} of the sample is {self.measured:.6g}, but only more pairs can "
                f"decide the limit {self.eps:g}"
            )
        side = "within" if self.status == "met" else "above"
        return f"The {figure} is {self.measured:.6g}, {side} the limit {self.eps:g}"


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """Distortion is `|ratio - 1|`, and ratio a pair's squared distance after over that before.

    If `exhaustive`, no pair of these rows is worse than `max_distortion`. Otherwise the means and
    quantiles cover all pairs among `n_points` sampled rows, and the extremes also the pairs of
    `neighbours` and `by_slice`. Pairs of equal rows count only in `n_duplicates`. In
    `inner_products`, distortion is a product's change over the product of the rows' lengths.
    `spikiness` is the mean share of a pair's squared distance that lies in one coordinate. `notes`
    name causes of distortion other than the map's chance.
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
    mean_ratio: float
    min_ratio: float
    max_ratio: float
    spikiness: float
    worst_pairs: tuple[Pair, ...]
    most_stretched: tuple[Pair, ...]
    most_shrunk: tuple[Pair, ...]
    neighbours: Group
    inner_products: Group
    by_slice: Mapping[Hashable, Group]
    _deviations: Array
    _counts: Array
    notes: tuple[str, ...] = ()
    limit: Limit | None = None
    _statistics: Statistics | None = None
    quantiles: Mapping[float, float] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        quantiles = self.quantile(QUANTILES).tolist()
        vars(self)["quantiles"] = dict(zip(QUANTILES, quantiles, strict=True))

    def quantile(self, q: Any) -> Any:
        """As `np.quantile` of the distortions. Past two million pairs it is up to 0.1% high."""
        shares = np.asarray(q, dtype=np.float64)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"a quantile must lie in [0, 1], not {q}")
        ends = np.cumsum(self._counts, dtype=np.int64)
        ranks = shares * (ends[-1] - 1)
        low, high = (
            np.abs(self._deviations[ends.searchsorted(rank, side="right")])
            for rank in (np.floor(ranks), np.ceil(ranks))
        )
        result = np.where(shares == 1, self.max_distortion, low + (high - low) * (ranks % 1))
        return result if shares.ndim else float(result)

    def histogram(self, bins: Any = 60) -> tuple[Array, Array]:
        """As `np.histogram` of the ratios: counts and bin edges."""
        return np.histogram(self._deviations + 1, bins, weights=self._counts.astype(np.int64))

    def rms_within(self, reach: float) -> float:
        """The RMS distortion, if no pair counts for more than `reach`."""
        squares = self._deviations.clip(-reach, reach) ** 2
        return math.sqrt(np.average(squares, weights=self._counts.astype(np.float64)))

    @property
    def baseline(self) -> Baseline:
        """The figures that an artifact keeps for `monitor`."""
        figures: dict[str, Any] = vars(self) | {"statistics": self._statistics}
        figures["p99_distortion"] = self.quantiles[0.99]
        return Baseline(*(figures[field.name] for field in dataclasses.fields(Baseline)))

    @property
    def coverage(self) -> str:
        """What was measured, in words."""
        if not self.exhaustive:
            return (
                f"{self.n_pairs:,} pairs, among {self.n_points:,} rows sampled from "
                f"{self.n_rows:,} and with their neighbours: a sample, so other pairs may be worse"
            )
        rows = f"{self.n_rows:,} rows"
        if self.n_points < self.n_rows:
            rows = f"the {self.n_points:,} distinct rows among {self.n_rows:,}"
        claim = "" if self.notes else ": a certificate for this data"
        return f"all {self.n_pairs:,} pairs of {rows}{claim}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the histogram of ratios with Matplotlib."""
        reach = max(1.05 * abs(self._deviations[-1]), 1e-3)
        return self.draw_within(
            min(reach, 20 * self.quantiles[0.99] + 1e-3), ax or plots.new_axes()
        )

    def draw_within(self, reach: float, ax: "Axes") -> "Axes":
        """The ratios within `reach` of 1. Any beyond it are counted in the outermost bins."""
        edges = np.linspace(max(0, 1 - reach), 1 + reach, 121)
        counts, _ = self.histogram([-np.inf, *edges[1:-1], np.inf])
        return plots.histogram(ax, edges, counts, (self.min_ratio, self.max_ratio))

    def to_html(self, path: FilePath) -> None:
        """Write the audit as one self-contained page."""
        pages.write("audit.html", path, audit=self, histogram=pages.chart(self.plot))

    def __repr__(self) -> str:
        text = (
            f"Audit of {self.coverage}. Distortion: worst {self.max_distortion:.3g}, "
            f"99th percentile {self.quantiles[0.99]:.3g}, RMS {self.rms_distortion:.3g}. "
            f"Mean ratio: {self.mean_ratio:.3g}. Duplicate pairs: {self.n_duplicates:,}."
        )
        return f"<{' '.join([text, *self.notes, *([f'{self.limit}.'] if self.limit else [])])}>"


def audit(
    X: Any,
    p_or_Y: Any,
    *,
    slices: Any = None,
    eps: float | None = None,
    quantile: float = 1,
    max_pairs: int | None = None,
    seed: int = 0,
) -> Audit:
    """Measure the distortion of X's pairs of rows: all of them, if `max_pairs` allows.

    It measures the projected rows Y or, given a map or an `Artifact`, what `transform` returns.
    `slices` holds a label for each row. With `eps`, the result's `limit` holds the worst pair, or
    that `quantile` of pairs, against it. `max_pairs` is 10**8 by default, or 2 * 10**9 for a limit
    on the worst pair. `seed` chooses the sample.

    Examples
    --------
    >>> found = jl.audit(np.eye(100), jl.Gaussian(100, 200, seed=7))
    >>> found.n_pairs, round(found.rms_distortion, 1)
    (4950, 0.1)
    """
    eps, quantile = None if eps is None else number("eps", eps), checked_quantile(quantile)
    if max_pairs is None:
        max_pairs = MAX_PAIRS_FOR_A_LIMIT if eps and quantile == 1 else MAX_PAIRS
    after: Projection | Rows
    if isinstance(p_or_Y, Projection | Artifact):
        artifact = p_or_Y if isinstance(p_or_Y, Artifact) else Artifact(p_or_Y)
        rows, after = artifact.rows(X), artifact.map
    else:
        rows, after = as_rows(X), as_rows(p_or_Y, "Y")
        if len(after) != len(rows):
            raise ValueError(f"X has {len(rows)} rows, but Y has {len(after)}")
        after.require_measurable()
    found = audit_rows(rows, after, as_slices(slices, len(rows), "rows"), max_pairs, seed)
    limit = None if eps is None else held_to(found, eps, quantile)
    return dataclasses.replace(with_statistics(found, rows, seed), limit=limit)


def checked_quantile(quantile: Any) -> float:
    return 1.0 if quantile == 1 else number("a quantile below 1", quantile, below=1, zero=True)


def with_statistics(found: Audit, rows: Rows, seed: int) -> Audit:
    """So that it can be a baseline for the data as well as for the map."""
    return dataclasses.replace(found, _statistics=drift.summarize(rows, seed))


def held_to(found: Audit, eps: float, quantile: float) -> Limit:
    measured = found.quantile(quantile)
    is_shown = found.exhaustive or (1 - quantile) * found.n_pairs >= PAIRS_BEYOND
    if measured > eps and (is_shown or quantile == 1):
        return Limit(eps, quantile, measured, "missed")
    return Limit(eps, quantile, measured, "met" if is_shown else "undecided")


class NoPairsError(ValueError):
    pass


def audit_rows(
    rows: Rows,
    after: Projection | Rows,
    slices: Slices | None = None,
    max_pairs: int = MAX_PAIRS,
    seed: int = 0,
) -> Audit:
    n, max_pairs = len(rows), int(number("max_pairs", max_pairs))
    if n < 2:
        raise NoPairsError(f"an audit needs at least 2 rows, and {rows.name} has {n}")
    rows.require_measurable()
    pairs, labels = Pairs(rows, after, slices), slices.labels if slices else []
    points, duplicates = np.arange(n), None
    if math.comb(n, 2) > max_pairs:
        points, duplicates = _without_repeats(pairs)
    order = np.random.default_rng(seed).permutation(points)

    if exhaustive := math.comb(len(points), 2) <= max_pairs:
        tallies = [main := pairs.among(points)]
        count, neighbours, by_slice = main.count, main.nearest(), main.by_slice(labels)
    else:
        sample = sampling.sample(rows, order, slices.codes if slices else None, max_pairs)
        points, main = sample.points, pairs.among(sample.points)
        near, thin = pairs.listed(*sample.neighbours), pairs.listed(*sample.in_thin_slices)
        tallies, count = [main, near, thin], main.count + sample.further_pairs
        neighbours, by_slice = near.overall(), main.by_slice(labels)
        by_slice |= {label: own for label, own in thin.by_slice(labels).items() if own.n_pairs}
    if not main.count:
        total = math.comb(n if exhaustive else len(points), 2)
        raise NoPairsError(f"no distance to measure: all {total} pairs are duplicates")

    extremes = {pair[:2]: pair for each in tallies for pair in each.stretched + each.shrunk}
    stretched, shrunk, worst = (
        tuple(sorted(extremes.values(), key=key)[: _core.Tally.EXTREMES])
        for key in (lambda it: -it.ratio, lambda it: it.ratio, lambda it: -it.distortion)
    )
    chain, known = order[:2048], shrunk[0]  # random pairs, and one that is no pair of duplicates
    deviations, counts = main.deviations()
    found = Audit(
        map=None if isinstance(after, Rows) else after,
        n_rows=n,
        n_features=rows.width,
        n_components=after.width if isinstance(after, Rows) else after.n_components,
        exhaustive=exhaustive,
        n_points=len(points),
        n_pairs=count,
        n_duplicates=main.duplicates if duplicates is None else duplicates,
        max_distortion=worst[0].distortion,
        rms_distortion=main.overall().rms_distortion,
        mean_ratio=main.mean_ratio,
        min_ratio=shrunk[0].ratio,
        max_ratio=stretched[0].ratio,
        spikiness=spikiness(rows, np.append(chain[1:], known.i), np.append(chain[:-1], known.j)),
        worst_pairs=worst,
        most_stretched=stretched,
        most_shrunk=shrunk,
        neighbours=neighbours,
        inner_products=main.inner_products(),
        by_slice=by_slice,
        _deviations=deviations,
        _counts=counts,
    )
    return dataclasses.replace(found, notes=tuple(_causes(found, rows)))


def _without_repeats(pairs: Pairs) -> tuple[Array, int]:
    """The rows that differ from all earlier ones in X, Y or slice; and X's pairs of equal rows."""
    keys = [first_equal(side) for side in (pairs.rows, pairs.after) if isinstance(side, Rows)]
    sizes = np.bincount(keys[0])
    points = distinct(*keys, *([pairs.slices.codes] if pairs.slices else []))
    return points, int((sizes * (sizes - 1) // 2).sum())


def _causes(found: Audit, rows: Rows) -> Iterator[str]:
    if found.map:
        yield from _rounding(found.map, rows, [found.worst_pairs[0], found.most_shrunk[0]])
        return
    i, j, ratio, _ = found.worst_pairs[0]
    if math.isinf(ratio):
        yield (
            f"Rows {i} and {j} are equal in X but differ in Y, which no projection allows: "
            "check that both have their rows in one order."
        )
    # Chance moves a scaled map's mean ratio by a standard deviation of at most sqrt(2 / k).
    if abs(found.mean_ratio - 1) > min(0.7, 4 * math.sqrt(2 / found.n_components)):
        advice = f" Divide Y by {math.sqrt(found.mean_ratio):.4g}." if found.mean_ratio else ""
        yield (
            f"Y's squared distances are {found.mean_ratio:.4g} times X's on average, as from a "
            f"matrix that is not scaled to keep lengths.{advice}"
        )


def _rounding(p: Projection, rows: Rows, extremes: list[Pair]) -> Iterator[str]:
    for i, j, ratio, distortion in extremes:
        if math.isfinite(ratio):
            own = abs(unrounded_ratios(rows, p, np.array([i]), np.array([j]))[0] - 1)
            if distortion > 1.1 * own + 0.01:
                yield (
                    f"Rounding to {rows.dtype} blurs rows {i} and {j}, which the map alone "
                    f"distorts by {own:.3g}: they are too close for their lengths. Subtract the "
                    "mean, remove near-duplicates or use a wider type."
                )
                return
