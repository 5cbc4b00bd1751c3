"""The search and rate functions that the bounds are made of."""

import math
from collections.abc import Callable

_GOLDEN = (math.sqrt(5) - 1) / 2


def least_value(objective: Callable[[float], float], end: float) -> float:
    """The minimum over 0 < t < end, by golden section.

    Unlike SciPy's minimisers, it lets the objective be infinite on the right of the interval.
    """
    low, high = 0.0, end
    left, right = end - _GOLDEN * end, _GOLDEN * end
    at_left, at_right = objective(left), objective(right)
    for _ in range(50):
        if at_left <= at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = objective(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = objective(right)
    return min(at_left, at_right)


def poisson_rate(u: float) -> float:
    """(1 + u) ln(1 + u) - u."""
    return (1 + u) * math.log1p(u) - u


def binomial_rate(u: float, p: float) -> float:
    """KL((1 + u) p, p), in a form that keeps its digits when p is tiny."""
    return p * poisson_rate(u) + (1 - p) * poisson_rate(-u * p / (1 - p))


def chi_square_rate(u: float) -> float:
    """The Chernoff exponent, per degree of freedom, of a chi-square at 1 + u times its mean."""
    return (u - math.log1p(u)) / 2
