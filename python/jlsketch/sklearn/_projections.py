"""The random projection estimators: each names its arguments and its map."""

from typing import Any, ClassVar, Literal

from sklearn import random_projection

from ..data.types import is_sparse
from ..maps import SRHT, Achlioptas, Gaussian, Projection, Rademacher, SparseJL
from ..maps.projection import SparseProjection
from ._base import RandomProjection, Size
from ._inputs import RandomState
from ._sparse import in_configured_interface


class GaussianRandomProjection(RandomProjection):
    """Projects with `jlsketch.Gaussian`, whose entries are independent N(0, 1 / n_components).

    Parameters
    ----------
    n_components
        The width of the result. "auto" takes `johnson_lindenstrauss_min_dim(n_samples, eps=eps)`.
    eps
        The distortion of squared distances that "auto" aims for.
    compute_inverse_components
        Computes the pseudo-inverse once, in `fit`, and not in every `inverse_transform`.
    random_state
        An integer is the map's seed. Otherwise each fit draws a seed from the given `RandomState`,
        or from NumPy's global one.

    Attributes
    ----------
    projection_
        The fitted map. Its `spec` names the same matrix on every machine and in every release.
    n_components_, components_, inverse_components_, n_features_in_, feature_names_in_
        As in scikit-learn, but the matrices are read-only.

    Examples
    --------
    >>> from jlsketch.sklearn import GaussianRandomProjection
    >>> GaussianRandomProjection(8, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 8)
    """

    # Sharing scikit-learn's constraints gives its very errors for bad arguments.
    _parameter_constraints = random_projection.GaussianRandomProjection._parameter_constraints

    def _make_map(self, n_features: int, n_components: int, seed: int) -> Projection:
        return Gaussian(n_features, n_components, seed=seed)


class SparseRandomProjection(RandomProjection):
    """Projects with a sparse matrix of signs. Other arguments are `GaussianRandomProjection`'s.

    Parameters
    ----------
    density
        "auto" takes `jlsketch.SparseJL`, with ceil(sqrt(n_components)) non-zeros for every
        feature, so that none is dropped. A number in (0, 1] is each entry's chance to be non-zero.
    dense_output
        Whether sparse input gives a dense result too, which is much faster.

    Attributes
    ----------
    density_
        The expected share of non-zero entries.

    Examples
    --------
    >>> from jlsketch.sklearn import SparseRandomProjection
    >>> SparseRandomProjection(8, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 8)
    """

    _parameter_constraints = random_projection.SparseRandomProjection._parameter_constraints

    def __init__(
        self,
        n_components: Size = "auto",
        *,
        density: float | Literal["auto"] = "auto",
        eps: float = 0.1,
        dense_output: bool = False,
        compute_inverse_components: bool = False,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components,
            eps=eps,
            compute_inverse_components=compute_inverse_components,
            random_state=random_state,
        )
        self.density = density
        self.dense_output = dense_output

    def _make_map(self, n_features: int, n_components: int, seed: int) -> Projection:
        if self.density == "auto":
            projection = SparseJL(n_features, n_components, seed=seed)
            self.density_ = projection.nonzeros / n_components
            return projection
        self.density_ = float(self.density)
        if self.density_ == 1:  # scikit-learn's matrix and results are then dense too
            return Rademacher(n_features, n_components, seed=seed)
        return Achlioptas(n_features, n_components, seed=seed, density=self.density_)

    def _apply(self, projection: Projection, X: Any, dtype: str, **options: Any) -> Any:
        if self.dense_output or not is_sparse(X) or not isinstance(projection, SparseProjection):
            return super()._apply(projection, X, dtype, **options)
        Y = super()._apply(projection, X, dtype, dense_output=False, **options)
        return in_configured_interface(Y, X).asformat(X.format)


class HadamardRandomProjection(RandomProjection):
    """Projects with `jlsketch.SRHT`, the fastest map for dense rows.

    Other arguments, and the attributes, are `GaussianRandomProjection`'s.

    Parameters
    ----------
    rounds
        How many rounds of random signs and Hadamard transforms mix the features, from 1 to 8.
        None takes the default of `SRHT`.
    block_size
        How many features are mixed together: a power of two, at least `n_components`.

    Examples
    --------
    >>> from jlsketch.sklearn import HadamardRandomProjection
    >>> HadamardRandomProjection(8, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 8)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GaussianRandomProjection._parameter_constraints,
        "rounds": "no_validation",  # the map checks these two
        "block_size": "no_validation",
    }

    def __init__(
        self,
        n_components: Size = "auto",
        *,
        rounds: int | None = None,
        block_size: int | None = None,
        eps: float = 0.1,
        compute_inverse_components: bool = False,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components,
            eps=eps,
            compute_inverse_components=compute_inverse_components,
            random_state=random_state,
        )
        self.rounds = rounds
        self.block_size = block_size

    def _make_map(self, n_features: int, n_components: int, seed: int) -> Projection:
        return SRHT(
            n_features, n_components, seed=seed, rounds=self.rounds, block_size=self.block_size
        )
