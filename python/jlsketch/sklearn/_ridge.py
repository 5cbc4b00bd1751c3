"""scikit-learn's `Ridge`, on `lstsq`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from ..data import Array, as_rows
from ..linalg import lstsq
from ..linalg.least_squares import checked_weights
from ..linalg.matrix import DataMatrix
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


class Ridge(VersionedPickle, linear_model.Ridge):  # type: ignore[misc]
    """Least squares with a penalty of `alpha` on the squared coefficients, dense or sparse.

    The arguments and attributes are scikit-learn's. X is never copied, and the solution has full
    accuracy, which meets any `tol`. A `solver`, `max_iter` and `positive=True` are refused.

    Examples
    --------
    >>> from jlsketch.sklearn import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(9)
    array([1.])
    """

    # Spelt out, so that an argument which scikit-learn adds cannot be missing from old pickles.
    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            solver=solver,
            positive=positive,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has a value for each row, or a column for each target."""
        start_fit(self)
        refuse_unless(self, solver="auto", max_iter=None, positive=False)
        if y is None:
            raise ValueError("Ridge requires y to be passed, but the target y is None")
        X = validated(self, X, reset=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        check_consistent_length(X, y)
        Y, weights = y.reshape(len(y), -1), sample_weight
        if weights is not None:
            weights = np.full(len(y), weights) if np.isscalar(weights) else weights
            weights = checked_weights(weights, len(y), "sample_weight")
        alphas = np.asarray(self.alpha, np.float64).ravel()
        if len(alphas) not in (1, Y.shape[1]):
            raise ValueError(f"there are {len(alphas)} values of alpha for {Y.shape[1]} targets")

        # The seed changes only the rounding, so by default it takes no draw.
        seed = 0 if self.random_state is None else seed_of(self.random_state)
        coef, intercept = np.empty((Y.shape[1], X.shape[1]), float_name(X)), np.empty(Y.shape[1])
        iterations = np.empty(Y.shape[1], np.int32)
        for alpha in np.unique(alphas).tolist():
            own = alphas == alpha if len(alphas) > 1 else slice(None)
            settings = {"weights": weights, "intercept": self.fit_intercept, "seed": seed}
            with in_their_words(self, X):
                found = lstsq(X, Y[:, own], ridge=alpha, **settings)
            coef[own], intercept[own] = found.x.T, found.intercept
            iterations[own] = max(1, found.iterations)
        self.coef_ = coef[0] if len(coef) == 1 else coef
        fitted = intercept.astype(coef.dtype)[0 if y.ndim == 1 else slice(None)]
        self.intercept_ = fitted if self.fit_intercept else 0.0
        self.n_iter_, self.solver_ = iterations, found.method
        return self

    def predict(self, X: Any) -> Array:
        """`X @ coef_.T + intercept_`."""
        check_is_fitted(self)
        X = validated(self, X, reset=False)
        M = DataMatrix(as_rows(X), np.promote_types(float_name(X), self.coef_.dtype))
        Y = M.times(np.atleast_2d(self.coef_).T)
        if not np.isfinite(Y).all():
            require_finite(self, X)
        Y += self.intercept_
        return Y if self.coef_.ndim == 2 else Y[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
