"""Confidence bounds that hold at every sample size. Each fails with probability at most alpha."""

import functools
import math

import numpy as np
from scipy.special import bdtr, betaincinv, expit, rel_entr

from ..data import Array

# Within each cell of possible means, the bets stay the same.
_EDGES = np.concatenate([[0], expit(np.linspace(-14, 18, 161)), [1]])
# The bet that suits values of only 0 and 1, and two that suit a ninth and an 81st of that variance.
_BOLDNESS, _STAKES = np.array([1, 3, 9]), np.array([0.5, 0.3, 0.2])


def lower_bound(values: Array, alpha: float) -> float:
    """For the expectation of independent values in [0, 1], by betting.

    Staking a share b of one's wealth on each value x multiplies it by 1 - b + b x / m. If the mean
    is at most m, no gain can be expected, so by Markov's inequality wealth grows to 1 / alpha with
    a chance of at most alpha. The bound is the least m at which it has not (Waudby-Smith and
    Ramdas, 2024). The less the values vary, the more a bold bet wins.
    """
    if not len(values):
        return 0.0
    levels, counts = np.unique(values, return_counts=True)

    def is_refuted(means: Array, bets: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            factors = 1 - bets[..., None] + bets[..., None] * (levels / means[:, None, None])
            return np.asarray(np.exp(np.log(factors) @ counts) @ _STAKES >= 1 / alpha)

    bets = _bets(len(values), alpha)
    cell = int(is_refuted(_EDGES[1:], bets).argmin())
    low, high = _EDGES[cell : cell + 2]
    for _ in range(4):  # within a cell, wealth falls as the mean rises
        grid = np.linspace(low, high, 65)
        step = int(np.append(is_refuted(grid[1:-1], bets[cell]), False).argmin())
        low, high = grid[step : step + 2]
    return float(low)


@functools.lru_cache(1024)
def _bets(count: int, alpha: float) -> Array:
    """For each cell. The first wins whenever Hoeffding's bound would refute the cell's top."""
    means = _EDGES[1:]
    low, high = np.zeros(len(means)), np.ones(len(means))
    for _ in range(40):
        bet = (low + high) / 2
        seen = means + bet * (1 - means)
        divergence = rel_entr(seen, means) + rel_entr(1 - seen, 1 - means)
        is_enough = count * divergence > -math.log(alpha)
        low, high = np.where(is_enough, low, bet), np.where(is_enough, bet, high)
    return np.asarray(1 - (1 - high[:, None]) ** _BOLDNESS)


def least_share(seen: float, count: int, alpha: float) -> float:
    """For the chance of an event that was `seen` in `count` tries (Clopper and Pearson, 1934)."""
    return float(betaincinv(seen, count - seen + 1, alpha)) if seen > 0 else 0.0


def most_share(seen: float, count: int, alpha: float) -> float:
    return 1 - least_share(count - seen, count, alpha)


def samples_needed(target: float, alpha: float) -> int:
    """With fewer, even a perfect sample has a lower bound under the target."""
    return math.ceil(math.log(alpha) / math.log(target))


def quantile_upper_bound(sample: Array, q: float, alpha: float) -> float:
    """An order statistic. It is infinite for fewer than `samples_needed(q, alpha)` values."""
    count = len(sample)
    rank = np.count_nonzero(bdtr(np.arange(count), count, q) < 1 - alpha)
    return float(np.append(np.sort(sample), np.inf)[rank])
