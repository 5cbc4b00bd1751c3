"""Every family against the oracle. test_instruction_sets.py repeats this folder on each ISA."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import (
    FLOATS,
    LAYOUTS,
    PARAMETERS,
    assert_same_bits,
    assert_within_rounding,
    batches,
    every_family,
    generators,
    laid_out,
    make,
    maps,
    sparse_batches,
    values,
)

import jlsketch as jl
from jlsketch.maps import FAMILIES

column_families = pytest.mark.parametrize("family", sorted({*FAMILIES} - {"fjlt", "rotation"}))
quick = settings(max_examples=40)


def assert_matches(p, actual, x, start=0):
    reference = oracle.Map(p.spec)
    expected = reference.transform(x, start)
    assert actual.dtype == np.result_type(x.dtype, np.float32)
    if reference.pins_bits:
        assert_same_bits(actual, expected)
    else:
        assert_within_rounding(actual, expected, x, gain=20)


def test_every_family_has_joined():
    assert PARAMETERS.keys() == FAMILIES.keys() == oracle.FAMILY_NUMBERS.keys()


@every_family
@quick
@given(data=st.data(), dtype=FLOATS)
def test_entries_are_the_formats(family, data, dtype):
    p = data.draw(maps(family))
    actual = p.to_dense(dtype)
    assert_same_bits(actual + 0, oracle.Map(p.spec).matrix(dtype) + 0)
    if hasattr(p, "to_sparse"):
        sparse = p.to_sparse(dtype)
        assert_same_bits(sparse.toarray(), actual)
        assert sparse.nnz == np.count_nonzero(actual)


@every_family
@settings(max_examples=80)
@given(data=st.data())
def test_dense_input(family, data):
    p = data.draw(maps(family))
    x, axis = data.draw(batches(p.n_features))
    before = x.copy()
    y = p.transform(x, axis=axis)
    assert_matches(p, np.moveaxis(y, axis, -1), np.moveaxis(x, axis, -1))
    assert_same_bits(x, before)


@every_family
@quick
@given(data=st.data(), layout=st.sampled_from([x for x in LAYOUTS if x != "unaligned"]))
def test_out_of_any_strides_is_written_and_nothing_else(family, data, layout):
    p = data.draw(maps(family))
    apply, width = data.draw(
        st.sampled_from([(p.transform, p.n_features), (p.adjoint, p.n_components)])
    )
    x, axis = data.draw(batches(width) | sparse_batches(width).map(lambda pair: (pair[0], 1)))
    expected = apply(x, axis=axis)
    out = laid_out(np.full_like(expected, np.nan), layout)
    assert apply(x, axis=axis, out=out) is out
    assert_same_bits(out, expected)
    if out.base is not None:
        out[...] = 0
        assert not out.base.any()


@every_family
@quick
@given(data=st.data(), transposed=st.booleans())
def test_sparse_input(family, data, transposed):
    p = data.draw(maps(family))
    x, dense = data.draw(sparse_batches(p.n_features))
    y = p.transform(x.T, axis=0).T if transposed else p.transform(x)
    assert y.dtype == dense.dtype
    sizes = abs(x.astype(np.float64, copy=True)).toarray() + abs(x.data.astype(float)).max(
        initial=0
    )
    assert_within_rounding(y, oracle.Map(p.spec).transform(dense), sizes, gain=20)
    if hasattr(p, "to_sparse"):
        axis = 0 if transposed else 1
        sparse = p.transform(x.T if transposed else x, axis=axis, dense_output=False)
        assert isinstance(sparse, sp.csr_array)
        sparse.check_format()
        assert sparse.nnz == np.count_nonzero(y)
        assert_same_bits(sparse.toarray(), y.T if transposed else y)


@pytest.mark.parametrize("family", ["srht", "rotation", "sparsejl", "countsketch"])
@quick
@given(data=st.data(), layout=st.sampled_from(["csr", "csc", "coo"]))
def test_sorted_sparse_input_has_the_bits_of_dense_input(family, data, layout):
    p = data.draw(maps(family))
    _, dense = data.draw(sparse_batches(p.n_features))
    assert_matches(p, p.transform(sp.csr_array(dense).asformat(layout)), dense)


@every_family
@quick
@given(data=st.data())
def test_adjoint_is_the_transpose(family, data):
    p = data.draw(maps(family))
    matrix = oracle.Map(p.spec).matrix()
    gain = np.linalg.norm(matrix, axis=0).max()
    y, axis = data.draw(batches(p.n_components))
    x, y = np.moveaxis(p.adjoint(y, axis=axis), axis, -1), np.moveaxis(y, axis, -1)
    assert_within_rounding(x, y.astype(np.float64) @ matrix, y, gain)
    sparse, dense = data.draw(sparse_batches(p.n_components))
    assert_within_rounding(p.adjoint(sparse), dense @ matrix, dense, gain)


@every_family
@quick
@given(data=st.data(), sparse=st.booleans())
def test_shares_add_up(family, data, sparse):
    p = data.draw(maps(family))
    x = values(
        data.draw(generators), (data.draw(st.integers(1, 40)), p.n_features), data.draw(FLOATS)
    )
    cuts = sorted(data.draw(st.lists(st.integers(0, p.n_features), max_size=3)))
    total = 0
    for start, end in zip([0, *cuts], [*cuts, p.n_features], strict=True):
        part = x[:, start:end]
        share = p.transform(sp.csr_array(part) if sparse else part, start=start)
        assert_matches(p, share, part, start)
        total = total + share
    assert_within_rounding(total, p.transform(x), x, gain=20)


@column_families
@quick
@given(data=st.data(), rng=generators, start=st.sampled_from([2**32 - 100, 2**45, 2**62 - 300]))
def test_columns_far_out(family, data, rng, start):
    small = data.draw(maps(family))
    p = make(family, 2**62, small.n_components, small.seed, **small.params)
    x = values(rng, (3, 300), "f4")
    assert_matches(p, p.transform(x, start=start), x, start)
    sparse = sp.coo_array(x)
    wide = sp.coo_array((sparse.data, (sparse.row, sparse.col.astype("i8") + start)), (3, 2**62))
    assert_matches(p, p.transform(wide), x, start)


@pytest.mark.parametrize(
    ("k", "s"),
    [(256, 1), (257, 1), (513, 2), (2**24, 1), (2**24 + 1, 1), (2**31 - 1, 1), (2**31 - 1, 9)],
)
def test_sparse_results_of_every_draw_width(k, s):
    p = jl.SparseJL(500, k, seed=3, nonzeros=s)
    rows, signs = oracle.Map(p.spec).placements(np.arange(500))
    y = p.transform(sp.eye_array(500), dense_output=False)
    np.testing.assert_array_equal(y.indices, rows.ravel())
    np.testing.assert_array_equal(y.data, signs.ravel() * oracle.root(s, "f8"))


@every_family
@pytest.mark.parametrize(("n", "d", "k"), [(3, 20_000, 40), (300, 1100, 600), (2100, 70, 50)])
def test_jobs_of_many_tiles(family, n, d, k):
    p = make(family, d, k, seed=5)
    rng = np.random.default_rng(n)
    for dtype, order in [("f4", "C"), ("f8", "F")]:
        x = values(rng, (n, d), dtype).copy(order)
        y = p.transform(x)
        assert_matches(p, y, x)
        z = values(rng, y.shape, dtype).copy(order)
        forward, back = np.sum(y * z, 1, "f8"), np.sum(x * p.adjoint(z), 1, "f8")
        np.testing.assert_allclose(forward, back, atol=100 * np.finfo(dtype).eps * np.sqrt(d * k))


@pytest.mark.parametrize("p", [jl.Gaussian(40_000, 600, seed=1), jl.SparseJL(200_000, 600, seed=1)])
def test_maps_too_large_to_keep(p):
    reference, d = oracle.Map(p.spec), p.n_features
    features = np.r_[0:50, d // 2 : d // 2 + 300, d - 50 : d]
    columns = reference.columns(features, np.float64)
    rng = np.random.default_rng(0)
    x = np.zeros((4, d))
    x[:, features] = rng.standard_normal((4, len(features)))
    assert_within_rounding(p.transform(x), x[:, features] @ columns, x)
    y = rng.standard_normal((4, 600))
    assert_within_rounding(p.adjoint(y)[:, features], y @ columns.T, y)
