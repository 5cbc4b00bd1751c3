"""The maps and arrays that property tests draw, and how results are compared.

A new family joins the whole contract suite by an entry in `PARAMETERS`.
"""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import strategies as st

from jlsketch.maps import FAMILIES

DENSITIES = st.sampled_from([1, Fraction(1, 3), 0.1, Fraction(1, 16), Fraction(1, 17), 0.003])

PARAMETERS = {
    "gaussian": lambda k: {},
    "rademacher": lambda k: {},
    "achlioptas": lambda k: {"density": DENSITIES},
    "sparsejl": lambda k: {"nonzeros": st.none() | st.integers(1, k)},
    "countsketch": lambda k: {},
    "srht": lambda k: {
        "rounds": st.just(2) | st.integers(1, 8),
        "block_size": st.none() | st.integers(max(1, (k - 1).bit_length()), 13).map(lambda e: 2**e),
    },
    "fjlt": lambda k: {"density": st.none() | DENSITIES},
    "rotation": lambda k: {},
}

DTYPES = [
    "?",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "f4",
    "f8",
    ">f4",
    ">i2",
    ">f2",
]
FLOATS = st.sampled_from(["f4", "f8"])
ANY_DTYPE = FLOATS | st.sampled_from(DTYPES)
LAYOUTS = ["c", "fortran", "strided", "reversed", "unaligned", "padded"]

seeds = st.integers(0, 3) | st.integers(0, 2**64 - 1)
generators = st.integers(0, 2**32).map(np.random.default_rng)


every_family = pytest.mark.parametrize("family", FAMILIES)


def sizes(most):
    """Small sizes, any size, and those beside the edges of vectors and tiles."""
    edges = [e + step for e in (16, 32, 64, 128, 240, 256, 288, 512, 1024) for step in (-1, 0, 1)]
    near = st.sampled_from([1, *(size for size in edges if size <= most)])
    return near | st.integers(1, most) | st.integers(1, min(most, 20))


def make(family, d, k, seed=0, **params):
    if family == "rotation":
        return FAMILIES[family](d, seed=seed)
    return FAMILIES[family](d, k, seed=seed, **params)


@st.composite
def maps(draw, family, most_features=700, most_components=140):
    d, k = draw(sizes(most_features)), draw(sizes(most_components))
    params = draw(st.fixed_dictionaries(PARAMETERS[family](k)))
    return make(family, d, k, draw(seeds), **params)


def values(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)
    if dtype.kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), True).astype(dtype)


def laid_out(x, layout):
    """The same values at other strides."""
    if layout == "c":
        return x.copy()
    if layout == "fortran":
        return x.copy("F")
    if layout == "reversed":
        return np.flip(np.flip(x).copy())
    if layout == "unaligned":
        moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    elif layout == "strided":
        moved = np.zeros([2 * n for n in x.shape], x.dtype)[(slice(None, None, 2),) * x.ndim]
    else:
        moved = np.zeros([n + 3 for n in x.shape], x.dtype)[(slice(1, -2),) * x.ndim]
    moved[...] = x
    return moved


@st.composite
def batches(draw, width, dtypes=ANY_DTYPE):
    """An array of vectors in any layout, and the axis that they lie along."""
    others = draw(st.tuples(sizes(70)) | st.lists(st.integers(1, 5) | st.just(18), max_size=2))
    axis = draw(st.integers(0, len(others)))
    x = values(draw(generators), (*others[:axis], width, *others[axis:]), draw(dtypes))
    return laid_out(x, draw(st.sampled_from(LAYOUTS))), axis - draw(st.sampled_from([0, x.ndim]))


@st.composite
def sparse_batches(draw, width):
    """Rows in CSR, CSC or COO with unsorted indices and duplicates, and the same rows dense."""
    rng, n, count = (
        draw(generators),
        draw(sizes(70)),
        draw(st.integers(0, 40) | st.integers(0, 1500)),
    )
    index = draw(st.sampled_from([np.int32, np.int64]))
    rows, columns = rng.integers(0, n, count, index), rng.integers(0, width, count, index)
    data = values(rng, count, draw(FLOATS | st.sampled_from(["?", "i1", "u2", "i8"])))
    dense = np.zeros((n, width), np.result_type(data.dtype, np.float32))
    np.add.at(dense, (rows, columns), data.astype(dense.dtype))
    layout = draw(st.sampled_from(["csr", "csc", "coo"]))
    if layout == "coo":
        return sp.coo_array((data, (rows, columns)), (n, width)), dense
    major, minor, lines = (rows, columns, n) if layout == "csr" else (columns, rows, width)
    order = np.argsort(major, kind="stable")
    indptr = np.searchsorted(major[order], np.arange(lines + 1)).astype(index)
    kind = getattr(sp, layout + draw(st.sampled_from(["_array", "_matrix"])))
    return kind((data[order], minor[order], indptr), (n, width)), dense


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)
    assert actual.tobytes() == expected.tobytes(), "the signs of zeros differ"


def assert_within_rounding(actual, expected, x, gain=1):
    """For vectors along the last axis. `gain` bounds how much a unit vector moves one value."""
    assert actual.shape == expected.shape
    norms = np.linalg.norm(np.asarray(x, np.float64), axis=-1, keepdims=True)
    bound = (16 + 2 * np.sqrt(x.shape[-1])) * np.finfo(actual.dtype).eps * norms * max(1, gain)
    assert np.all(np.abs(actual - expected) <= bound)
