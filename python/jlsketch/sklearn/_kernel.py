"""scikit-learn's `RBFSampler`, on fast rotations."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn import kernel_approximation
from sklearn.utils.validation import check_is_fitted

from .. import _core
from ..data import Array, Rows, as_rows, blocks
from ..data.types import is_sparse
from ..linalg.matrix import DataMatrix
from ..maps import SRHT, Gaussian
from ._inputs import (
    RandomState,
    float_name,
    in_their_words,
    require_finite,
    seed_of,
    start_fit,
    validated,
)
from ._transformer import MapTransformer

# A rotation's coordinates are normal but for terms in 1 / width, so none is narrower than this.
NARROWEST = 256
ROUNDS = 3


class RBFSampler(MapTransformer):
    """Random Fourier features, whose inner products approximate `exp(-gamma |x - y|^2)`.

    They are the cosines and sines of `n_components / 2` angles. Those come from three random
    Hadamard rotations, stacked one upon the other (Yu et al., 2016), or for sparse rows from a
    Gaussian map. The arguments are scikit-learn's.

    Attributes
    ----------
    projection_
        The map to the angles. No matrix is stored.
    random_weights_, random_offset_
        As in scikit-learn, but made on each use.

    Examples
    --------
    >>> from jlsketch.sklearn import RBFSampler
    >>> RBFSampler(n_components=256, random_state=0).fit_transform(np.eye(20, 100)).shape
    (20, 256)
    """

    _parameter_constraints = kernel_approximation.RBFSampler._parameter_constraints

    def __init__(
        self,
        *,
        gamma: float | Literal["scale"] = 1.0,
        n_components: int = 100,
        random_state: RandomState = None,
    ) -> None:
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Chooses a map for the width of X. `y` is ignored."""
        start_fit(self)
        X = validated(self, X, reset=True)
        require_finite(self, X)
        seed, angles = seed_of(self.random_state), -(-int(self.n_components) // 2)
        self._gamma = _scaled_gamma(as_rows(X)) if self.gamma == "scale" else float(self.gamma)
        # An odd feature has no partner, and is unbiased only with a random phase.
        self._phase = 2 * math.pi * np.random.default_rng(seed).random()
        self._n_features_out, self._dtype = int(self.n_components), float_name(X)
        if is_sparse(X):
            self.projection_ = Gaussian(X.shape[1], angles, seed=seed)
        else:
            width = 1 << (max(NARROWEST, angles, min(X.shape[1], 4096)) - 1).bit_length()
            self.projection_ = SRHT(X.shape[1], angles, seed=seed, rounds=ROUNDS, block_size=width)
        return self

    def transform(self, X: Any) -> Array:
        """The features: in float32 if both X and the fitted data are, else in float64."""
        check_is_fitted(self)
        X = validated(self, X, reset=False)
        rows, p = as_rows(X), self.projection_
        dtype = np.promote_types(self._dtype, float_name(X))
        Y = np.empty((len(rows), self._n_features_out), dtype)
        # A block's angles are still in the cache when they become waves.
        with in_their_words(self, X):
            for span in rows.spans(blocks.LARGE if rows.sparse else blocks.MEDIUM, Y.shape[1]):
                p.transform(rows.take(span, dtype), out=Y[span, : p.n_components])
                _core.to_waves(Y[span], self._rate, self._phase, math.sqrt(2 / Y.shape[1]))
        return Y

    @property
    def random_weights_(self) -> Array:
        check_is_fitted(self)
        frequencies = self.projection_.to_dense(self._dtype).T * self._rate
        return np.hstack([frequencies, frequencies])[:, : self._n_features_out]

    @property
    def random_offset_(self) -> Array:
        check_is_fitted(self)
        is_sine = np.arange(self._n_features_out) >= self.projection_.n_components
        return ((self._phase - is_sine * math.pi / 2) % (2 * math.pi)).astype(self._dtype)

    @property
    def _rate(self) -> float:
        return math.sqrt(2 * self._gamma * self.projection_.n_components)


def _scaled_gamma(rows: Rows) -> float:
    """1 / (n_features X.var())."""
    M = DataMatrix(rows, np.dtype(np.float64)).centred()
    spread = M.squared_norm() / len(rows) + rows.width * float(M.center.var())
    return 1 / spread if spread else 1.0
