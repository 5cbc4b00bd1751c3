"""check_finite, in every family and on every path."""

import numpy as np
import pytest
import scipy.sparse as sp
from strategies import assert_same_bits, every_family, make, values

import jlsketch as jl

FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float16": np.float16,
    "float64": np.float64,
    "csr": sp.csr_array,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
}


@every_family
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_first_bad_vector_is_named_and_spoils_only_itself(family, form, bad, name):
    p = make(family, 300, 70)
    for apply, width in [(p.transform, p.n_features), (p.adjoint, p.n_components)]:
        x = values(np.random.default_rng(0), (50, width), "f4")
        clean = apply(form(x))
        x[37, 69] = x[45, 0] = bad
        with pytest.raises(
            ValueError, match=f"vector 37 of the input contains {name}, at position 69"
        ):
            apply(form(x))
        unchecked = apply(form(x), check_finite=False)
        assert_same_bits(np.delete(unchecked, [37, 45], 0), np.delete(clean, [37, 45], 0))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "p",
    [
        jl.Achlioptas(40, 1, seed=0),
        jl.Achlioptas(40, 4, seed=0, density=0.001),
        jl.FJLT(40, 2, seed=0, density=1e-6),
        jl.CountSketch(2, 40, seed=0),
    ],
)
def test_inputs_that_the_map_skips_are_checked_too(p, form):
    adjoint = p.family == "countsketch"
    skipped = np.flatnonzero(~p.to_dense().any(axis=int(adjoint)))[0]
    x = np.ones((20, 40))
    x[3, skipped] = np.nan
    with pytest.raises(ValueError, match=r"vector 3 .* NaN"):
        (p.adjoint if adjoint else p.transform)(form(x))


@every_family
def test_overflow_is_named(family):
    p = make(family, 300, 8)
    x = np.zeros((5, 300), np.float32)
    x[2] = 3e38 * np.sign(p.to_dense()[0])
    with pytest.raises(ValueError, match="result of vector 2 overflows float32"):
        p.transform(x)
    assert np.isfinite(p.transform(x.astype(np.float64))).all()


def test_sparse_results_are_checked():
    x = sp.csr_array([[0, 1.0], [np.inf, 0]])
    for k in (4, 2**20):
        with pytest.raises(ValueError, match=r"vector 1 .* infinity"):
            jl.CountSketch(2, k, seed=0).transform(x, dense_output=False)


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (3e38, "overflows")])
def test_a_refused_rotation_in_place_changes_nothing(bad, message):
    x = values(np.random.default_rng(0), (900, 100), "f4")
    x[899] = bad
    before = x.copy()
    with pytest.raises(ValueError, match=f"vector 899 .*{message}"):
        jl.Rotation(100, seed=0).transform(x, out=x)
    assert x.tobytes() == before.tobytes()


def test_large_values_that_fit_rotate_in_place():
    p = jl.Rotation(4096, seed=0)
    x = np.zeros((2, 4096), np.float32)
    x[1, 0] = 1e36
    expected = p.transform(x)
    assert_same_bits(p.transform(x, out=x), expected)
