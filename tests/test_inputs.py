"""Every kind of container, and the refusal of what cannot be used."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from strategies import assert_same_bits, every_family, make, values

import jlsketch as jl

P = jl.SparseJL(12, 5, seed=1)
X = np.arange(36, dtype=np.float32).reshape(3, 12) % 7
Y = P.transform(X)


def test_lists_and_read_only_memmaps(tmp_path):
    assert_same_bits(P.transform(X.tolist()), P.transform(X.astype(np.float64)))
    np.save(tmp_path / "x.npy", X)
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", np.float32, (3, 5))
    P.transform(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out)
    assert_same_bits(np.load(tmp_path / "y.npy"), Y)
    assert_same_bits(P.transform(np.broadcast_to(X[0], (40, 12))), np.tile(Y[0], (40, 1)))


def test_bfloat16():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    assert_same_bits(P.transform(X.astype(ml_dtypes.bfloat16)), Y)
    with pytest.raises(TypeError, match="float8"):
        P.transform(X.astype(ml_dtypes.float8_e5m2))


def test_tensors():
    tensor = pytest.importorskip("torch").tensor(X)
    for form in (tensor, tensor.half(), tensor.bfloat16(), tensor.T.contiguous().T):
        assert_same_bits(P.transform(form), Y)


def test_data_frames_of_mixed_columns():
    frame = pd.DataFrame(X).astype({0: "int8", 1: "Int16", 2: "Float32"})
    frame[3] = frame[3] > 3
    assert_same_bits(P.transform(frame), P.transform(frame.to_numpy(np.float32)))
    frame.iloc[2, 1] = pd.NA
    with pytest.raises(ValueError, match=r"vector 2 .* NaN, at position 1"):
        P.transform(frame)
    frame[5] = "12"
    with pytest.raises(TypeError, match="column 5 has dtype"):
        P.transform(frame)


@pytest.mark.parametrize("axis", [0, 1])
def test_large_frames_go_in_pieces(axis):
    x = values(np.random.default_rng(0), (40_000, 40), "f8")
    frame = pd.DataFrame({j: x[:, j].copy() for j in range(40)}, copy=False)
    p = jl.SRHT(x.shape[axis], 8, seed=0)
    assert_same_bits(p.transform(frame, axis=axis), p.transform(x, axis=axis))
    frame.iloc[39_000, 39] = np.inf
    with pytest.raises(ValueError, match=f"vector {(39, 39_000)[axis]} "):
        p.transform(frame, axis=axis)


@pytest.mark.parametrize("layout", ["bsr", "lil", "dok", "dia"])
def test_other_sparse_formats(layout):
    np.testing.assert_allclose(P.transform(sp.csr_array(X).asformat(layout)), Y, atol=1e-5)


def test_sparse_arrays_of_one_and_three_dimensions():
    for vector in (sp.csr_array(X[1]), sp.coo_array(X[1])):
        assert_same_bits(P.transform(vector), Y[1])
        assert_same_bits(P.transform(vector, dense_output=False).toarray(), Y[1])
    cube = np.stack([X, 2 * X], axis=-1)
    out = np.empty((3, 5, 2), np.float32)
    assert P.transform(sp.coo_array(cube), axis=1, out=out) is out
    assert_same_bits(out, P.transform(cube, axis=1))


def test_sparse_duplicates_add_as_floats():
    x = sp.coo_array((np.uint8([200, 200]), ([0, 0], [3, 3])), (1, 12))
    assert_same_bits(P.transform(x), P.transform(400 * np.eye(12, dtype="f4")[3:4]))


def test_a_sketch_of_sparse_columns():
    tall = sp.random_array((10**6, 20), density=5e-5, format="csr", rng=0)
    p = jl.CountSketch(10**6, 400, seed=0)
    np.testing.assert_allclose(p.transform(tall, axis=0), (p.to_sparse() @ tall).toarray())


@every_family
def test_empty_batches_and_shares(family):
    p = make(family, 8, 8)
    for form in (np.asarray, sp.csr_array, sp.csc_array):
        assert p.transform(form(np.ones((0, 8)))).shape == (0, 8)
        assert_same_bits(p.transform(form(np.ones((3, 0))), start=8), np.zeros((3, 8)))
        assert not p.transform(form(np.zeros((3, 8)))).any()
        with pytest.raises(ValueError, match="0 features"):
            p.transform(form(np.ones((3, 0))))
    assert p.transform(np.ones((2, 0, 8))).shape == (2, 0, 8)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (X[:, :11], {}, ValueError, "11 features, but the map has n_features=12"),
        (X, {"start": 1}, ValueError, "start=1 and 12 features reach past n_features=12"),
        (X, {"start": -1}, ValueError, "start must be at least 0"),
        (X, {"start": 2**64 - 1}, ValueError, "reach past"),
        (X, {"axis": 2}, np.exceptions.AxisError, "axis 2"),
        (X, {"axis": 2**70}, (np.exceptions.AxisError), "axis"),
        (X, {"axis": None}, TypeError, "axis must be an integer"),
        (X, {"threads": 0}, ValueError, "threads must be at least 1, got 0"),
        (X.astype(str), {}, TypeError, "dtype <U"),
        (X.astype(object), {}, TypeError, "dtype object"),
        (X.astype(complex), {}, TypeError, "dtype complex128"),
        (X.astype("m8[s]"), {}, TypeError, "timedelta"),
        (sp.csr_array(X.astype(complex)), {}, TypeError, "dtype complex128"),
        (np.ma.masked_less(X, 1), {}, TypeError, "masked"),
        (None, {}, TypeError, "dtype object"),
        (1.0, {}, ValueError, "scalar"),
        (X, {"out": np.empty((3, 5))}, TypeError, "float32, not float64"),
        (X, {"out": np.empty((3, 5), ">f4")}, TypeError, "not >f4"),
        (X, {"out": np.empty((5, 3), "f4")}, ValueError, r"shape \(3, 5\), not \(5, 3\)"),
        (X, {"out": Y.tolist()}, TypeError, "out must be a NumPy array, got list"),
        (X, {"out": np.ma.array(Y.copy())}, TypeError, "masked"),
        (X, {"out": read_only(Y.copy())}, ValueError, "read-only"),
        (X, {"out": X[:, 7:]}, ValueError, "overlaps the input"),
        (
            X,
            {"out": np.lib.stride_tricks.as_strided(Y.copy(), strides=(4, 4))},
            ValueError,
            "each other",
        ),
        (X, {"out": np.zeros(61, "u1")[1:].view("f4").reshape(3, 5)}, ValueError, "aligned"),
        (sp.csr_array(X), {"out": Y.copy(), "dense_output": False}, ValueError, "takes no out"),
    ],
)
def test_refusals(x, options, error, message):
    before = X.copy()
    with pytest.raises(error, match=message):
        P.transform(x, **options)
    assert_same_bits(X, before)


def test_out_may_lie_beside_the_input():
    table = np.hstack([X, 0 * Y])
    assert_same_bits(P.transform(table[:, :12], out=table[:, 12:]), Y)


def test_only_a_rotation_works_in_place():
    x = X.copy()
    with pytest.raises(ValueError, match="cannot work in place"):
        jl.SRHT(12, 12, seed=0).transform(x, out=x)
    rotation = jl.Rotation(12, seed=0)
    for order in "CF":
        x = X.copy(order)
        assert_same_bits(rotation.transform(x, out=x), rotation.transform(X))
        np.testing.assert_allclose(rotation.inverse(x, out=x), X, atol=1e-5)


def test_out_must_not_be_the_sparse_inputs_values():
    x = sp.csr_array(X)
    with pytest.raises(ValueError, match="overlaps"):
        P.transform(x, out=x.data[:15].reshape(3, 5))


@every_family
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("field", "place", "value", "message"),
    [
        ("indices", 7, 12, r"index is 12 at position 7, out of the range \[0, 12\)"),
        ("indices", 0, -1, "index is -1 at position 0"),
        ("indptr", 5, 2, "indptr falls"),
        ("indptr", 12, 3, "indptr falls"),
        ("indptr", 0, 1, "indptr must start at 0"),
        ("indptr", 12, 145, "indptr is 145"),
        ("indptr", 3, -4, "indptr is -4"),
    ],
)
def test_broken_sparse_arrays(family, index, layout, field, place, value, message):
    x = layout(np.ones((12, 12)))
    x.indices, x.indptr = x.indices.astype(index), x.indptr.astype(index)
    getattr(x, field)[place] = value
    p = make(family, 12, 12)
    for apply in (p.transform, p.adjoint):
        with pytest.raises(ValueError, match=message):
            apply(x)


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        ("indptr", lambda a: a[:-1], "indptr must have 4 elements, not 3"),
        ("indices", lambda a: a[:-1], "29 indices for 30 values"),
        ("indices", lambda a: a.astype("f8"), "32-bit or 64-bit integers"),
    ],
)
def test_sparse_arrays_that_do_not_match(field, change, message):
    x = sp.csr_array(X)
    setattr(x, field, change(getattr(x, field)))
    with pytest.raises(ValueError, match=message):
        P.transform(x)
