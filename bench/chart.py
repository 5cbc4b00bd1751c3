"""Draws the README's chart, in which both sides of each bar do the same job."""

import matplotlib as mpl
from matplotlib.figure import Figure

from . import pages

# Each bar's label, its section, and a pattern for its row.
BARS = [
    ("SRHT, 8192 x 4096 → 512\nagainst the same map as X @ W", "srht", "^SRHT, 8192.*X @ W"),
    ("Rademacher, the same size\nagainst X @ W", "dense", "^Rademacher, 8192.*float32"),
    ("Gaussian, the same size\nagainst X @ W", "dense", "^Gaussian, 8192.*float32"),
    ("SparseJL on sparse rows\nagainst MKL", "sparse", "^SparseJL.*MKL"),
    ("Search in batches, mean of four sets\nagainst the best quantiser", "codes", "in batches.*=1"),
    ("Search, one query at a time\nagainst the same", "codes", "single queries.*=1"),
    ("PCA of 20,000 x 4,000\nagainst scikit-learn's best solver", "low_rank", "4,000 dense"),
    ("Least squares, 200,000 x 256\nagainst LAPACK", "solvers", "^`lstsq` 200.*03.*linalg"),
    ("The same\nagainst Cholesky with refinement", "solvers", "^`lstsq` 200.*Cholesky"),
]


def draw() -> None:
    bars = {label: pages.rows(section, pattern)[0][4] for label, section, pattern in BARS}
    figure = Figure((7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    lengths = [float(ratio.rstrip("x")) for ratio in bars.values()]
    axes.bar_label(axes.barh(list(bars), lengths, color="#2b6cb0"), list(bars.values()), padding=3)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the peer; search on one core, the rest on two")
    axes.tick_params(axis="y", labelsize=9, length=0)
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(pages.PAGE.with_name("speed.svg"), metadata={"Date": None, "Creator": None})
