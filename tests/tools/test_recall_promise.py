"""Whatever the data, each true neighbour is found with the chance that was asked for."""

import hard_data
import numpy as np
import pytest
import scipy.sparse as sp
from neighbours import METRICS, exact_costs, misses, most_misses

import jlsketch as jl

RECALLS = (0.9, 0.99, 0.999)


def assert_keeps_recall(X, queries, metric="euclidean", tops=(10,), seeds=8, build=None):
    X, queries = np.asarray(X, np.float32), np.asarray(queries, np.float32)
    build = build or (lambda X, seed: jl.Index(X, metric=metric, seed=seed))
    exact, lost = exact_costs(X, queries, metric), {}
    for seed in range(seeds):
        index = build(X, seed)
        for top in tops:
            for recall in RECALLS:
                rows = index.search(queries, top, recall=recall)[0]
                lost[top, recall] = lost.get((top, recall), 0) + misses(rows, exact).sum()
    for (top, recall), count in lost.items():
        assert count <= most_misses(seeds * len(queries) * top, recall), (top, recall)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", hard_data.KINDS)
def test_hard_data(name, metric):
    assert_keeps_recall(*hard_data.make(name), metric, tops=(1, 10))


@pytest.mark.parametrize("d", [1, 2, 7, 31, 32, 33, 63, 65, 127, 333, 1025, 5000])
def test_widths(d):
    assert_keeps_recall(*hard_data.make("clusters", 2000, d), seeds=4)


@pytest.mark.parametrize("settings", [{"bits": 2}, {"bits": 4}, {"bits": 8}, {"n_components": 64}])
def test_other_codes(settings):
    X, queries = hard_data.make("near ties")
    assert_keeps_recall(X, queries, build=lambda X, seed: jl.Index(X, seed=seed, **settings))


@pytest.mark.parametrize("n", [700, 7000, 70_000])
def test_a_growing_corpus(n):
    assert_keeps_recall(*hard_data.make("clusters", n, 96), tops=(1, 100))


@pytest.mark.parametrize("family", [jl.Gaussian, jl.Rademacher, jl.SRHT, jl.SparseJL])
@pytest.mark.parametrize("name", ["one-hots", "near ties", "six decades", "far from the origin"])
@pytest.mark.parametrize(
    ("metric", "dtype"), [("euclidean", "float16"), ("cosine", "float32"), (METRICS[2], "float32")]
)
def test_float_projections(family, name, metric, dtype):
    def build(X, seed):
        artifact = jl.Artifact(family(X.shape[1], 48, seed=seed), search={"dtype": dtype})
        return jl.Index(X, artifact, metric=metric)

    assert_keeps_recall(*hard_data.make(name), metric, seeds=4, build=build)


def test_sparse_rows_with_many_entries():
    X, queries = hard_data.make("near ties", d=300)
    assert_keeps_recall(X, queries, seeds=3, build=lambda X, s: jl.Index(sp.csr_array(X), seed=s))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [64, 300])
@pytest.mark.parametrize("angle", [0.01, 0.45, 1])
def test_rows_on_the_radius(metric, d, angle):
    """The worst case for the bounds: every neighbour lies at the threshold itself."""
    rng, seeds = np.random.default_rng(0), 40
    first, turn = rng.standard_normal((2, 1000, d))
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    turn -= np.sum(turn * first, axis=1, keepdims=True) * first
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    X = np.vstack([first, np.cos(angle) * first + np.sin(angle) * turn]).astype(np.float32)
    radius = 1.01 * (1 - np.cos(angle)) if metric == "cosine" else 1.001 * 2 * np.sin(angle / 2)
    for recall in RECALLS:
        lost = 0
        for seed in range(seeds):
            i, j, _ = jl.pairs(X, radius, metric=metric, recall=recall, seed=seed)
            lost += 1000 - np.sum(j - i == 1000)
        assert lost <= most_misses(1000 * seeds, recall)


@pytest.mark.parametrize("d", [40, 96, 384])
def test_no_seed_loses_copies_of_the_query(d):
    X = np.random.default_rng(0).standard_normal((500, d), np.float32)
    for seed in range(100):
        i, j, _ = jl.pairs(np.vstack([X, X + 1e-4]), 0.01, recall=0.9, seed=seed)
        assert (j - i).tolist() == [500] * 500


def test_a_rare_slice_and_foreign_queries(shared):
    data = np.load(shared / "data/dense/clinc150_mpnet.npz")
    X, rare = data["X"], data["y"] == "oos"
    assert_keeps_recall(X[~rare], X[rare][:200], "cosine", tops=(1, 100))
    assert_keeps_recall(X[::2], X[1::2][rare[1::2]], "cosine", tops=(1, 10))
    images = np.load(shared / "data/dense/fashion_mnist_10k.npz")["X"][:, : X.shape[1]]
    assert_keeps_recall(images, 3000 * X[:100], tops=(1, 100), seeds=4)
    assert_keeps_recall(X, images[:100], "cosine", tops=(1, 100), seeds=4)
