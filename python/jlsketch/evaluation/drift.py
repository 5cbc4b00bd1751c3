"""Whether new rows are like those of a baseline.

A map distorts all data alike, so this looks at the data itself. Each limit is the sum of a change
that is too small to matter, and of what sampling explains but for a chance of ALPHA.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from .._support.bisection import first_true
from ..data import Array, Rows
from ..data.rows import squared_norms
from ..maps import Gaussian
from ..pipeline import Statistics
from ..pipeline.version2 import LEVELS, REPEAT_GROUP, SKETCH_SEED, SKETCH_SIZE
from .confidence import most_share
from .limits import Check
from .repeats import first_equal

ALPHA = 0.0005
SAMPLED_ROWS, NOISE_ROWS = 20_000, 300
# From this many rows on both sides, every kind of drift shows. Under the fewest, none need.
ENOUGH_ROWS, FEWEST_ROWS = 200, 20
# In between, rows are enough if a change to noise would exceed its limit by this factor.
POWER = 1.5

# The changes that do not matter: in a share of rows, in their lengths, in the squared length of
# their mean direction, and in their second moments, as a share of how far those are from noise's.
SHARE, REPEAT_SHARE, FACTOR, MEAN_SHIFT, MOMENT_SHIFT = 0.03, 0.1, 1.25, 0.04, 0.25


class Sample(NamedTuple):
    n_rows: int
    repeat_share: float
    lengths: Array  # these two leave out rows of zeros
    sketch: Array

    @classmethod
    def of(cls, rows: Rows, seed: int) -> "Sample":
        rng = np.random.default_rng(seed)
        if len(rows) > SAMPLED_ROWS:
            rows = rows.select(np.sort(rng.choice(len(rows), SAMPLED_ROWS, replace=False)))
        p = Gaussian(rows.width, SKETCH_SIZE, seed=SKETCH_SEED)
        lengths, sketch = np.empty(len(rows)), np.empty((len(rows), SKETCH_SIZE))
        for span in rows.spans():
            block = rows.take(span, np.float64)
            lengths[span], sketch[span] = np.sqrt(squared_norms(block)), p.transform(block)
        kept = rng.permutation(np.flatnonzero(lengths))
        in_groups = first_equal(rows)[kept] + len(rows) * (np.arange(len(kept)) // REPEAT_GROUP)
        repeats = 1 - len(np.unique(in_groups)) / len(kept) if len(kept) else 0.0
        return cls(len(rows), repeats, lengths[kept], sketch[kept])


class Directions(NamedTuple):
    """Unit vectors are bounded, so no heavy tail can move their moments far."""

    distances: Array
    units: Array

    @classmethod
    def of(cls, sketch: Array, center: Array) -> "Directions":
        gaps = sketch - center
        distances = np.sqrt(squared_norms(gaps))
        return cls(distances, gaps / np.where(distances > 0, distances, 1)[:, None])

    @property
    def moments(self) -> Array:
        return np.asarray(self.units.T @ self.units / len(self.units))


def summarize(rows: Rows, seed: int) -> Statistics | None:
    """None if there is nothing but zeros."""
    sample = Sample.of(rows, seed)
    if not len(sample.lengths):
        return None
    center = _center_of(sample.sketch)
    around = Directions.of(sample.sketch, center)
    cosines = around.units[:NOISE_ROWS] @ around.units[:NOISE_ROWS].T
    return Statistics(
        n_rows=sample.n_rows,
        zero_share=1 - len(sample.lengths) / sample.n_rows,
        repeat_share=sample.repeat_share,
        lengths=np.quantile(sample.lengths, LEVELS).tolist(),
        distances=np.quantile(around.distances, LEVELS).tolist(),
        center=center.tolist(),
        mean=around.units.mean(axis=0).round(7).tolist(),
        moments=around.moments[np.triu_indices(SKETCH_SIZE)].round(7).tolist(),
        mean_noise=_noise(cosines),
        moment_noise=_noise(cosines**2),
    )


def _center_of(sketch: Array) -> Array:
    """The mean, without the tenth of the rows that lie farthest out."""
    distances = squared_norms(sketch - np.median(sketch, axis=0))
    return np.asarray(
        sketch[distances <= np.quantile(distances, 0.9, method="higher")].mean(axis=0)
    )


def _noise(kernel: Array) -> tuple[float, float]:
    """The Frobenius norm and largest eigenvalue of the covariance of features with this Gram."""
    count = len(kernel)
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    norm = math.sqrt(np.sum(np.triu(centred, 1) ** 2) / max(1, math.comb(count, 2)))
    return norm, float(np.clip(np.linalg.eigvalsh(centred)[-1] / count, 0, norm))


def checks(old: Statistics, new: Sample) -> Iterator[Check]:
    count, zeros = len(new.lengths), new.n_rows - len(new.lengths)
    yield Check(
        "share of zero rows",
        zeros / new.n_rows,
        _share_limit(old.zero_share, old.n_rows, new.n_rows, SHARE),
        meaning=f"{zeros:,} of {new.n_rows:,} rows are all zeros",
    )
    if count < 2:
        return
    yield Check(
        "share of repeated rows",
        new.repeat_share,
        _share_limit(_repeats_in_a_full_group(old), old.n_nonzero, count, REPEAT_SHARE),
        meaning="many rows are duplicates of others",
    )
    yield _sizes_check("length", old.lengths, old.n_nonzero, new.lengths, ("longer", "shorter"))
    own = Directions.of(new.sketch, _center_of(new.sketch))
    around = Directions.of(new.sketch, np.array(old.center))
    words = "farther from the baseline's mean", "nearer to the baseline's mean"
    yield _sizes_check("distance", old.distances, old.n_nonzero, around.distances, words)

    moments, counts = _matrix(old.moments), (old.n_nonzero, count)
    traces = np.trace(moments), np.trace(around.moments)
    yield Check(
        "shift of the mean",
        _squared_gap((np.array(old.mean), around.units.mean(axis=0)), traces, counts),
        MEAN_SHIFT + _noise_limit(old.mean_noise, *counts),
        meaning="the rows' mean has moved",
    )
    limit = _moment_limit(old, count)
    # Directions also change when the rows only move, and are then no longer seen from their mean.
    has_turned = _squared_gap((moments, own.moments), traces, counts) > limit
    structures = _structure(moments, old.n_nonzero), _structure(own.moments, count)
    yield Check(
        "change of the covariance",
        _squared_gap((moments, around.moments), traces, counts),
        limit,
        meaning=_how_turned(*structures) if has_turned else "",
    )


def lacking(old: Statistics, n_rows: int) -> str | None:
    """What it would take to rule a drift out, unless this many rows do."""
    fewest = min(old.n_rows, n_rows)
    structure = _structure(_matrix(old.moments), old.n_nonzero)
    if fewest >= ENOUGH_ROWS or (
        fewest >= FEWEST_ROWS and POWER * _moment_limit(old, n_rows) < structure
    ):
        return None
    side = "the batch" if n_rows < ENOUGH_ROWS else "the baseline"
    return (
        f"{side} has {n_rows if n_rows < ENOUGH_ROWS else old.n_rows} rows, too few to rule out a "
        f"change of the data: that takes up to {ENOUGH_ROWS}"
    )


def _repeats_in_a_full_group(old: Statistics) -> float:
    """At most this, since a row has more chances to repeat one in a larger group."""
    return min(1, old.repeat_share * max(1, REPEAT_GROUP / old.n_nonzero))


def _share_limit(share: float, old_count: int, count: int, margin: float) -> float:
    chance = min(1, most_share(share * old_count, old_count, ALPHA) + margin)
    return first_true(lambda seen: bool(bdtr(seen, count, chance) >= 1 - ALPHA), -1, count) / count


def _sizes_check(
    noun: str, quantiles: tuple[float, ...], old_count: int, sizes: Array, words: tuple[str, str]
) -> Check:
    """The tail that lies farthest past its limit."""
    medians = (
        f"the median {noun} is {np.median(sizes):.3g}, and was {quantiles[len(LEVELS) // 2]:.3g}"
    )
    tails = []
    for level, size in zip(LEVELS, quantiles, strict=True):
        for side, edge, share, seen, word in [
            ("over", size * FACTOR, 1 - level, sizes > size * FACTOR, words[0]),
            ("under", size / FACTOR, level, sizes < size / FACTOR, words[1]),
        ]:
            limit = _share_limit(share, old_count, len(sizes), SHARE)
            name = f"share of rows with a {noun} {side} {edge:.3g}"
            tails.append(
                Check(name, float(seen.mean()), limit, meaning=f"rows are {word} ({medians})")
            )
    return max(tails, key=lambda tail: tail.value - tail.limit)


def _matrix(triangle: tuple[float, ...]) -> Array:
    upper = np.zeros((SKETCH_SIZE, SKETCH_SIZE))
    upper[np.triu_indices(SKETCH_SIZE)] = triangle
    return upper + np.triu(upper, 1).T


def _squared_gap(
    means: tuple[Array, Array], squares: tuple[float, float], counts: tuple[int, int]
) -> float:
    """Between two expectations, without bias, from the means of features and of their squares."""
    variances = [
        (square - np.sum(mean**2)) / max(1, count - 1)
        for mean, square, count in zip(means, squares, counts, strict=True)
    ]
    return max(0.0, float(np.sum((means[0] - means[1]) ** 2) - sum(variances)))


def _noise_limit(noise: tuple[float, ...], old_count: int, count: int) -> float:
    """For normal means, that gap is a weighted sum of chi-squares (Laurent and Massart, 2000)."""
    x = -math.log(ALPHA)
    return (2 * math.sqrt(x) * noise[0] + 2 * x * noise[1]) * (1 / old_count + 1 / count)


def _moment_limit(old: Statistics, count: int) -> float:
    change = MOMENT_SHIFT * _structure(_matrix(old.moments), old.n_nonzero)
    return change + _noise_limit(old.moment_noise, old.n_nonzero, count)


def _structure(moments: Array, count: int) -> float:
    """How far second moments are from those of noise, which favours no direction."""
    flat = np.eye(SKETCH_SIZE) * np.trace(moments) / SKETCH_SIZE
    return _squared_gap((moments, flat), (np.trace(moments), np.sum(flat**2)), (count, 2))


def _how_turned(old: float, new: float) -> str:
    if new < old / 3:
        return "the rows have lost their structure, as noise or whitened rows would"
    if new > 3 * old:
        return "the rows crowd into fewer directions, as another kind of data would"
    return "the rows vary in other directions, as after a change of model or of the columns' order"
