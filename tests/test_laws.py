"""The maps follow their laws. Seeds are fixed, and each check would fail by chance once in 10^6."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from scipy import stats
from strategies import make

import jlsketch as jl
from jlsketch.maps import FAMILIES

ALPHA = 1e-6
REDUCING = sorted({*FAMILIES} - {"rotation"})


def assert_binomial(count, trials, probability):
    low, high = stats.binom.interval(1 - ALPHA, trials, probability)
    assert low <= count <= high


def assert_standard_normal(scores):
    """None of them is too far out."""
    assert np.max(np.abs(scores)) < stats.norm.isf(ALPHA / 2 / np.size(scores))


def test_gaussian_entries_are_normal():
    z = 16 * jl.Gaussian(8000, 256, seed=1).to_dense()
    for sample in (z.ravel(), z[0::2].ravel(), z[1::2].ravel()):
        assert stats.kstest(sample, "norm").pvalue > ALPHA
    assert stats.kstest((z[0::2] ** 2 + z[1::2] ** 2).ravel(), stats.chi2(2).cdf).pvalue > ALPHA


def test_gaussian_tails_reach_five_sigma():
    draws = (32 * jl.Gaussian(2**14, 1024, seed=seed).to_dense("f4") for seed in range(16))
    far = np.concatenate([z[np.abs(z) > 3] for z in draws])
    for sigmas in (3, 4, 5):
        for side in (far, -far):
            assert_binomial(np.count_nonzero(side > sigmas), 2**28, stats.norm.sf(sigmas))


def test_the_polynomials_are_box_muller():
    a, b = np.random.default_rng(0).integers(0, 2**32, (2, 100_000), np.uint32)
    a[:3] = 0, 2**32 - 1, 2**31
    radius = np.sqrt(-2 * np.log((a >> 1 | 1).astype(np.float32).astype(float) / 2**31))
    angle = np.pi / 4 * (1 + (b.view(np.int32) >> 7 | 1) / 2**24)
    exact = radius * np.cos(angle), radius * np.sin(angle)
    np.testing.assert_allclose(np.abs(oracle.normal_pairs(a, b)), exact, rtol=0, atol=2e-6)


@pytest.mark.parametrize("density", [1, 1 / 3, 1 / 16, 1 / 17, 0.002])
def test_achlioptas_density_signs_and_gaps(density):
    matrix = jl.Achlioptas(4000, 500, seed=2, density=density).to_dense()
    nonzero = matrix != 0
    np.testing.assert_allclose(np.abs(matrix[nonzero]), (500 * density) ** -0.5, rtol=1e-8)
    assert_binomial(nonzero.sum(), matrix.size, density)
    assert_binomial(np.sum(matrix > 0), nonzero.sum(), 0.5)
    for rows in (nonzero[0], nonzero[-1], nonzero[256]):
        assert_binomial(rows.sum(), 4000, density)
    assert_binomial(np.sum(nonzero[0::2] & nonzero[1::2]), matrix.size // 2, density**2)


@pytest.mark.parametrize(("k", "s"), [(100, 7), (1000, 3), (257, 1)])
def test_sparse_jl_rows_are_uniform_in_their_blocks(k, s):
    matrix = jl.SparseJL(100_000, k, seed=3, nonzeros=s).to_sparse()
    for block in np.array_split(np.arange(k), s):
        assert np.all(abs(matrix[block]).sum(axis=0) == 1 / np.sqrt(s))
        counts = [(sign * matrix[block] > 0).sum(axis=1) for sign in (1, -1)]
        assert stats.chisquare(np.concatenate(counts)).pvalue > ALPHA


@pytest.mark.parametrize(
    ("family", "params"),
    [("gaussian", {}), ("rademacher", {}), ("achlioptas", {}), ("achlioptas", {"density": 0.05})],
)
def test_rows_columns_and_neighbouring_seeds_are_independent(family, params):
    long, wide = 20_000, 150
    rows = np.vstack(
        [make(family, long, wide, seed, **params).to_dense() for seed in (0, 1, 2**32)]
    )
    columns = np.vstack([make(family, wide, long, seed, **params).to_dense().T for seed in (0, 1)])
    for lines in (rows, columns):
        for feature in (lines, np.abs(lines) + (family == "rademacher") * lines):
            correlations = np.corrcoef(feature)[np.triu_indices(len(lines), 1)]
            assert_standard_normal(correlations * np.sqrt(long))


def test_families_do_not_share_streams():
    signs = [np.sign(make(f, 2000, 100).to_dense()).ravel() for f in REDUCING]
    for i, a in enumerate(signs):
        for b, family in zip(signs[:i], REDUCING, strict=False):
            if {family, REDUCING[i]} != {"countsketch", "sparsejl"}:
                assert_standard_normal(a @ b / np.sqrt(np.count_nonzero(a * b)))


def hard_vectors(d):
    one_hot, flat = np.eye(1, d)[0], np.ones(d)
    comb = (np.arange(d) % 256 == 0).astype(float)
    few = [(np.arange(d) < m).astype(float) for m in (2, 8, 64)]
    vectors = np.stack([one_hot, flat, comb, *few, (-1.0) ** np.arange(d), np.arange(d) - d / 3])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("family", REDUCING)
@pytest.mark.parametrize("d", [300, 9000])
def test_distortion_has_mean_zero_and_a_gaussian_maps_spread(family, d):
    k, seeds = 64, 1500 if d < 1000 else 400
    x = hard_vectors(d)
    errors = np.array(
        [np.sum(make(family, d, k, s).transform(x) ** 2, 1) - 1 for s in range(seeds)]
    )
    variance = (2 + 3 / 32 * (family == "fjlt")) / k  # an upper bound, for any unit vector
    # Heavy tails void the normal approximation for a single hash.
    slack = 2 if family == "countsketch" else 1
    assert_standard_normal(errors.mean(axis=0) / np.sqrt(variance / seeds) / slack)
    limit = stats.chi2.isf(ALPHA / len(x), seeds) / seeds
    assert np.all(np.mean(errors**2, axis=0) < slack**2 * limit * variance)
    if family != "countsketch":
        tail = stats.chi2.sf(1.5 * k, k) + stats.chi2.cdf(0.5 * k, k)
        most = stats.binom.isf(ALPHA / len(x), seeds, tail)
        assert np.all(np.sum(np.abs(errors) > 0.5, axis=0) <= most)


@pytest.mark.parametrize("family", ["rademacher", "countsketch", "sparsejl"])
def test_one_hots_keep_their_norm(family):
    np.testing.assert_allclose(np.sum(make(family, 99, 50).transform(np.eye(99)) ** 2, 1), 1)


@pytest.mark.parametrize("family", ["gaussian", "rademacher", "sparsejl", "srht", "fjlt"])
@pytest.mark.parametrize("d", [9, 4096])
def test_no_default_drops_a_feature(family, d):
    assert all(make(family, d, 8, seed).to_dense().any(axis=0).all() for seed in range(3))


def test_two_rounds_embed_the_subspace_that_breaks_one():
    def conditions(rounds):
        maps = (jl.SRHT(4096, 256, seed=seed, rounds=rounds) for seed in range(30))
        return np.array([np.linalg.cond(p.transform(np.eye(64, 4096))) for p in maps])

    # Davidson and Szarek's bound on a Gaussian map's singular values.
    reach = np.sqrt(64) + np.sqrt(2 * np.log(60 / ALPHA))
    assert conditions(2).max() < (16 + reach) / (16 - reach) < np.median(conditions(1))


def test_one_round_and_one_block_is_the_textbook_srht():
    p = jl.SRHT(256, 40, seed=1, rounds=1)
    reference = oracle.Map(p.spec)
    textbook = scipy.linalg.hadamard(256)[reference.samples()] * reference.signs(0, 256)
    np.testing.assert_allclose(p.to_dense(), textbook / np.sqrt(40))
    assert len(set(reference.samples())) == 40


def test_samples_are_uniform():
    # A row of P H D times the row before it is the row of H at the XOR of their places.
    maps = (jl.SRHT(16, 5, seed=seed, rounds=1, block_size=16).to_dense() for seed in range(2000))
    steps = np.array([jl.fwht(A[1:] * A[:-1]).argmax(axis=1) for A in maps])
    for step in steps.T:
        assert stats.chisquare(np.bincount(step, minlength=16)[1:]).pvalue > ALPHA
    specs = (jl.SRHT(16, 5, seed=seed, block_size=16).spec for seed in range(2000))
    samples = np.array([oracle.Map(spec).samples() for spec in specs])
    for place in samples.T:
        assert stats.chisquare(np.bincount(place, minlength=16)).pvalue > ALPHA


def test_rounds_have_their_own_signs():
    one, two = (jl.SRHT(1024, 1024, seed=0, rounds=rounds).to_dense() for rounds in (1, 2))
    # These are P H D1 and P H D2 H D1, scaled. The row that P takes from the top of H is all ones.
    top = list(oracle.Map(jl.SRHT(1024, 1024, seed=0).spec).samples()).index(0)
    first = np.sign(one[top])
    second = jl.fwht(two[top] * first)
    np.testing.assert_allclose(np.abs(second), 1)
    assert_binomial(np.sum(first == np.sign(second)), 1024, 0.5)


def test_rotations_are_orthogonal_at_every_small_width():
    for d in range(1, 131):
        p = jl.Rotation(d, seed=d)
        q = p.transform(np.eye(d))
        np.testing.assert_allclose(q @ q.T, np.eye(d), atol=1e-12)
        np.testing.assert_allclose(p.inverse(q), np.eye(d), atol=1e-12)
    assert np.sum(jl.Rotation(96, seed=0).transform(np.arange(1, 97)) ** 2) == pytest.approx(
        299_536
    )


@pytest.mark.parametrize("d", [768, 1152, 3584, 13696])
def test_rotations_keep_norms_at_model_widths(d):
    x = np.random.default_rng(d).standard_normal((4, d), np.float32)
    y = jl.Rotation(d, seed=0).transform(x)
    assert y.shape == x.shape
    np.testing.assert_allclose(np.linalg.norm(y, axis=1), np.linalg.norm(x, axis=1), rtol=1e-5)


@pytest.mark.parametrize("d", [1000, 1023, 1024, 1025, 1032, 1536, 1984, 2047])
def test_rotations_mix_at_any_width(d):
    z = np.sqrt(d) * jl.Rotation(d, seed=1).to_dense()
    assert np.abs(z).max() < 7
    assert np.mean(z**4) < 3.05
    # No eighth of the input keeps away from any eighth of the output.
    eighths = np.array_split(np.arange(d), 8)
    energy = [np.mean(z[np.ix_(a, b)] ** 2) for a in eighths for b in eighths]
    assert 0.9 < min(energy) < max(energy) < 1.1
