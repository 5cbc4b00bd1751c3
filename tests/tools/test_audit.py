import json
import math
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

import jlsketch as jl

P = jl.Gaussian(24, 8, seed=1)


def normal(n, seed=0):
    return np.random.default_rng(seed).standard_normal((n, 24))


def ratios(X, Y):
    before = pdist(X, "sqeuclidean")
    return pdist(Y, "sqeuclidean")[before > 0] / before[before > 0]


def assert_matches(audit, expected):
    distortions = np.abs(expected - 1)
    assert audit.n_pairs == len(expected)
    assert_allclose(
        [audit.min_ratio, audit.max_ratio], [expected.min(), expected.max()], 1e-7, 1e-9
    )
    assert_allclose(audit.rms_distortion, np.sqrt(np.mean(distortions**2)), 1e-7, 1e-9)
    worst = [pair.distortion for pair in audit.worst_pairs]
    assert_allclose(worst, np.sort(distortions)[::-1][:10], 1e-7, 1e-9)
    assert audit.max_distortion == worst[0]


def test_duplicates_are_counted_apart():
    X = np.array([[0, 0], [3, 0], [1, 4], [0, 0]])
    audit = jl.audit(X, X[:, :1])
    assert (audit.n_pairs, audit.n_duplicates, audit.exhaustive) == (5, 1, True)
    assert_allclose(sorted(pair.ratio for pair in audit.worst_pairs), [1 / 17, 1 / 17, 0.2, 1, 1])
    assert {pair[:2] for pair in audit.worst_pairs[:2]} == {(0, 2), (2, 3)}
    assert json.loads(json.dumps(audit.to_dict(), allow_nan=False))["worst_pairs"][2]["j"] == 2
    assert "certificate" in repr(audit)


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_matrix])
def test_equals_pdist(store):
    X = np.random.default_rng(0).integers(0, 256, (600, 24), np.uint8) * (normal(600) > 1)
    expected = ratios(X, P.transform(X.astype(float)))
    audit = jl.audit(store(X), P)
    assert_matches(audit, expected)
    assert audit.n_duplicates == math.comb(600, 2) - len(expected) > 0
    shares = [0, 0.3, 0.99, 1]
    assert_allclose(audit.quantile(shares), np.quantile(np.abs(expected - 1), shares), atol=1e-9)
    assert (audit.histogram([0, 0.5, 1, 9])[0] == np.histogram(expected, [0, 0.5, 1, 9])[0]).all()


def test_binned_quantiles_are_at_most_a_thousandth_high():
    X = normal(2500)
    audit, expected = jl.audit(X, P), ratios(X, P.transform(X))
    assert_matches(audit, expected)
    shares = [0.01, 0.5, 0.999, 1]
    excess = audit.quantile(shares) / np.quantile(np.abs(expected - 1), shares) - 1
    assert ((excess > -1e-7) & (excess < 1e-3)).all()


@given(
    arrays(np.float64, st.tuples(st.integers(2, 12), st.just(3)), elements=st.integers(-2, 2)),
    st.sampled_from([0, 1e9]),
    st.sampled_from([np.asarray, sp.csr_array]),
)
def test_small_grids_full_of_ties(grid, offset, store):
    X = np.vstack([grid, [[5, 5, 5]]]) + offset
    assert_matches(jl.audit(store(X), X[:, :2]), ratios(X, X[:, :2]))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "X",
    [
        normal(300) + 1e9,
        normal(300) + 1e9 * (np.arange(300)[:, None] % 3),
        np.vstack([normal(150), normal(150) + 1e-13 * normal(150, 1)]),
    ],
    ids=["far", "far clusters", "near-duplicates"],
)
def test_stays_exact_where_the_gram_matrix_cancels(X, store):
    i, j = np.triu_indices(len(X), 1)
    gaps = X[i] - X[j]
    expected = (P.transform(gaps) ** 2).sum(axis=1) / (gaps**2).sum(axis=1)
    assert_matches(jl.audit(store(X), P), expected)
    assert_matches(jl.audit(store(X), P.transform(X)), ratios(X, P.transform(X)))


def test_parallel_rows_are_duplicates_once_normalised():
    X = normal(30)
    audit = jl.audit(np.vstack([X, 3 * X]), jl.Artifact(P, normalize=True))
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert audit.n_duplicates == 30
    assert audit.max_distortion == pytest.approx(jl.audit(unit, P).max_distortion)


def test_slices_cover_the_pairs_within_them():
    X, labels = normal(500), np.array(["a", "b", None] * 166 + [np.nan, "alone"], dtype=object)
    by_slice = jl.audit(X, P, slices=labels).by_slice
    assert set(by_slice) == {"a", "b", None, "alone"}
    assert (by_slice[None].n_pairs, by_slice["alone"].n_pairs) == (math.comb(167, 2), 0)
    alone = jl.audit(X[labels == "b"], P)
    assert by_slice["b"].max_distortion == pytest.approx(alone.max_distortion)
    assert by_slice["b"].rms_distortion == pytest.approx(alone.rms_distortion)


def test_a_sample_says_so_and_includes_nearest_neighbours():
    # Each row has a twin that the projection merges it with: one pair in 4,000.
    X = np.repeat(normal(2000), 2, axis=0)
    X[::2, -1] += 0.01
    audit = jl.audit(X, X[:, :-1], max_pairs=300)
    assert not audit.exhaustive
    assert "sample" in repr(audit)
    assert 200 < audit.n_pairs <= 300
    assert audit.max_distortion == audit.neighbours.max_distortion == 1
    assert all(pair.j == pair.i + 1 for pair in audit.worst_pairs)
    assert audit.to_dict() == jl.audit(X, X[:, :-1], max_pairs=300).to_dict()
    assert audit.to_dict() != jl.audit(X, X[:, :-1], max_pairs=300, seed=1).to_dict()


def test_spikiness_is_of_differences():
    assert jl.audit(np.eye(24) + 100, P).spikiness == pytest.approx(0.5)
    assert jl.audit(sp.eye_array(24), P).spikiness == pytest.approx(0.5)
    assert jl.audit([np.zeros(24), np.ones(24)], P).spikiness == pytest.approx(1 / 24)


def test_memory_does_not_follow_the_rows_of_a_memmap(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (400_000, 256))
    X[:] = np.random.default_rng(0).integers(0, 256, X.shape, np.uint8)
    tracemalloc.start()
    jl.audit(X, jl.Gaussian(256, 8, seed=0), max_pairs=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 5  # a fifth of X as float64


@pytest.mark.parametrize(
    ("X", "p_or_Y", "keywords", "message"),
    [
        (normal(1), P, {}, "at least 2 rows"),
        (np.ones((3, 24)), P, {}, "all 3 pairs are duplicates"),
        (normal(5), normal(4), {}, "5 rows, but Y has 4"),
        (normal(3) * [[1], [1], [np.inf]], P, {}, "row 2 of X"),
        (normal(3) * 1e153, P, {}, "row 0 of X .* too large"),
        (normal(2), [[1], [np.nan]], {}, "row 1 of Y"),
        (normal(5), P, {"slices": [1, 2]}, "each of 5 rows"),
        (normal(5), P, {"max_pairs": 0}, "max_pairs"),
    ],
)
def test_bad_input(X, p_or_Y, keywords, message):
    with pytest.raises(ValueError, match=message):
        jl.audit(X, p_or_Y, **keywords)


def test_a_quantile_outside_the_unit_interval_is_refused():
    with pytest.raises(ValueError, match="not 99"):
        jl.audit(normal(5), P).quantile(99)


def test_gene_expression_stays_within_the_proven_bound(shared):
    X = np.load(shared / "data/dense/all_leukemia_expression.npz")["X"]
    plan = jl.plan(n_points=len(X), n_components=512, n_features=X.shape[1])
    p = plan.build(seed=0)
    audit = jl.audit(X, p)
    assert audit.max_distortion < plan.eps
    worst = audit.worst_pairs[0]
    first, second = X[[worst.i]].astype(float), X[[worst.j]].astype(float)
    after = cdist(p.transform(first), p.transform(second), "sqeuclidean")
    assert worst.ratio == pytest.approx(after.item() / ((first - second) ** 2).sum())
