"""scikit-learn's `PCA` and `TruncatedSVD`, on `svd`. They inherit all that only reads a fit."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.utils.validation import check_is_fitted

from ..data import Array, as_rows
from ..linalg.low_rank import OVERSAMPLE, Accuracy, LowRank
from ..linalg.matrix import DataMatrix, of_array
from ._inputs import (
    RandomState,
    float_name,
    in_their_words,
    refuse_unless,
    require_finite,
    seed_of,
    start_fit,
    validated,
)
from ._pickling import VersionedPickle

# The tolerance for solvers that scikit-learn runs to the machine's precision.
EXACT = {"float32": 2e-5, "float64": 1e-12}
FIRST_RANK = 32


class _Decomposition(VersionedPickle, ABC):
    components_: Array

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the components of X, which is never copied or made dense. `y` is ignored."""
        self._fit(X)
        return self

    @abstractmethod
    def _fit(self, X: Any) -> Any: ...

    def _projected(self, X: Any, mean: Array | None) -> Array:
        M = DataMatrix(as_rows(X), np.promote_types(float_name(X), self.components_.dtype))
        with np.errstate(all="ignore"):
            Y = (M if mean is None else M.less(mean)).times(self.components_.T)
        if not np.isfinite(Y[:, 0]).all():
            require_finite(self, X)
        return Y


def _accuracy(is_exact: bool, tol: float, oversamples: int, iterations: Any, X: Any) -> Accuracy:
    tolerance = tol or (EXACT[float_name(X)] if is_exact else None)
    oversample = None if is_exact or oversamples == OVERSAMPLE else oversamples
    return Accuracy(tolerance, oversample, None if is_exact else iterations)


class PCA(_Decomposition, decomposition.PCA):  # type: ignore[misc]
    """Principal components of dense, sparse or memory-mapped rows, centred implicitly.

    The arguments and attributes are scikit-learn's. `svd_solver` says only how exact the result is:
    "auto" and "randomized" find singular values to `tol`, by default 1e-3, and the others to about
    the machine's precision. `n_components="mle"` and a `power_iteration_normalizer` are refused.

    Examples
    --------
    >>> from jlsketch.sklearn import PCA
    >>> PCA(8, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 8)
    """

    # Spelt out, so that an argument which scikit-learn adds cannot be missing from old pickles.
    def __init__(
        self,
        n_components: float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = OVERSAMPLE,
        power_iteration_normalizer: str = "auto",
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components,
            copy=copy,
            whiten=whiten,
            svd_solver=svd_solver,
            tol=tol,
            iterated_power=iterated_power,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
        )

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """The result of `fit(X).transform(X)`."""
        return self._whitened(self._projected(self._fit(X), self.mean_))

    def transform(self, X: Any) -> Array:
        """The rows' coordinates along the components."""
        check_is_fitted(self)
        return self._whitened(self._projected(validated(self, X, reset=False), self.mean_))

    def _whitened(self, Y: Array) -> Array:
        if self.whiten:
            Y /= np.maximum(np.sqrt(self.explained_variance_), np.finfo(Y.dtype).eps)
        return Y

    def _fit(self, X: Any) -> Any:
        """Returns X as it was checked."""
        start_fit(self)
        refuse_unless(self, power_iteration_normalizer="auto")
        if self.n_components == "mle":
            refuse_unless(self, n_components=None)
        X = validated(self, X, reset=True, ensure_min_samples=2)
        n_samples, most = X.shape[0], min(X.shape)
        wanted = most if self.n_components is None else self.n_components
        if not 0 < wanted <= most:
            raise ValueError(
                f"n_components={wanted!r} must be between 1 and min(n_samples, n_features)={most}"
            )
        is_exact = self.svd_solver not in ("auto", "randomized")
        iterations = None if self.iterated_power == "auto" else self.iterated_power
        accuracy = _accuracy(is_exact, self.tol, self.n_oversamples, iterations, X)
        with in_their_words(self, X):
            matrix = LowRank(X, center=True, dtype=float_name(X))
        total, seed = matrix.squared_norm(), seed_of(self.random_state)
        if isinstance(wanted, Integral):
            _, s, Vt = matrix.triplets(int(wanted), accuracy, seed, left=False)
        else:
            s, Vt = _explaining(wanted * total, matrix, accuracy, seed)

        squares = s.astype(np.float64) ** 2
        self.components_, self.singular_values_, self.mean_ = Vt, s, matrix.mean
        self.n_components_, self.n_samples_ = len(s), n_samples
        self.explained_variance_ = (squares / (n_samples - 1)).astype(s.dtype)
        self.explained_variance_ratio_ = (squares / (total or 1)).astype(s.dtype)
        rest = max(0.0, total - float(squares.sum())) / (n_samples - 1)
        self.noise_variance_ = rest / (most - len(s)) if len(s) < most else 0.0
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.array_api_support = True, False
        return tags


def _explaining(
    squares: float, matrix: LowRank, accuracy: Accuracy, seed: int
) -> tuple[Array, Array]:
    """The fewest singular values, with their vectors, whose squares sum to more than this."""
    rank, most = FIRST_RANK, min(matrix.shape)
    while True:
        _, s, Vt = matrix.triplets(rank := min(rank, most), accuracy, seed, left=False)
        count = 1 + int(np.cumsum(s.astype(np.float64) ** 2).searchsorted(squares, "right"))
        if count <= rank or rank == most:
            return s[:count], Vt[:count].copy()
        rank *= 4


class TruncatedSVD(_Decomposition, decomposition.TruncatedSVD):  # type: ignore[misc]
    """The leading singular vectors of dense or sparse rows, which are not centred.

    The arguments and attributes are scikit-learn's. "randomized" finds singular values to `tol`, by
    default 1e-3, unless `n_iter` is changed from 5, which fixes the iterations. "arpack" finds them
    to about the machine's precision. A `power_iteration_normalizer` is refused.

    Examples
    --------
    >>> from jlsketch.sklearn import TruncatedSVD
    >>> TruncatedSVD(8, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 8)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = OVERSAMPLE,
        power_iteration_normalizer: str = "auto",
        random_state: RandomState = None,
        tol: float = 0.0,
    ) -> None:
        super().__init__(
            n_components,
            algorithm=algorithm,
            n_iter=n_iter,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
            tol=tol,
        )

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """The result of `fit(X).transform(X)`."""
        return self._fit(X)

    def transform(self, X: Any) -> Array:
        """The rows' coordinates along the components."""
        check_is_fitted(self)
        return self._projected(validated(self, X, reset=False), None)

    def _fit(self, X: Any) -> Array:
        """Returns the coordinates of X."""
        start_fit(self)
        refuse_unless(self, power_iteration_normalizer="auto")
        X = validated(self, X, reset=True, ensure_min_features=2)
        if self.n_components > X.shape[1]:
            raise ValueError(
                f"n_components({self.n_components}) must be <= n_features({X.shape[1]})."
            )
        iterations = None if self.n_iter == 5 else self.n_iter
        accuracy = _accuracy(
            self.algorithm == "arpack", self.tol, self.n_oversamples, iterations, X
        )
        with in_their_words(self, X):
            matrix = LowRank(X, center=False, dtype=float_name(X))
        rank = min(self.n_components, X.shape[0])
        _, s, Vt = matrix.triplets(rank, accuracy, seed_of(self.random_state), left=False)
        self.components_, self.singular_values_ = Vt, s
        self.explained_variance_ = _variances(Y := self._projected(X, None))
        total = matrix.squared_norm(centred=True) / len(Y)
        self.explained_variance_ratio_ = self.explained_variance_ / s.dtype.type(total or 1)
        return Y


def _variances(Y: Array) -> Array:
    M = of_array(Y).centred(each_column=True)
    squares = sum(np.einsum("ij,ij->j", block, block) for _, block in M.dense_blocks())
    return np.asarray(squares / len(Y), Y.dtype)
