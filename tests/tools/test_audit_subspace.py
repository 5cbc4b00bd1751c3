import math

import numpy as np
import pytest
from scipy import sparse

import jlsketch as jl


@pytest.mark.parametrize("family", [jl.Gaussian, jl.SparseJL, jl.SRHT])
@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csc_array])
def test_depends_only_on_the_column_space(family, layout):
    rng = np.random.default_rng(0)
    basis = rng.integers(-9, 10, (12_000, 30)).astype(float)  # A takes several blocks
    basis[::7] = 0
    A = np.c_[basis * 2.0 ** np.arange(-60, 60, 4), basis, basis[:, ::-1] + basis, np.zeros(12_000)]
    p = family(12_000, 200, seed=1)
    s = np.linalg.svdvals(p.to_dense(np.float64) @ np.linalg.qr(basis)[0])

    found = jl.audit_subspace(layout(A), p)
    assert found.rank == 30
    assert (found.min_ratio, found.max_ratio) == pytest.approx((s[-1] ** 2, s[0] ** 2))
    assert found.max_distortion == pytest.approx(np.abs(s**2 - 1).max())
    assert found.condition_number == pytest.approx(s[0] / s[-1])


def test_a_rotation_distorts_nothing_even_at_condition_1e8():
    A = np.vander(np.linspace(0, 1, 500), 12)
    found = jl.audit_subspace(A, jl.Rotation(500, seed=0))
    assert found.rank == 12
    assert found.max_distortion < 1e-6


def test_too_few_components_lose_a_direction():
    found = jl.audit_subspace(np.eye(50, 10), jl.Gaussian(50, 9, seed=0))
    assert (found.min_ratio, found.condition_number) == (0, math.inf)


def test_a_planned_map_passes():
    made = jl.plan(subspace_dim=10, eps=0.5, family="sparsejl", n_features=10**4)
    assert jl.audit_subspace(sparse.eye_array(10**4, 10), made.build(seed=0)).max_distortion < 0.5


@pytest.mark.parametrize(
    ("A", "message"),
    [
        (np.ones((9, 2)), "n_features=9, not 10"),
        (np.zeros((10, 2)), "all zeros"),
        (sparse.csr_array((10, 2)), "all zeros"),
        (np.full((10, 2), np.nan), "NaN"),
    ],
)
def test_bad_requests(A, message):
    with pytest.raises(ValueError, match=message):
        jl.audit_subspace(A, jl.Gaussian(10, 5, seed=0))
