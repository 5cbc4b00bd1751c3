"""On real vectors, the fast defaults keep distances as well as a Gaussian map."""

import gzip
import json

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

import jlsketch as jl


def squared_distances(x):
    gram = x @ x.T
    gram = gram.toarray() if sp.issparse(gram) else gram
    return (gram.diagonal()[:, None] + gram.diagonal() - 2 * gram)[np.triu_indices(len(gram), 1)]


def mean_distortions(x, family, k, seeds):
    """The RMS and the worst distortion over all pairs, each averaged over seeds."""
    before = squared_distances(x)
    apart = before > 1e-9 * before.max()
    figures = []
    for seed in range(seeds):
        after = squared_distances(family(x.shape[1], k, seed=seed).transform(x))
        errors = after[apart] / before[apart] - 1
        figures.append([np.sqrt(np.mean(errors**2)), np.abs(errors).max()])
    return np.mean(figures, axis=0)


@pytest.mark.parametrize("k", [256, 1024])
@pytest.mark.parametrize("corpus", ["clinc150", "foldoc"])
def test_sparse_jl_on_tf_idf(shared, corpus, k):
    with gzip.open(shared / f"data/text/{corpus}.jsonl.gz") as lines:
        x = TfidfVectorizer().fit_transform(json.loads(line)["text"] for line in lines)
    x = x[np.random.default_rng(0).choice(x.shape[0], 1500, replace=False)]
    rms, worst = mean_distortions(x, jl.SparseJL, k, 10) / mean_distortions(x, jl.Gaussian, k, 10)
    print(f"{corpus}, k={k}: RMS {rms:.3f}, worst {worst:.3f} times a Gaussian map's")
    assert rms < 1.05
    assert worst < 1.15


@pytest.mark.parametrize("family", [jl.SRHT, jl.FJLT, jl.Rademacher, jl.Achlioptas, jl.SparseJL])
@pytest.mark.parametrize("name", ["fashion_mnist_10k", "clinc150_mpnet", "all_leukemia_expression"])
def test_dense_data(shared, name, family):
    x = np.load(shared / f"data/dense/{name}.npz")["X"][:300].astype(np.float64)
    rms, _ = mean_distortions(x - x.mean(axis=0), family, 128, 20)
    assert rms < 1.1 * np.sqrt(2 / 128)
