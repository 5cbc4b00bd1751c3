import numpy as np
import oracle
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import DTYPES, assert_same_bits, batches, laid_out, sizes, values

import jlsketch as jl

NORMS = st.sampled_from(["backward", "ortho", "forward"])
ORDERS = st.sampled_from(["natural", "natural", "sequency", "dyadic"])
LENGTHS = st.integers(0, 10).map(lambda e: 2**e)
INEXACT = st.sampled_from(["f4", "f8", "c8", "c16"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [10, -2, -4, 0]),
        ({"order": "sequency"}, [10, -4, 0, -2]),
        ({"order": "dyadic"}, [10, -4, -2, 0]),
        ({"norm": "ortho"}, [5, -1, -2, 0]),
        ({"norm": "forward"}, [2.5, -0.5, -1, 0]),
    ],
)
def test_orders_and_scales(options, expected):
    assert jl.fwht([1, 2, 3, 4], **options).tolist() == expected


def test_matrices():
    np.testing.assert_array_equal(jl.fwht(np.eye(512), axis=0), scipy.linalg.hadamard(512))
    walsh = jl.fwht(np.eye(512), axis=0, order="sequency")
    np.testing.assert_array_equal(np.count_nonzero(np.diff(walsh), axis=1), np.arange(512))
    assert jl.fwht([7]).tolist() == [7]
    assert jl.fwht(np.ones((0, 8))).shape == (0, 8)


@settings(max_examples=500)
@given(st.data(), LENGTHS, NORMS, ORDERS, st.booleans())
def test_bits_are_the_oracles(data, n, norm, order, resized):
    width = data.draw(sizes(1100)) if resized else n
    x, axis = data.draw(batches(width, INEXACT | st.sampled_from([*DTYPES, ">c8"])))
    assert_same_bits(jl.fwht(x, n, axis, norm, order=order), oracle.fwht(x, n, axis, norm, order))


@settings(max_examples=200)
@given(st.data(), LENGTHS, NORMS, ORDERS)
def test_in_place_and_back(data, n, norm, order):
    x, axis = data.draw(batches(n, INEXACT).filter(lambda batch: batch[0].flags.aligned))
    original = x.copy()
    assert jl.fwht(x, axis=axis, norm=norm, order=order, out=x) is x
    assert_same_bits(x, oracle.fwht(original, None, axis, norm, order))
    jl.ifwht(x, axis=axis, norm=norm, order=order, out=x)
    np.testing.assert_allclose(x, original, rtol=0, atol=50 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2**e,), 0) for e in range(11, 21)]
    + [((3, 2**15), 1), ((4096, 100), 0), ((32, 9000), 0), ((2**14, 4), 0), ((3, 128, 1100), 1)],
)
def test_sizes_beyond_the_cache(shape, axis, dtype):
    x = laid_out(values(np.random.default_rng(1), shape, dtype), "padded")
    expected = oracle.fwht(x, axis=axis, norm="ortho")
    assert_same_bits(jl.fwht(x, axis=axis, norm="ortho", threads=1), expected)
    assert_same_bits(jl.fwht(x.copy(), axis=axis, norm="ortho", threads=3), expected)
    assert_same_bits(jl.fwht(x, axis=axis, norm="ortho", out=x, threads=3), expected)


@pytest.mark.parametrize("order", ["natural", "sequency"])
def test_long_padding(order):
    x = values(np.random.default_rng(2), (2, 9001), "f4")
    assert_same_bits(jl.fwht(x, 2**16, order=order), oracle.fwht(x, 2**16, order=order))


def test_every_float16_converts_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(jl.fwht(halves[:, None])[:, 0], halves.astype(np.float32))


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.ones(12), {}, ValueError, "power of two, got 12.*n=.*Rotation"),
        (np.ones((3, 0)), {}, ValueError, "got 0"),
        (np.ones((3, 0)), {"n": 4}, ValueError, "length 0"),
        (np.ones(4), {"n": -4}, ValueError, "n must be at least 1, got -4"),
        (np.ones(4), {"n": 2**63}, ValueError, "between 1 and"),
        (np.ones(4), {"norm": "unit"}, ValueError, "norm must be .* got 'unit'"),
        (np.ones(4), {"order": 1}, ValueError, "order must be .* got 1"),
        (np.ones(4), {"axis": 1}, np.exceptions.AxisError, "axis 1"),
        (np.ones(4), {"out": np.ones(4, "f4")}, TypeError, "float64, not float32"),
        (3.0, {}, ValueError, "scalar"),
        (["a", "b"], {}, TypeError, "dtype <U1"),
        (np.ma.ones(4), {}, TypeError, "masked"),
    ],
)
def test_refusals(x, options, error, message):
    with pytest.raises(error, match=message):
        jl.fwht(x, **options)


def test_partial_overlap_is_refused():
    buffer = np.arange(12.0)
    with pytest.raises(ValueError, match="overlaps"):
        jl.fwht(buffer[:8], out=buffer[4:])
    assert buffer.tolist() == list(range(12))
