"""Confidence bounds that hold at every sample size. Each fails with probability at most alpha."""

import math

import numpy as np
from scipy.special import bdtr, rel_entr

from ..data import Array


def lower_bound(mean: float, count: int, alpha: float) -> float:
    """For the expectation of independent values in [0, 1]: Hoeffding's bound in its KL form."""
    if not count:
        return 0.0
    low, high = 0.0, mean
    for _ in range(50):
        middle = (low + high) / 2
        divergence = rel_entr(mean, middle) + rel_entr(1 - mean, 1 - middle)
        low, high = (middle, high) if count * divergence > -math.log(alpha) else (low, middle)
    return low


def upper_bound(mean: float, count: int, alpha: float) -> float:
    return 1 - lower_bound(1 - mean, count, alpha)


def samples_needed(target: float, alpha: float) -> int:
    """With fewer, even a perfect sample has a lower bound under the target."""
    return math.ceil(math.log(alpha) / math.log(target))


def quantile_upper_bound(sample: Array, q: float, alpha: float) -> float:
    """An order statistic. It is infinite for fewer than `samples_needed(q, alpha)` values."""
    count = len(sample)
    rank = np.count_nonzero(bdtr(np.arange(count), count, q) < 1 - alpha)
    return float(np.append(np.sort(sample), np.inf)[rank])
