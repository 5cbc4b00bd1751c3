"""The bounds of docs/bounds.md. Each answers: is this goal proven for this map?"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import special

from .numerics import binomial_rate, chi_square_rate, least_value, poisson_rate

NET_RADII = (0.05, 0.1, 0.15, 0.2, 0.25)
# Chi-square tails underflow to zero near exp(-709), which would pass any test.
_EXACT_TAIL_LIMIT = 600


@dataclasses.dataclass(frozen=True)
class Goal:
    """Keep `count` vectors, or a subspace of dimension `rank`, within eps, but for chance delta."""

    eps: float
    delta: float
    count: int = 1
    rank: int = 1
    log_net_size: float = 0.0  # a net has too many points to count in a float

    @property
    def log_odds(self) -> float:
        """ln(M / delta), for M protected vectors."""
        return math.log(self.count) + self.log_net_size - math.log(self.delta)

    def allows(self, log_upper: float, log_lower: float, share: float = 1.0) -> bool:
        """Whether one vector's two tails, summed over all vectors, fit in a share of delta."""
        return bool(np.logaddexp(log_upper, log_lower) + self.log_odds <= math.log(share))

    def on_net(self, radius: float) -> "Goal":
        """The goal for finitely many vectors that implies this one for the subspace."""
        size = self.rank * math.log1p(2 / radius)
        return Goal(self.eps * (1 - 2 * radius**2), self.delta, log_net_size=size)


@dataclasses.dataclass(frozen=True)
class Design:
    """A map, but for its seed. The width may be unknown."""

    family: str
    n_features: int | None
    n_components: int
    params: Mapping[str, Any]


Bound = Callable[[Goal, Design], bool]


def over_net(bound: Bound) -> Bound:
    """Extends a bound for finitely many vectors to a subspace."""
    return lambda goal, design: any(bound(goal.on_net(radius), design) for radius in NET_RADII)


def isometry(goal: Goal, design: Design) -> bool:
    """A rotation, or an SRHT that keeps the whole of its only block."""
    if design.n_features is None:
        return False
    width: int = design.params.get("block_size", design.n_features)
    return design.n_features <= width == design.n_components


def gaussian_chernoff(goal: Goal, design: Design) -> bool:
    k = design.n_components
    return goal.allows(-k * chi_square_rate(goal.eps), -k * chi_square_rate(-goal.eps))


def gaussian_exact(goal: Goal, design: Design) -> bool:
    if goal.log_odds > _EXACT_TAIL_LIMIT:
        return gaussian_chernoff(goal, design)
    k = float(design.n_components)
    tails = special.chdtrc(k, k * (1 + goal.eps)) + special.chdtr(k, k * (1 - goal.eps))
    return bool(tails <= math.exp(-goal.log_odds))


def davidson_szarek(goal: Goal, design: Design) -> bool:
    def log_tail(u: float) -> float:
        room = math.sqrt(design.n_components) * abs(math.sqrt(1 + u) - 1)
        return -(max(0.0, room - math.sqrt(goal.rank)) ** 2) / 2

    return goal.allows(log_tail(goal.eps), log_tail(-goal.eps))


def closed_form(rate: Callable[[float], float]) -> Bound:
    """The bound that gives both tails the exponent k * rate(eps)."""
    return lambda goal, design: design.n_components * rate(goal.eps) >= math.log(2) + goal.log_odds


textbook = closed_form(lambda eps: eps**2 / 8)
achlioptas = closed_form(lambda eps: eps**2 / 4 - eps**3 / 6)
sign_closed_form = closed_form(chi_square_rate)


def sign(goal: Goal, design: Design) -> bool:
    k = design.n_components
    return goal.allows(-k * chi_square_rate(goal.eps), -k * binomial_rate(-goal.eps, 1 / 3))


def very_sparse(goal: Goal, design: Design) -> bool:
    k, eps, q = design.n_components, goal.eps, float(design.params["density"])

    def exponent(t: float) -> float:
        return math.log1p(3 * q * math.expm1(-math.log1p(-2 * t) / 2)) - 3 * q * t * (1 + eps)

    return goal.allows(k * least_value(exponent, 0.5), -k * binomial_rate(-eps, q))


def effective_rows(design: Design) -> Fraction:
    """One over the chance that two columns of a `SparseJL` collide in a block, at worst.

    A row is picked from N equally likely numbers, so the rows of a block of b are equally likely
    only if b divides N. docs/format.md gives N.
    """
    s = design.params.get("nonzeros", 1)
    shortest, longest = design.n_components // s, -(-design.n_components // s)
    if shortest == 0:
        return Fraction(0)
    draws = 2**15 if longest <= 2**8 else 2**31 if longest <= 2**24 else 2**63

    def collision(rows: int) -> Fraction:
        spare = draws % rows
        excess = Fraction(spare * (rows - spare), draws**2)
        return (1 + min(excess, Fraction(1, 2**16))) / rows  # no map that exists has more

    return 1 / max(collision(shortest), collision(longest))


def chebyshev(goal: Goal, design: Design) -> bool:
    k: int | Fraction = design.n_components
    if design.family != "srht":
        k = design.params.get("nonzeros", 1) * effective_rows(design)
    # In decimal fractions, because round inputs land exactly on the boundary.
    allowed = k * Fraction(str(goal.eps)) ** 2 * Fraction(str(goal.delta))
    return goal.count * goal.rank * (goal.rank + 1) <= allowed


def sparse_block(goal: Goal, design: Design) -> bool:
    s = design.params.get("nonzeros", 1)
    rows = float(effective_rows(design))
    if rows == 0:
        return False

    def exponent(t: float) -> float:
        return math.log1p(math.expm1(-t - math.log1p(-2 * t) / 2) / rows) - t * goal.eps

    log_tail = s * least_value(exponent, 0.5)
    return goal.allows(log_tail, log_tail)


def srht_simple(goal: Goal, design: Design) -> bool:
    k = design.n_components
    cap = 2 * (math.log(4 * design.params["block_size"]) + goal.log_odds)
    upper, lower = (-k * binomial_rate(u, 1 / cap) for u in (goal.eps, -goal.eps))
    return goal.allows(upper, lower, share=0.5)


def srht(goal: Goal, design: Design) -> bool:
    k = design.n_components
    cap = 2 * (math.log(20 * design.params["block_size"]) + goal.log_odds)

    def log_upper(t: float) -> float:
        growth = 2 * k * (math.expm1(t * cap) - t * cap) / cap**2
        return -t * k * goal.eps - 1.5 * math.log1p(-growth) if growth < 1 else math.inf

    upper = least_value(log_upper, min(1 / math.sqrt(k), 500 / cap))  # short of overflow
    u = goal.eps * math.sqrt(k)
    z = 2 * u / (math.sqrt(9 + 4 * u**2) + 3)
    return goal.allows(upper, -z * u - 1.5 * math.log1p(-(z**2)), share=0.9)


def matrix_chernoff(row_norm_cap: Callable[[int, float], float]) -> Bound:
    """The SRHT subspace bound, from a cap on squared row norms that fails with chance exp(-t)."""

    def bound(goal: Goal, design: Design) -> bool:
        cap = row_norm_cap(goal.rank, math.log(2 * design.params["block_size"]) + goal.log_odds)
        upper, lower = (-design.n_components * poisson_rate(u) / cap for u in (goal.eps, -goal.eps))
        return goal.allows(upper, lower, share=0.5 / goal.rank)

    return bound


srht_tropp = matrix_chernoff(lambda r, t: (math.sqrt(r) + math.sqrt(8 * t)) ** 2)
srht_subspace = matrix_chernoff(lambda r, t: r + 2 * math.sqrt(r * t) + 2 * t)


def fjlt_width(n_features: int) -> int:
    """The padded width that an FJLT's Hadamard transform spans."""
    return max(256, 1 << (n_features - 1).bit_length())


def fjlt_peak(goal: Goal, width: int) -> float:
    """A cap, true but for chance delta / 3, on any coordinate's share of a mixed vector."""
    return min(1.0, 2 * (math.log(6 * width) + goal.log_odds) / width)


def fjlt(goal: Goal, design: Design) -> bool:
    assert design.n_features is not None
    k, q, width = (
        design.n_components,
        float(design.params["density"]),
        fjlt_width(design.n_features),
    )
    if k > width:
        return False
    peak = fjlt_peak(goal, width)
    # A row's variance has mean 1, variance at most `spread`, and is at most `top`.
    c = peak * (math.log(3 * width) + goal.log_odds) / q
    top = 1 + c / 3 + math.sqrt(c**2 / 9 + 2 * c)
    spread = peak * (1 / q - 1)
    # The worst such law has two atoms.
    at_top, bottom = spread / (spread + (top - 1) ** 2), 1 - spread / (top - 1)

    def exponent(t: float) -> float:
        moment = (1 - at_top) / math.sqrt(1 - 2 * t * bottom) + at_top / math.sqrt(1 - 2 * t * top)
        return math.log(moment) - t * (1 + goal.eps)

    lower = -k * binomial_rate(-goal.eps, 1 / (3 * (1 + spread)))
    return goal.allows(k * least_value(exponent, 0.5 / top), lower, share=1 / 3)
