"""`plan`: the smallest proven dimension for a distortion, or distortion for a dimension."""

import dataclasses
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from .._support.bisection import first_true
from .._support.checks import integer, number
from .._support.results import Result
from ..maps import FAMILIES, Projection, make_map
from .bounds import Bound, Goal
from .families import Candidates

DEFAULT_DELTA = 0.01
_EPS_STEPS = 10**6  # a planned eps is rounded up to six decimals
_MOST_DOUBLINGS = 100


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """What is proven for one family. Where nothing is, `bound` and the unknown sought are None.

    `reduces` says whether a proof holds with fewer components than features. It is None if that
    depends on an `n_features` that was not given. `params` holds the constructor keywords that
    the proof assumes, and `message` says it all in words.
    """

    family: str
    n_components: int | None
    eps: float | None
    delta: float
    bound: str | None
    reduces: bool | None
    params: Mapping[str, Any]
    n_features: int | None
    n_points: int | None
    subspace_dim: int | None
    message: str = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", " ".join(filter(None, [self._claim(), self._advice()])))

    @property
    def nonzeros(self) -> int | None:
        """The non-zeros a column of a planned `SparseJL`."""
        return self.params.get("nonzeros")

    @property
    def density(self) -> Fraction | None:
        """The density of a planned `Achlioptas` or `FJLT`."""
        return self.params.get("density")

    def build(self, *, seed: int, n_features: int | None = None) -> Projection:
        """A map that the bound covers. Give `n_features` here if the plan was made without it."""
        if self.bound is None or self.n_components is None:
            raise ValueError(f"there is no proven map to build. {self.message}")
        if n_features is None:
            n_features = self.n_features
        if n_features is None:
            raise ValueError("the map's width is unknown: pass n_features to plan or to build")
        if self.n_features not in (None, n_features):
            raise ValueError(f"the plan is for n_features={self.n_features}, not {n_features}")
        if obstacle := self.obstacle(n_features):
            raise ValueError(f"the proven map is of no use: {obstacle}")
        return make_map(self.family, n_features, self.n_components, seed, **self.params)

    def obstacle(self, n_features: int | None) -> str | None:
        """Why the proven map is of no use at this width, if it is not."""
        traits, k = FAMILIES[self.family].traits, self.n_components or 0
        if k > traits.most_components:
            return f"{k:,} components are past this family's limit of {traits.most_components:,}"
        if n_features is not None and k >= n_features and not traits.orthogonal:
            return f"{k:,} components would not reduce {n_features:,} features"
        return None

    def __repr__(self) -> str:
        return f"<Plan: {self.message}>"

    def _claim(self) -> str:
        if self.subspace_dim is not None:
            kept = f"all squared lengths in a subspace of dimension {self.subspace_dim:,}"
        elif self.n_points is not None and self.n_points > 1:
            kept = f"all squared distances among {self.n_points:,} points"
        else:
            kept = "one vector's squared length"
        size = {"n_components": self.n_components} if self.n_components else {}
        settings = ", ".join(f"{name}={value}" for name, value in {**size, **self.params}.items())
        subject = f"{self.family}({settings})" if settings else self.family
        if self.bound is None:
            within = "any eps below 1" if self.eps is None else f"eps={self.eps:g} at any size"
            return f"No bound shows that {subject} keeps {kept} within {within}."
        return (
            f"{subject} keeps {kept} within eps={self.eps:g}, "
            f"except with probability {self.delta:.12g} (bound: {self.bound})."
        )

    def _advice(self) -> str:
        if self.reduces is not False:
            obstacle = self.obstacle(None)
            return f"It cannot be built: {obstacle}." if obstacle else ""
        width = f" from {self.n_features:,} features" if self.n_features else ""
        ways = ["use more components" if self.eps is None else "accept a larger eps"]
        if self.family != "gaussian":
            ways.append("plan the gaussian family, whose bounds are the tightest")
        return (
            f"No reduction is proven{width}. Keep the data as it is, {', '.join(ways)}, "
            "or measure a smaller map on your own data with audit or tune."
        )


def plan(
    *,
    n_points: int | None = None,
    subspace_dim: int | None = None,
    eps: float | None = None,
    n_components: int | None = None,
    delta: float | None = None,
    family: str = "gaussian",
    n_features: int | None = None,
    bound: str | None = None,
    **params: Any,
) -> Plan:
    """The smallest proven `n_components` for `eps`, or the smallest proven `eps` for it.

    With probability at least 1 - `delta` (by default 99%) over the seed, the map changes no
    protected squared length by more than a factor 1 +- `eps`. Protected are the differences among
    `n_points` points, or a whole subspace of dimension `subspace_dim`, or, given neither, one
    vector. They must not depend on the map.

    The best bound that covers `family` is used, unless `bound` names one. `params` are the
    family's own (`nonzeros`, `density`, `rounds`, `block_size`); those left out are chosen, and
    reported in the plan. `n_features` is needed to say whether the map reduces.

    Examples
    --------
    >>> jl.plan(n_points=1000, eps=0.1, delta=0.05).n_components
    5806
    """
    if (eps is None) == (n_components is None):
        raise ValueError("give exactly one of eps and n_components: the plan finds the other")
    if n_points is not None and subspace_dim is not None:
        raise ValueError("give n_points or subspace_dim, not both")
    n_points, subspace_dim = _count("n_points", n_points), _count("subspace_dim", subspace_dim)
    k, n_features = _count("n_components", n_components), _count("n_features", n_features)
    eps = None if eps is None else number("eps", eps, below=1)
    if n_features is not None and (subspace_dim or 0) > n_features:
        raise ValueError(f"subspace_dim={subspace_dim} exceeds n_features={n_features}")
    if bound == "dasgupta_gupta":
        if n_points is None or n_points < 2:
            raise ValueError("the bound dasgupta_gupta needs n_points of at least 2")
        if delta is not None:
            raise ValueError(f"dasgupta_gupta proves only delta = 1 - 1/n_points, not {delta}")
        delta = 1 - 1 / n_points
    else:
        delta = DEFAULT_DELTA if delta is None else number("delta", delta, below=1)

    family = str(family).lower()
    goal = Goal(eps or 0.0, delta, max(1, math.comb(n_points or 0, 2)), subspace_dim or 1)
    given = {name: value for name, value in params.items() if value is not None}
    candidates = Candidates(family, n_features, given, goal, k)
    bounds = _select(candidates.bounds(subspace_dim), bound, family)

    if k is not None:
        name, steps = _best(
            {n: _least_eps_steps(b, goal, candidates, k) for n, b in bounds.items()}
        )
        eps = None if steps is None else steps / _EPS_STEPS
    elif candidates.traits.orthogonal:
        name, k = "isometry", n_features
    else:
        name, k = _best({n: _least_components(b, goal, candidates) for n, b in bounds.items()})

    reduces: bool | None = False
    if name is not None and k is not None:
        reduces = None if n_features is None else k < n_features
    design = None if k is None else candidates.at(k)
    chosen = dict(design.params) if design else given
    return Plan(family, k, eps, delta, name, reduces, chosen, n_features, n_points, subspace_dim)


def _select(bounds: dict[str, Bound], name: str | None, family: str) -> dict[str, Bound]:
    if name is None:
        return bounds
    if "achlioptas" in bounds:  # the same tails, held to a much larger delta
        bounds = {**bounds, "dasgupta_gupta": bounds["achlioptas"]}
    if name not in bounds:
        raise ValueError(
            f"the bound {name!r} does not cover this {family} map and goal; "
            f"these do: {', '.join(bounds)}"
        )
    return {name: bounds[name]}


def _best(answers: Mapping[str, int | None]) -> tuple[str | None, int | None]:
    proven = [(name, answer) for name, answer in answers.items() if answer is not None]
    return min(proven, key=lambda item: item[1]) if proven else (None, None)


def _least_components(bound: Bound, goal: Goal, candidates: Candidates) -> int | None:
    def holds(k: int) -> bool:
        design = candidates.at(k)
        return design is not None and bound(goal, design)

    # Block sizes and width limits change only at powers of two, so each octave can be bisected.
    enough = next(filter(holds, (2**power for power in range(_MOST_DOUBLINGS))), None)
    return None if enough is None else first_true(holds, enough // 2, enough)


def _least_eps_steps(bound: Bound, goal: Goal, candidates: Candidates, k: int) -> int | None:
    design = candidates.at(k)

    def holds(steps: int) -> bool:
        return design is not None and bound(
            dataclasses.replace(goal, eps=steps / _EPS_STEPS), design
        )

    return first_true(holds, -1, _EPS_STEPS - 1) if holds(_EPS_STEPS - 1) else None


def _count(name: str, value: object) -> int | None:
    return None if value is None else integer(name, value, most=2**64)
