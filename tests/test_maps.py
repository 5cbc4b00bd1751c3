"""Maps as values: parameters, specs, pickles, and their matrices in other forms."""

import copy
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator
from strategies import assert_same_bits, every_family, make, maps, values

import jlsketch as jl
from jlsketch.maps import FAMILIES, make_map

SPEC = "jlsketch/1 srht n_features=4096 n_components=512 seed=7 rounds=2 block_size=4096"


def test_attributes():
    p = jl.SRHT(np.int64(4096), 512, seed=np.uint8(7))
    assert (p.spec, p.family, p.n_features, p.n_components, p.seed) == (SPEC, "srht", 4096, 512, 7)
    assert (p.rounds, p.block_size) == (2, 4096)
    assert repr(p) == "SRHT(4096, 512, seed=7, rounds=2, block_size=4096)"
    assert repr(jl.Rotation(5, seed=1)) == "Rotation(5, seed=1)"
    assert jl.from_spec(f"  {SPEC}\r\n") == p != jl.SRHT(4096, 512, seed=8)


@pytest.mark.parametrize(
    ("p", "params"),
    [
        (jl.SRHT(8, 4, seed=0), {"rounds": 2, "block_size": 256}),
        (jl.SRHT(768, 128, seed=0), {"rounds": 2, "block_size": 1024}),
        (jl.SRHT(100, 600, seed=0), {"rounds": 2, "block_size": 1024}),
        (jl.SRHT(10**6, 512, seed=0), {"rounds": 2, "block_size": 4096}),
        (jl.SRHT(10**6, 1025, seed=0), {"rounds": 2, "block_size": 8192}),
        (jl.SparseJL(9, 256, seed=0), {"nonzeros": 16}),
        (jl.SparseJL(9, 257, seed=0), {"nonzeros": 17}),
        (jl.FJLT(9, 4, seed=0), {"density": Fraction(1, 8)}),
        (jl.FJLT(4097, 4, seed=0), {"density": Fraction(1, 256)}),
        (jl.Achlioptas(9, 4, seed=0), {"density": Fraction(1, 3)}),
        (jl.Achlioptas(9, 4, seed=0, density=0.35), {"density": Fraction(7, 20)}),
        (jl.Achlioptas(9, 4, seed=0, density=1e-9), {"density": Fraction(1, 10**9)}),
        (jl.Achlioptas(9, 4, seed=0, density=1), {"density": 1}),
    ],
)
def test_defaults(p, params):
    assert p.params == params


@given(st.floats(2.4e-10, 1))
def test_any_float_density_is_kept_closely(density):
    assert abs(jl.Achlioptas(9, 4, seed=0, density=density).density - density) <= 2**-31


@every_family
@settings(max_examples=10)
@given(data=st.data())
def test_copies_are_equal(family, data):
    p = data.draw(maps(family))
    rebuilt = make(family, p.n_features, p.n_components, p.seed, **p.params)
    x = np.ones(p.n_features)
    y = p.transform(x)
    assert len(pickle.dumps(p)) < 1000
    for other in (jl.from_spec(p.spec), pickle.loads(pickle.dumps(p)), copy.deepcopy(p), rebuilt):
        assert (type(other), other, hash(other)) == (type(p), p, hash(p))
        assert_same_bits(other.transform(x), y)


def test_maps_are_immutable():
    p = jl.SRHT(8, 4, seed=0)
    for change in (
        lambda: setattr(p, "seed", 1),
        lambda: setattr(p, "rounds", 1),
        lambda: delattr(p, "_map"),
        lambda: p.__init__(9, 4, seed=0),
    ):
        with pytest.raises(AttributeError, match="immutable"):
            change()


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: jl.Gaussian(0, 4, seed=0), ValueError, "n_features must be at least 1, got 0"),
        (lambda: jl.Gaussian(2**62 + 1, 4, seed=0), ValueError, "n_features must be between"),
        (lambda: jl.Gaussian(4, -1, seed=0), ValueError, "n_components .* got -1"),
        (lambda: jl.Gaussian(4, 2**31, seed=0), ValueError, "n_components .* got 2147483648"),
        (
            lambda: jl.Gaussian(4.0, 4, seed=0),
            TypeError,
            "n_features must be an integer, got float",
        ),
        (lambda: jl.Gaussian(4, 4), TypeError, "seed"),
        (lambda: jl.Gaussian(4, 4, seed=None), TypeError, "seed must be an integer"),
        (lambda: jl.Gaussian(4, 4, seed=True), TypeError, "seed must be an integer"),
        (lambda: jl.Gaussian(4, 4, seed=-1), ValueError, "seed must be at least 0"),
        (lambda: jl.Gaussian(4, 4, seed=2**64), ValueError, "seed must be at most"),
        (lambda: jl.Achlioptas(4, 4, seed=0, density=0), ValueError, r"\(0, 1\].* got 0"),
        (lambda: jl.Achlioptas(4, 4, seed=0, density=1.5), ValueError, "got 1.5"),
        (lambda: jl.Achlioptas(4, 4, seed=0, density=np.nan), ValueError, "got nan"),
        (lambda: jl.Achlioptas(4, 4, seed=0, density="auto"), TypeError, "density .* 'auto'"),
        (lambda: jl.SparseJL(4, 4, seed=0, nonzeros=5), ValueError, "between 1 and 4, got 5"),
        (lambda: jl.SRHT(4, 4, seed=0, rounds=9), ValueError, "between 1 and 8, got 9"),
        (lambda: jl.SRHT(4, 4, seed=0, block_size=12), ValueError, "power of two, got 12"),
        (lambda: jl.SRHT(99, 9, seed=0, block_size=8), ValueError, "n_components, 9, got 8"),
        (lambda: jl.FJLT(2**30 + 1, 4, seed=0), ValueError, "n_features must be between"),
        (lambda: jl.Rotation(2**30 + 1, seed=0), ValueError, "n_features must be between"),
        (lambda: jl.Gaussian(4, 4, seed=0).to_dense(int), TypeError, "float32 or float64"),
        (lambda: jl.CountSketch(2**40, 4, seed=0).to_sparse(), ValueError, "at most 2"),
        (lambda: jl.from_spec(SPEC.encode()), TypeError, "a spec is a str"),
    ],
)
def test_impossible_maps(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "starts with 'jlsketch/1'"),
        ("\ud800\0", "starts with 'jlsketch/1'"),
        (SPEC.replace("/1", "/2"), "unknown format version 'jlsketch/2'"),
        (SPEC.replace("srht", "fourier"), "unknown family 'fourier'"),
        (SPEC.replace(" block_size=4096", ""), "needs block_size="),
        (SPEC.replace("seed=7", "seed=-7"), "seed must be a whole number .* '-7'"),
        (SPEC.replace("seed=7", f"seed={2**64}"), "seed must be a whole number"),
        (SPEC.replace("seed=7", "seed=07"), "canonical form"),
        (SPEC.replace("rounds=2", "rounds=0"), "rounds must be between"),
        (SPEC + " extra=1", "canonical form"),
        ("jlsketch/1 rotation n_features=4 n_components=3 seed=0", "keeps all 4"),
        ("jlsketch/1 fjlt n_features=4 n_components=3 seed=0 density=2/4", "canonical form"),
        ("jlsketch/1 fjlt n_features=4 n_components=3 seed=0 density=0.5", "a fraction"),
        ("jlsketch/1 fjlt n_features=4 n_components=3 seed=0 density=0/0", "got 0/0"),
    ],
)
def test_malformed_specs(line, message):
    with pytest.raises(ValueError, match=message):
        jl.from_spec(line)


@every_family
def test_linear_operator_is_the_matrix(family):
    p = make(family, 50, 20)
    operator, matrix = p.as_linear_operator(), p.to_dense()
    assert (operator.shape, operator.dtype) == (matrix.shape, np.float64)
    rng = np.random.default_rng(0)
    for dtype in ("f4", "i8", "c16"):
        for tail in [(), (1,), (3,)]:
            x, y = values(rng, (50, *tail), dtype), values(rng, (len(matrix), *tail), dtype)
            np.testing.assert_allclose(operator @ x, matrix @ x, atol=1e-12 * abs(x).max())
            np.testing.assert_allclose(operator.T @ y, matrix.T @ y, atol=1e-12 * abs(y).max())
    np.testing.assert_allclose(operator @ sp.eye_array(50, format="csr"), matrix, atol=1e-15)


@pytest.mark.parametrize("shape", [(16,), (16, 1), (16, 16), (3, 16), (2, 3, 16), (2, 16, 5)])
@pytest.mark.parametrize("method", ["matvec", "rmatvec", "matmat", "rmatmat", "dot"])
def test_the_operator_behaves_as_its_matrix(shape, method):
    p, x = jl.Gaussian(16, 16, seed=0), np.random.default_rng(0).standard_normal(shape)

    def outcome(operator):
        with warnings.catch_warnings(action="ignore"):  # of shapes that SciPy is retiring
            try:
                return getattr(operator, method)(x)
            except ValueError:
                return np.empty(0)

    ours, theirs = p.as_linear_operator(), aslinearoperator(p.to_dense())
    for found, expected in [(ours, theirs), (ours.T, theirs.T), (ours.H, theirs.H)]:
        np.testing.assert_allclose(outcome(found), outcome(expected), atol=1e-12, strict=True)


def test_parameters_and_traits_come_from_the_core():
    for name, family in FAMILIES.items():
        p = make_map(name, 64, 64, 0)
        assert list(p.params) == family.traits.parameters
        assert family.traits.sparse == hasattr(p, "to_sparse")
        assert family.traits.orthogonal == hasattr(p, "inverse")
        assert p == (family(64, seed=0) if family.traits.orthogonal else family(64, 64, seed=0))
    assert jl.SparseJL(99, 64, seed=0).nonzeros_per_column == 8
    assert jl.Achlioptas(99, 60, seed=0).nonzeros_per_column == pytest.approx(20)
    with pytest.raises(ValueError, match="gaussian has no parameter 'rounds'"):
        make_map("gaussian", 8, 4, 0, rounds=1)
