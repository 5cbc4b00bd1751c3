"""Same seed, same bits: across threads, batches, and calls before and after tables are built."""

import numpy as np
import pytest
import scipy.sparse as sp
from strategies import assert_same_bits, assert_within_rounding, every_family, make, values

import jlsketch as jl

PINNED = ["srht", "rotation", "sparsejl", "countsketch"]


def assert_same_on_any_threads(call):
    serial = call(1)
    for threads in (2, 7, 7):
        assert_same_bits(call(threads), serial)


@every_family
@pytest.mark.parametrize(("n", "d", "k"), [(1, 70_000, 300), (37, 3000, 700), (1100, 500, 90)])
def test_threads_never_show(family, n, d, k):
    p = make(family, d, k, seed=9)
    x = values(np.random.default_rng(0), (n, d), "f4")
    y = p.transform(x)
    for order in "CF":
        xs, ys = x.copy(order), y.copy(order)
        assert_same_on_any_threads(lambda threads, x=xs: p.transform(x, threads=threads))
        assert_same_on_any_threads(lambda threads, y=ys: p.adjoint(y, threads=threads))
    for layout in ("csr", "csc", "coo"):
        xs, ys = (sp.coo_array(v * (v > 1)).asformat(layout) for v in (x, y))
        assert_same_on_any_threads(lambda threads, x=xs: p.transform(x, threads=threads))
        assert_same_on_any_threads(lambda threads, y=ys: p.adjoint(y, threads=threads))


@pytest.mark.parametrize("layout", ["csc", "coo"])
@pytest.mark.parametrize(
    "p", [jl.SparseJL(900, 160, seed=1), jl.Achlioptas(900, 160, seed=1, density=0.05)]
)
def test_scattered_entries_keep_their_order(p, layout):
    """With a result of over 16 MB and 4 non-zeros a column, entries are regrouped in slabs."""
    x = sp.random_array((30_000, 900), density=0.05, dtype="f8", format="csr", rng=0)
    expected = p.transform(x)
    assert expected.nbytes > 2**24
    assert p.nonzeros_per_column > 4
    assert 24 * x.nnz > 32e6  # two slabs
    assert_same_on_any_threads(lambda threads: p.transform(x.asformat(layout), threads=threads))
    assert_same_bits(p.transform(x.asformat(layout)), expected)
    assert_same_bits(
        p.transform(x.asformat(layout), out=np.empty_like(expected, order="F")), expected
    )


@pytest.mark.parametrize(
    ("shape", "k", "nonzeros", "dtype"),
    [
        ((16_000, 275), 1, 1, "f4"),
        ((16_000, 275), 70, 1, "f8"),
        ((16_000, 275), 301, 2, "f4"),
        *(((70, 64 * 512 + left_over), 3, 1, "f8") for left_over in (1, 5, 8, 11)),
    ],
)
def test_a_tall_matrix_sums_in_order(shape, k, nonzeros, dtype):
    """Over 16 MB of long rows are read in the order of the sketch's rows, 4 KB at a time."""
    p = jl.SparseJL(shape[0], k, seed=3, nonzeros=nonzeros)
    x = values(np.random.default_rng(0), shape, dtype)
    expected = p.transform(x.T.copy()).T
    for threads in (1, 2, 7):
        assert_same_bits(p.transform(x, axis=0, threads=threads), expected)


@pytest.mark.parametrize("d", [256, 384, 515, 1024, 1536])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_rotated_side_by_side_equal_rows_alone(d, dtype):
    p = jl.Rotation(d, seed=4)
    x = values(np.random.default_rng(0), (35, d), dtype)
    for apply in (p.transform, p.adjoint):
        alone = np.stack([apply(row) for row in x])
        assert_same_bits(apply(x), alone)
        assert_same_bits(apply(np.asfortranarray(x)), alone)


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_a_sparse_adjoint_is_the_same_without_its_table(layout):
    """Each direction's table takes 36 MB, so there is room only for the one that is used first."""
    y = sp.random_array((20, 3000), density=0.01, format=layout, dtype="f4", rng=0)
    with_table, without = (jl.Gaussian(3000, 3000, seed=0) for _ in range(2))
    without.transform(np.ones(3000))
    assert_same_bits(without.adjoint(y), with_table.adjoint(y))
    np.testing.assert_allclose(with_table.adjoint(y), without.adjoint(y.toarray()), atol=1e-6)


@every_family
def test_each_row_equals_that_row_alone(family):
    p = make(family, 64, 48, seed=2)
    x = values(np.random.default_rng(1), (1000, 64), "f4")
    alone = np.stack([p.transform(row) for row in x])
    chunks = np.vstack([p.transform(chunk) for chunk in np.split(x, [1, 8])])
    for batch in [*(p.transform(x[:n]) for n in (*range(1, 35), 1000)), chunks]:
        if family in PINNED:
            assert_same_bits(batch, alone[: len(batch)])
        else:
            assert_within_rounding(batch, alone[: len(batch)], x[: len(batch)])


@every_family
def test_tables_never_show(family):
    p = make(family, 1000, 200, seed=4)
    x = values(np.random.default_rng(2), (40, 1000), "f4")
    parts = [x[:, 100:900], x[:3, 100:900], sp.csr_array(x[:1, 100:900])]
    cold = [p.transform(part, start=100) for part in parts]
    p.transform(x)
    for part, before in zip(parts, cold, strict=True):
        assert_same_bits(p.transform(part, start=100), before)


@pytest.mark.parametrize(
    "family", ["gaussian", "rademacher", "achlioptas", "sparsejl", "countsketch"]
)
def test_a_vocabulary_can_grow(family):
    assert_same_bits(make(family, 900, 50).to_dense()[:, :300], make(family, 300, 50).to_dense())


@pytest.mark.parametrize(
    ("family", "params"),
    [("gaussian", {}), ("rademacher", {}), ("achlioptas", {}), ("achlioptas", {"density": 0.01})],
)
def test_first_rows_stay_when_k_grows(family, params):
    few, many = (make(family, 300, k, **params).to_dense() for k in (35, 4 * 35))
    assert_same_bits(2 * many[:35], few)


def test_count_sketch_is_sparse_jl_with_one_block():
    one_block = jl.SparseJL(500, 40, seed=6, nonzeros=1)
    assert_same_bits(jl.CountSketch(500, 40, seed=6).to_dense(), one_block.to_dense())


@every_family
def test_seeds_are_used_whole(family):
    seeds = [0, 1, 2**32, 2**63, 0]
    assert len({make(family, 64, 16, seed).to_dense().tobytes() for seed in seeds}) == 4
