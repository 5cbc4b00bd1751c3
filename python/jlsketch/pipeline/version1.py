"""Version 1 of the artifact file, as docs/format.md defines it.

It is frozen. Every field is spelt out here and not taken from a class, so that a class can gain
fields while these files stay readable.
"""

import numpy as np

from .._support.sealed import sha256
from ..maps import Projection

VERSION = 1

SETTINGS = ("map", "feature_names", "hashing", "scale", "normalize", "search", "baseline")
FIELDS = ("fingerprint", *SETTINGS)
SECTIONS = {
    "hashing": ("n_features", "seed", "signed"),
    "search": ("metric", "top", "candidates", "dtype", "recall", "slice_recall"),
    "baseline": (
        "n_points",
        "n_pairs",
        "rms_distortion",
        "p99_distortion",
        "max_distortion",
        "min_ratio",
        "spikiness",
    ),
}
METRICS = ("euclidean", "cosine")


def fingerprint(p: Projection) -> str:
    d = p.n_features
    one = np.ones(1, np.float32)
    entries = np.stack([p.transform(one, start=j) for j in (0, d // 3, d // 2, d - 1)])
    return sha256((entries + np.float32(0)).astype("<f4").tobytes())  # no -0
