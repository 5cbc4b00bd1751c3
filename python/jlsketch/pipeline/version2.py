"""Version 2 of the artifact file, as docs/format.md defines it: version 1 and these settings."""

from . import version1

VERSION = 2

SETTINGS = (*version1.SETTINGS, "first_index")
FIELDS = ("fingerprint", *SETTINGS)
SECTIONS = {
    "hashing": version1.SECTIONS["hashing"],
    "search": (*version1.SECTIONS["search"], "n_rows"),
    "baseline": (*version1.SECTIONS["baseline"], "statistics"),
    "statistics": (
        "n_rows",
        "zero_share",
        "repeat_share",
        "lengths",
        "distances",
        "center",
        "mean",
        "moments",
        "mean_noise",
        "moment_noise",
    ),
}
METRICS = (*version1.METRICS, "inner_product")

# The statistics are of a Gaussian map of this size and seed, and hold these quantiles.
SKETCH_SIZE, SKETCH_SEED = 48, 2**63 + 1
LEVELS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
# Repeats are counted within random groups of this many rows, since more rows have more of them.
REPEAT_GROUP = 256
