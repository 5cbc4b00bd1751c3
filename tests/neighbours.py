"""Exact neighbours in plain NumPy, and the statistics of recall."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import binom

METRICS = ["euclidean", "cosine", "inner_product"]
# The chance that one check of a product that keeps its promise fails.
FALSE_ALARM = 1e-5


def costs_of(values, metric):
    """Values as `search` gives them, turned so that less is better."""
    return -values if metric == "inner_product" else values


def exact_costs(X, queries, metric):
    X, queries = np.asarray(X, np.float64), np.asarray(queries, np.float64)
    if metric == "euclidean":
        return cdist(queries, X)
    if metric == "inner_product":
        return -queries @ X.T
    lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(X, axis=1))
    return 1 - queries @ X.T / np.where(lengths > 0, lengths, 1)


def misses(rows, exact):
    """For each query, how many of the rows found are worse than its last true neighbour."""
    last = np.partition(exact, rows.shape[1] - 1)[:, rows.shape[1] - 1, None]
    rounding = 1e-6 * np.abs(last) + 1e-6 * (np.abs(last) < 1e-6)
    return np.sum(np.take_along_axis(exact, rows, 1) > last + rounding, axis=1)


def most_misses(trials, recall):
    return binom.isf(FALSE_ALARM, trials, 1 - recall)
