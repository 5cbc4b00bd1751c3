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
    assert_allclose(audit.mean_ratio, expected.mean(), 1e-7, 1e-9)
    assert_allclose([pair.ratio for pair in audit.most_shrunk], np.sort(expected)[:10], 1e-7, 1e-9)
    stretched = [pair.ratio for pair in audit.most_stretched]
    assert_allclose(stretched, np.sort(expected)[::-1][:10], 1e-7, 1e-9)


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
    expected = ratios(X, P.transform(store(X)).astype(float))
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
    assert_matches(jl.audit(store(X), P), ratios(X, P.transform(store(X))))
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


def test_neighbours_and_inner_products_of_all_rows():
    X = normal(700) * np.geomspace(1, 5, 700)[:, None]
    Y, audit = P.transform(X), jl.audit(X, P)
    before, after = cdist(X, X, "sqeuclidean"), cdist(Y, Y, "sqeuclidean")
    is_near = before <= np.sort(before)[:, 5:6]
    i, j = np.triu(is_near | is_near.T, 1).nonzero()
    near = np.abs(after[i, j] / before[i, j] - 1)
    lengths = np.linalg.norm(X, axis=1)
    products = np.abs((Y @ Y.T - X @ X.T) / np.outer(lengths, lengths))[np.triu_indices(700, 1)]
    for found, expected in [(audit.neighbours, near), (audit.inner_products, products)]:
        assert found.n_pairs == len(expected)
        assert found.max_distortion == pytest.approx(expected.max())
        assert found.rms_distortion == pytest.approx(np.sqrt(np.mean(expected**2)))
    assert jl.audit([np.zeros(24), *normal(2)], P).inner_products.n_pairs == 1


def test_a_sample_uses_its_budget_and_reaches_every_slice():
    X, labels = normal(100_000), np.arange(100_000) < 40
    X[:40, :-1] = 0
    audit = jl.audit(X, X[:, :-1], slices=labels, max_pairs=10**6)
    assert 0.85e6 < audit.n_pairs <= 1e6
    assert audit.by_slice[True].n_pairs == math.comb(40, 2)
    assert audit.max_distortion == audit.by_slice[True].rms_distortion == 1
    assert audit.quantile(0.9995) < 0.6  # the slice does not count for more than its share


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_few_rows_among_many_copies(store):
    X = np.vstack([np.zeros((30_000, 24)), normal(5)])
    audit = jl.audit(store(X), P)
    assert (audit.exhaustive, audit.n_duplicates) == (True, math.comb(30_000, 2))
    assert_matches(audit, ratios(X[-6:], P.transform(X[-6:])))


def test_only_all_pairs_can_meet_a_limit_on_the_worst():
    X = normal(400)
    worst = jl.audit(X, P).max_distortion

    def status(eps, **keywords):
        return jl.audit(X, P, eps=eps, **keywords).limit.status

    assert (status(1.001 * worst), status(0.999 * worst)) == ("met", "missed")
    assert (status(9 * worst, max_pairs=5000), status(0.1, max_pairs=5000)) == (
        "undecided",
        "missed",
    )
    assert status(worst, quantile=0.9, max_pairs=5000) == "met"
    assert status(9 * worst, quantile=0.9999, max_pairs=5000) == "undecided"


def test_it_measures_what_transform_returns():
    X = normal(200).astype(np.float32)
    X[:, 0] = 4e8
    audit = jl.audit(X, P)
    assert_matches(audit, ratios(X, P.transform(X)))
    assert audit.mean_ratio < jl.audit(X.astype(float), P).mean_ratio / 2
    assert "Rounding to float32" in repr(audit)
    assert jl.audit(X.astype(float), P).notes == ()


@pytest.mark.parametrize("max_pairs", [10**8, 100])
def test_what_is_no_projection_gets_no_certificate(max_pairs):
    X = np.vstack([normal(50), normal(50)[7]])
    unscaled = jl.audit(X, P.transform(X) * 8**0.5, max_pairs=max_pairs)
    assert "not scaled" in unscaled.notes[0]
    assert "certificate" not in repr(unscaled)
    moved = jl.audit(X[[7, *range(13), 50]], P.transform(X[:15]), max_pairs=max_pairs)
    assert moved.max_distortion == math.inf
    assert "equal in X but differ in Y" in moved.notes[0]
    assert json.loads(json.dumps(moved.to_dict(), allow_nan=False))["max_distortion"] is None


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
