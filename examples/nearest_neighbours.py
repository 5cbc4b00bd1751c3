"""Choose a map for a recall target, then search through it.

python examples/nearest_neighbours.py [vectors.npy | vectors.npz with an array X]
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import jlsketch as jl

X = np.load(sys.argv[1]) if sys.argv[1:] else load_digits().data
if not isinstance(X, np.ndarray):
    with X as archive:
        X = archive["X"]

tuning = jl.tune(X, min(500, len(X) // 4), recall=0.95, top=10, families=["srht"])
print(tuning)
if tuning.best is None:
    sys.exit(1)

rows, distances = jl.Index(X, tuning.best).search(X[0], top=5)
print("Nearest to row 0:")
for row, distance in zip(rows, distances, strict=True):
    print(f"  row {row}, at {distance:.4g}")
