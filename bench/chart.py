"""Draws the README's chart from the tables in docs/performance.md."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

# Each bar's label, then the job and the peer of its row.
BARS = [
    ("SRHT, one vector\nagainst scikit-learn", "One vector, 4096 -> 512", "scikit-learn"),
    ("SRHT, 8192 x 4096 → 512\nagainst X @ W", "8192 x 4096 -> 512", "`X @ W`"),
    ("Rotation, width 1536\nagainst FAISS", "Rotation, 16384 x 1536", "FAISS"),
    (
        "hash_tokens\nagainst FeatureHasher",
        "`hash_tokens`, 2 million tokens as strings",
        "`FeatureHasher`",
    ),
    ("SparseJL, s = 8, on CSR\nagainst MKL", "SparseJL s=8, CSR", "MKL"),
    (
        "Rademacher, 8192 x 4096 → 512\nagainst X @ W",
        "Rademacher, 8192 x 4096 -> 512, float32",
        "`X @ W`",
    ),
    ("fwht, geometric mean\nagainst fht-cpu", "**Geometric mean, rows above**", ""),
    (
        "Gaussian, 8192 x 4096 → 512\nagainst X @ W",
        "Gaussian, 8192 x 4096 -> 512, float32",
        "`X @ W`",
    ),
]


def draw(page: Path) -> None:
    rows = (re.split(r" *\| *", line) for line in page.read_text("utf-8").splitlines())
    ratios = {(cells[1], cells[3]): cells[5] for cells in rows if len(cells) == 8}
    bars = {label: ratios[job, peer] for label, job, peer in BARS if (job, peer) in ratios}

    figure = Figure((7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    lengths = [float(ratio.rstrip("x")) for ratio in bars.values()]
    axes.bar_label(axes.barh(list(bars), lengths, color="#2b6cb0"), list(bars.values()), padding=3)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the peer, on the same two cores")
    axes.tick_params(axis="y", labelsize=9, length=0)
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(page.with_name("speed.svg"), metadata={"Date": None, "Creator": None})
