"""Cluster projected rows, and judge the clusters in the original space.

python examples/kmeans.py [vectors.npy | vectors.npz with an array X]
"""

import sys

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import jlsketch as jl

X = np.load(sys.argv[1]) if sys.argv[1:] else load_digits().data
if not isinstance(X, np.ndarray):
    with X as archive:
        X = archive["X"]
X = X.astype(np.float32)
d = X.shape[1]


def cost_of_clustering(rows):
    """The k-means cost, on X, of the clusters found in `rows`."""
    labels = KMeans(10, n_init=3, random_state=0).fit_predict(rows)
    clusters = (X[labels == label] for label in np.unique(labels))
    return sum(np.square(cluster - cluster.mean(axis=0)).sum() for cluster in clusters)


unprojected = cost_of_clustering(X)
for k in (d // 16, d // 4, d // 2):
    cost = cost_of_clustering(jl.SRHT(d, max(1, k), seed=0).transform(X))
    print(f"{d} -> {k}: {cost / unprojected:.3f} times the cost of clustering X itself")
