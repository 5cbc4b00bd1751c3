"""Drop-in replacements for scikit-learn's projections, hasher, PCA, ridge and kernel features."""

from .._support.extras import require

require("sklearn", "sklearn")

# The same function, so that `n_components="auto"` keeps its meaning when the import changes.
from sklearn.random_projection import johnson_lindenstrauss_min_dim  # noqa: E402

from ._decomposition import PCA, TruncatedSVD  # noqa: E402
from ._hasher import FeatureHasher  # noqa: E402
from ._kernel import RBFSampler  # noqa: E402
from ._projections import (  # noqa: E402
    GaussianRandomProjection,
    HadamardRandomProjection,
    SparseRandomProjection,
)
from ._ridge import Ridge  # noqa: E402

__all__ = [
    "PCA",
    "FeatureHasher",
    "GaussianRandomProjection",
    "HadamardRandomProjection",
    "RBFSampler",
    "Ridge",
    "SparseRandomProjection",
    "TruncatedSVD",
    "johnson_lindenstrauss_min_dim",
]

# Pickles name these classes, so they get their public path, which no later layout can move.
for _name in __all__:
    if isinstance(_each := globals()[_name], type):
        _each.__module__ = __name__
