"""Drop-in replacements for scikit-learn's random projections and feature hasher."""

from .._support.extras import require

require("sklearn", "sklearn")

# The same function, so that `n_components="auto"` keeps its meaning when the import changes.
from sklearn.random_projection import johnson_lindenstrauss_min_dim  # noqa: E402

from ._hasher import FeatureHasher  # noqa: E402
from ._projections import (  # noqa: E402
    GaussianRandomProjection,
    HadamardRandomProjection,
    SparseRandomProjection,
)

__all__ = [
    "FeatureHasher",
    "GaussianRandomProjection",
    "HadamardRandomProjection",
    "SparseRandomProjection",
    "johnson_lindenstrauss_min_dim",
]

# Pickles name these classes, so they get their public path, which no later layout can move.
FeatureHasher.__module__ = __name__
GaussianRandomProjection.__module__ = __name__
HadamardRandomProjection.__module__ = __name__
SparseRandomProjection.__module__ = __name__
