"""Which bounds cover which maps, and the parameters that a plan chooses."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from .._support.checks import one_of
from ..maps import FAMILIES, make_map
from . import bounds
from .bounds import Bound, Design, Goal

# One entry in 16 keeps k within a small factor of a dense map's. With the map's own default of
# sqrt(k) non-zeros only Chebyshev's bound would apply, and k would grow with the number of pairs.
_ROWS_PER_NONZERO = 16
# How far an FJLT row's variance may vary: this costs about a fifth more rows than a dense map.
_FJLT_SPREAD = 0.05
# Stands for an unknown width. No bound that is offered without the width gets worse beyond it.
_WIDE = 2**30

_CLOSED_FORMS = {
    "sign_closed_form": bounds.sign_closed_form,
    "achlioptas": bounds.achlioptas,
    "textbook": bounds.textbook,
}
_SIGN = {"sign": bounds.sign, **_CLOSED_FORMS}
# Ties go to the first listed, so Chernoff's bound is named where exact tails fall back on it.
_FOR_VECTORS: Mapping[str, Mapping[str, Bound]] = {
    "gaussian": {
        "gaussian_chernoff": bounds.gaussian_chernoff,
        "gaussian_exact": bounds.gaussian_exact,
        **_CLOSED_FORMS,
    },
    "rademacher": _SIGN,
    "achlioptas": _SIGN,
    "sparsejl": {"sparse_block": bounds.sparse_block},
    "srht": {"srht": bounds.srht, "srht_simple": bounds.srht_simple},
    "fjlt": {"fjlt": bounds.fjlt},
}
_FOR_SUBSPACES: Mapping[str, Mapping[str, Bound]] = {
    "gaussian": {"davidson_szarek": bounds.davidson_szarek},
    "srht": {"srht_subspace": bounds.srht_subspace, "srht_tropp": bounds.srht_tropp},
}
_FOR_BOTH: Mapping[str, Mapping[str, Bound]] = {
    "sparsejl": {"chebyshev": bounds.chebyshev},
    "countsketch": {"chebyshev": bounds.chebyshev},
    "srht": {"isometry": bounds.isometry, "chebyshev": bounds.chebyshev},
    "rotation": {"isometry": bounds.isometry},
}


class Candidates:
    """The maps of one family that a plan chooses among, one for each number of components."""

    def __init__(
        self,
        family: str,
        n_features: int | None,
        given: Mapping[str, Any],
        goal: Goal,
        k: int | None,
    ) -> None:
        self.traits = FAMILIES[one_of("family", family, FAMILIES)].traits
        if odd := sorted(given.keys() - self.traits.parameters):
            raise TypeError(f"the family {family} has no parameter {odd[0]!r}")
        if n_features is None and self.traits.mixes_all_features:
            raise ValueError(f"the bound for {family} depends on the width: pass n_features")
        if family == "fjlt" and n_features is not None:
            given = {"density": _fjlt_density(goal, n_features), **given}
        self._family, self._n_features, self._given = family, n_features, given
        # The map itself checks the parameters, and fills in their defaults.
        least = n_features if self.traits.orthogonal else given.get("nonzeros")
        self._params = self._resolve(k or least or 1)

    def _resolve(self, k: int) -> Mapping[str, Any]:
        return make_map(self._family, self._n_features or _WIDE, k, 0, **self._given).params

    def at(self, k: int) -> Design | None:
        """The candidate with k components, if there is one."""
        params = self._params
        if self._family == "sparsejl" and "nonzeros" not in self._given:
            params = {"nonzeros": max(1, k // _ROWS_PER_NONZERO)}
        elif self._family == "srht":
            try:
                params = self._resolve(k)  # the default block grows with k
            except ValueError:  # k does not fit in a block
                return None
        return Design(self._family, self._n_features, k, params)

    def bounds(self, subspace_dim: int | None) -> dict[str, Bound]:
        """Every bound that covers these maps, by name."""
        vectors = _FOR_VECTORS.get(self._family, {})
        if self._family == "achlioptas" and self._params["density"] < Fraction(1, 3):
            vectors = {"very_sparse": bounds.very_sparse}
        found = dict(_FOR_BOTH.get(self._family, {}))
        if subspace_dim in (None, 1):  # a line is kept as soon as one vector on it is
            found |= vectors
        if subspace_dim is not None:
            found |= _FOR_SUBSPACES.get(self._family, {})
            found |= {f"{name}_net": bounds.over_net(bound) for name, bound in vectors.items()}
        return found


def _fjlt_density(goal: Goal, n_features: int) -> Fraction:
    if goal.rank > 1:
        goal = goal.on_net(min(bounds.NET_RADII))
    peak = bounds.fjlt_peak(goal, bounds.fjlt_width(n_features))
    return Fraction(1, 1 + int(_FJLT_SPREAD / peak))
