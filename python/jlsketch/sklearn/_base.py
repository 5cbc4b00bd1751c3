"""The life of a scikit-learn transformer, around any map."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from scipy.linalg import pinv
from sklearn import config_context, get_config
from sklearn.exceptions import DataDimensionalityWarning
from sklearn.random_projection import johnson_lindenstrauss_min_dim
from sklearn.utils import check_array, gen_batches
from sklearn.utils.validation import check_is_fitted

from ..data import Array
from ..data.types import is_sparse
from ..maps.projection import Projection, SparseProjection
from ._inputs import (
    CORE_DTYPES,
    RandomState,
    float_name,
    in_their_words,
    require_finite,
    seed_of,
    start_fit,
    validated,
)
from ._sparse import in_configured_interface
from ._transformer import MapTransformer

Size = int | Literal["auto"]

_BATCH_BYTES = 32 << 20


class RandomProjection(MapTransformer, ABC):
    """Fitting chooses a map, `projection_`. Matrices are made from it only on request."""

    def __init__(
        self,
        n_components: Size = "auto",
        *,
        eps: float = 0.1,
        compute_inverse_components: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.eps = eps
        self.compute_inverse_components = compute_inverse_components
        self.random_state = random_state

    @abstractmethod
    def _make_map(self, n_features: int, n_components: int, seed: int) -> Projection: ...

    def fit(self, X: Any, y: object = None) -> Self:
        """Chooses a map for the shape of `X`. `y` is ignored."""
        X = self._start_fit(X)
        require_finite(self, X)
        self._finish_fit(self._choose_map(*X.shape), X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """The result of `fit(X).transform(X)`, in one pass over `X`."""
        X = self._start_fit(X)
        projection = self._choose_map(*X.shape)
        Y = self._project(projection, X, float_name(X))
        self._finish_fit(projection, X)
        return Y

    def transform(self, X: Any) -> Any:
        """Projects the rows of `X`: in float32 if both it and the fitted data are, else float64."""
        check_is_fitted(self)
        X = validated(self, X, reset=False)
        return self._project(self.projection_, X, max(self._dtype, float_name(X), key=np.dtype))

    def inverse_transform(self, X: Any) -> Any:
        """Multiplies by the pseudo-inverse: the shortest rows whose projections lie nearest `X`."""
        check_is_fitted(self)
        X = check_array(X, accept_sparse=("csr", "csc"), dtype=CORE_DTYPES[:2])
        if X.shape[1] != self.n_components_:
            raise ValueError(f"X has {X.shape[1]} columns, but must have {self.n_components_}")
        keep = self.compute_inverse_components
        return X @ (self.inverse_components_ if keep else self._pseudo_inverse()).T

    @property
    def components_(self) -> Any:
        """The read-only matrix, of shape (n_components, n_features), made on first use."""
        return self._cached("components", self._matrix)

    @property
    def inverse_components_(self) -> Any:
        """The read-only pseudo-inverse of `components_`, with `compute_inverse_components`."""
        if not self.compute_inverse_components:
            raise AttributeError("inverse_components_ needs compute_inverse_components=True")
        return self._cached("inverse", self._pseudo_inverse)

    @property
    def _n_features_out(self) -> int:
        return self.projection_.n_components

    def _start_fit(self, X: Any) -> Any:
        start_fit(self)
        return validated(self, X, reset=True)

    def _finish_fit(self, projection: Projection, X: Any) -> None:
        self.projection_ = projection
        self.n_components_ = projection.n_components
        self._dtype = float_name(X)
        if self.compute_inverse_components:
            self._cached("inverse", self._pseudo_inverse)

    def _choose_map(self, n_samples: int, n_features: int) -> Projection:
        if self.n_components == "auto":
            with config_context(skip_parameter_validation=True):  # as in scikit-learn's own fit
                size = int(johnson_lindenstrauss_min_dim(n_samples, eps=self.eps))
            if not 0 < size <= n_features:
                fault = f"larger than the original space with n_features={n_features}"
                raise ValueError(
                    f"eps={self.eps:f} and n_samples={n_samples} lead to a target dimension of "
                    f"{size} which is {fault if size > 0 else 'invalid'}"
                )
        elif (size := int(self.n_components)) > n_features:
            message = f"n_components={size} exceeds n_features={n_features}, so nothing is reduced"
            warnings.warn(message, DataDimensionalityWarning, stacklevel=3)
        return self._make_map(n_features, size, seed_of(self.random_state))

    def _project(self, projection: Projection, X: Any, dtype: str) -> Any:
        with in_their_words(self, X):
            return self._apply(projection, X, dtype, check_finite=not get_config()["assume_finite"])

    def _apply(self, projection: Projection, X: Any, dtype: str, **options: Any) -> Any:
        """The core gives float32 for narrow types, so where float64 is due they are widened."""
        if np.result_type(X.dtype, np.float32) == dtype:
            return projection.transform(X, **options)
        if is_sparse(X):
            widened = type(X)((X.data.astype(dtype), X.indices, X.indptr), shape=X.shape)
            return projection.transform(widened, **options)
        Y = np.empty((len(X), projection.n_components), dtype)
        # A wide map is generated anew for each batch, so a batch should have many rows.
        for rows in gen_batches(len(X), max(64, _BATCH_BYTES // (8 * X.shape[1]))):
            projection.transform(X[rows].astype(dtype), out=Y[rows], **options)
        return Y

    def _matrix(self) -> Any:
        if isinstance(self.projection_, SparseProjection):
            return in_configured_interface(self.projection_.to_sparse(self._dtype))
        return self.projection_.to_dense(self._dtype)

    def _pseudo_inverse(self) -> Array:
        return pinv(self.projection_.to_dense(self._dtype), check_finite=False)

    def _cached(self, name: str, make: Callable[[], Any]) -> Any:
        check_is_fitted(self)
        matrices = self.__dict__.setdefault("_matrices", {})
        if name not in matrices:
            matrix = make()
            # `transform` never reads it, so an edit would be ignored without a word.
            (matrix.data if is_sparse(matrix) else matrix).flags.writeable = False
            matrices[name] = matrix
        return matrices[name]
