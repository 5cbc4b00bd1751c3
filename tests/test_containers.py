"""One way in: every tool takes every container, gives the same answer, and names bad rows alike."""

import contextlib
import datetime
import json
import tracemalloc

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import zarr
from numpy.testing import assert_allclose

import jlsketch as jl
from jlsketch.data import blocks, tables
from jlsketch.io import Reading, open_table
from jlsketch.sklearn import HadamardRandomProjection

N, D = 1100, 16
# Eighths of small whole numbers, which bfloat16 holds exactly.
X = np.random.default_rng(0).integers(-100, 100, (N, D)).astype(np.float32) / 8
B = np.random.default_rng(1).standard_normal(N)
P = jl.SparseJL(D, 12, seed=1)
Q = jl.Quantizer(D, seed=1, bits=4)
ARTIFACT = jl.Artifact(P, scale=np.arange(1, D + 1), normalize=True)
WATCHED = ARTIFACT.with_baseline(jl.audit(X[:200], ARTIFACT))


def named(x):
    return {str(j): x[:, j].copy() for j in range(x.shape[1])}


def arrow_lists(x, kind):
    return pa.array(x.tolist(), kind(pa.float32()))


def in_pieces(array):
    return pa.chunked_array([array[:300], array[300:300], array[300:]])


def tensor(x):
    return pytest.importorskip("torch").tensor(x)


def memmap(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


def table(x, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, x)
    return open_table(path, Reading())  # `read` would itself refuse a small file's bad rows


@contextlib.contextmanager
def hdf5(x, folder):
    with pytest.importorskip("h5py").File(folder / "x.h5", "w") as file:
        yield file.create_dataset("x", data=x)


IN_MEMORY = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4"),
    "bfloat16": lambda x: x.astype(ml_dtypes.bfloat16),
    "array of arrays": lambda x: pd.Series(list(x)).to_numpy(),
    "csr": sp.csr_array,
    "csc matrix": sp.csc_matrix,
    "coo": sp.coo_array,
    "bsr": sp.bsr_array,
    "tensor": tensor,
    "bfloat16 tensor": lambda x: tensor(x).bfloat16(),
    "sparse tensor": lambda x: tensor(x).to_sparse(),
    "pandas": pd.DataFrame,
    "pandas by columns": lambda x: pd.DataFrame(named(x), copy=False),
    "pandas arrays": lambda x: pd.Series(list(x)),
    "pandas lists": lambda x: pd.Series(x.tolist()),
    "pandas frame of lists": lambda x: pd.DataFrame({"embedding": list(x)}),
    "pandas arrow lists": lambda x: pd.Series(
        pd.arrays.ArrowExtensionArray(arrow_lists(x, pa.list_))
    ),
    "polars": lambda x: pl.DataFrame(named(x)),
    "polars arrays": pl.Series,
    "polars lists": lambda x: pl.concat([pl.Series(x[:9].tolist()), pl.Series(x[9:].tolist())]),
    "arrow table": lambda x: pa.table({k: in_pieces(pa.array(v)) for k, v in named(x).items()}),
    "arrow batch": lambda x: pa.record_batch(named(x)),
    "arrow lists": lambda x: in_pieces(arrow_lists(x, pa.list_)),
    "arrow list views": lambda x: arrow_lists(x, pa.list_view),
    "arrow tensors": pa.FixedShapeTensorArray.from_numpy_ndarray,
    "arrow table of lists": lambda x: pa.table({"embedding": arrow_lists(x, pa.large_list)}),
    "dask": lambda x: da.from_array(x, chunks=(400, 10)),
    "dask of csr": lambda x: da.from_array(x, chunks=(400, -1)).map_blocks(sp.csr_matrix),
    "zarr": lambda x: zarr.create_array({}, data=x, chunks=(400, D)),
}
CONTAINERS = [*IN_MEMORY, "memmap", "hdf5", "table"]


@pytest.fixture(params=CONTAINERS)
def contain(request, tmp_path, monkeypatch):
    """Puts a matrix into the container. Blocks are small, so that every tool needs several."""
    monkeypatch.setattr(tables, "MEDIUM", 0)
    monkeypatch.setattr(blocks, "LARGE", 2**13)
    with contextlib.ExitStack() as files:
        on_disk = {
            "memmap": lambda x: memmap(x, tmp_path),
            "hdf5": lambda x: files.enter_context(hdf5(x, tmp_path)),
            "table": lambda x: table(x, tmp_path),
        }
        yield (IN_MEMORY | on_disk)[request.param]


def tune(x):
    tuning = jl.tune(x, 20, recall=0.1, families=["sparsejl"], dimensions=[12], seeds=[1])
    return tuning.choice.recall.recall


TOOLS = {
    "transform": P.transform,
    "columns": lambda x: jl.SRHT(N, 8, seed=0).transform(x, axis=0),
    "adjoint": jl.Gaussian(5, D, seed=0).adjoint,
    "artifact": ARTIFACT.transform,
    "index": lambda x: jl.Index(x, P).search(X[:3] + 0.01, 3, N)[1],
    "queries": lambda x: jl.Index(X[:30], P).search(x, 2, 30)[1],
    "index of codes": lambda x: jl.Index(x).search(X[:3] + 0.01, 3)[1],
    "queries to codes": lambda x: jl.Index(X[:30]).search(x, 2)[1],
    "within": lambda x: np.concatenate([d for _, d in jl.Index(X[:30]).within(x, 30)]),
    "pairs": lambda x: jl.pairs(x, 20)[2],
    "encode": Q.encode,
    "estimate": lambda x: Q.estimate(x, Q.encode(X[:3]))[0],
    "audit": lambda x: jl.audit(x, P, max_pairs=3000).rms_distortion,
    "audit of projections": lambda x: jl.audit(2 * X, x, max_pairs=3000).max_ratio,
    "recall": lambda x: jl.recall(x, 10, P, top=3).recall,
    "tune": tune,
    "monitor": lambda x: jl.monitor(WATCHED, x, max_pairs=3000).audit.rms_distortion,
    "lstsq": lambda x: jl.lstsq(x, B).x,
    "lstsq with a sketch": lambda x: jl.lstsq(x, B, sketch=jl.SparseJL(N, 200, seed=0)).x,
    "lstsq from a sketch": lambda x: jl.lstsq(x, B, method="solve").x,
    "right-hand sides": lambda x: jl.lstsq(X[:, :3], x).x,
    "svd": lambda x: jl.svd(x, 2, oversample=1)[1],
    "subspace": lambda x: jl.audit_subspace(x, jl.SparseJL(N, 200, seed=0)).max_distortion,
}


@pytest.fixture(scope="module")
def expected():
    return {name: tool(X) for name, tool in TOOLS.items()}


def test_every_tool_gives_the_same_answer(contain, expected):
    x = contain(X)
    for name, tool in TOOLS.items():
        assert_allclose(np.asarray(tool(x)), expected[name], rtol=2e-4, atol=2e-4, err_msg=name)


def test_every_tool_counts_rows_in_the_whole_input(contain):
    spoilt = X.copy()
    spoilt[1090, 13] = np.nan
    x = contain(spoilt)
    of_maps = {
        "transform": "vector 1090 .*NaN, at position 13",
        "adjoint": "vector 1090 .*NaN, at position 13",
        "columns": "vector 13 .*NaN, at position 1090",
    }
    for name, tool in TOOLS.items():
        message = of_maps.get(name, r"row 1090 of \w+ holds NaN, in column 13")
        with pytest.raises(ValueError, match=message):
            np.asarray(tool(x))


@pytest.mark.parametrize(
    "name", [n for n in IN_MEMORY if not any(s in n for s in ("cs", "coo", "bsr", "sparse"))]
)
def test_fwht_and_scikit_learn_take_every_dense_container(name):
    x = IN_MEMORY[name](X)
    assert_allclose(np.asarray(jl.fwht(x)), jl.fwht(X))
    estimator = HadamardRandomProjection(8, random_state=0)
    assert_allclose(estimator.fit_transform(x), estimator.fit_transform(X), atol=1e-4)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_are_matched_by_name(table):
    artifact = jl.Artifact(P, feature_names=list(named(X)))
    backwards = dict(reversed(named(X).items()))
    assert_allclose(artifact.transform(table({"note": ["x"] * N, **backwards})), P.transform(X))
    with pytest.raises(TypeError, match=r"column 'id' has dtype"):
        P.transform(table({"id": ["x"] * N, **backwards}))
    with pytest.raises(TypeError, match=r"column 'embedding' .* pass it alone"):
        P.transform(table({"id": np.arange(N), "embedding": X.tolist()}))
    with pytest.raises(ValueError, match="row 1 of X holds NaN, in column 0"):
        jl.audit(table({"a": [1, None, 3], "b": [True, False, True]}), jl.Gaussian(2, 2, seed=0))


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array])
def test_columns_of_lists(column):
    p = jl.Gaussian(2, 2, seed=0)
    with pytest.raises(ValueError, match="row 2 of the input has 3 values, but row 0 has 2"):
        p.transform(column([[1, 2], [3, 4], [5, 6, 7]]))
    with pytest.raises(ValueError, match="row 1 of the input is missing"):
        p.transform(column([[1, 2], None]))
    with pytest.raises(ValueError, match=r"vector 1 .* NaN, at position 1"):
        p.transform(column([[1, 2], [3, None]]))
    with pytest.raises(TypeError, match="must hold numbers"):
        p.transform(column([["1", "2"]]))
    hashing, documents = jl.Artifact(p, hashing={}), [["a"], [], ["b", "c"]]
    assert_allclose(hashing.transform(column(documents)), hashing.transform(documents))
    assert_allclose(hashing.transform(column([[1.0, 2.0]])), p.transform([[1, 2]]), rtol=1e-6)


def test_a_gradient_is_never_cut_off_silently():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    for tool in (*TOOLS.values(), jl.fwht, HadamardRandomProjection(8).fit):
        with pytest.raises(TypeError, match=r"detach\(\).*jlsketch\.torch"):
            tool(x)
    with torch.no_grad():
        assert_allclose(P.transform(x), P.transform(X))
    with pytest.raises(TypeError, match="device meta"):
        P.transform(torch.empty(3, D, device="meta"))


def test_dask_results_are_lazy():
    def never(block):
        raise AssertionError("a chunk was computed")

    x = da.from_array(X, chunks=(400, 10)).map_blocks(never, meta=X[:0])
    for lazy in (ARTIFACT.transform(x), ARTIFACT.transform(x[0]), jl.fwht(x), jl.ifwht(x, 2048, 0)):
        assert isinstance(lazy, da.Array)


def test_a_dask_array_is_audited_in_blocks():
    x = da.random.default_rng(0).random((40_000, 1024), chunks=(1000, 1024))
    tracemalloc.start()
    jl.audit(x, jl.SRHT(1024, 8, seed=0), max_pairs=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


@pytest.mark.parametrize("chunks", [(400, D), (400, 10)])
def test_sparse_chunks_give_a_sparse_result_on_request(chunks):
    x = da.from_array(X, chunks=chunks).map_blocks(sp.csr_matrix)
    found = P.transform(x, dense_output=False).blocks[1].compute()
    assert sp.issparse(found)
    assert_allclose(found.toarray(), P.transform(X[400:800]), atol=1e-5)


def test_a_batch_with_several_axes_is_numbered_as_in_memory():
    cube = X[:60].reshape(3, 20, D).transpose(0, 2, 1).copy()
    cube[2, 11, 17] = np.inf
    for x in (cube, da.from_array(cube, chunks=(2, 5, 6))):
        with pytest.raises(ValueError, match=r"vector 57 .* infinity, at position 11"):
            np.asarray(P.transform(x, axis=1))


@pytest.mark.parametrize("name", TOOLS)
@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array, sp.bsr_array])
def test_broken_sparse_indices_never_reach_scipy(name, layout):
    far, falling = layout(X), layout(X)
    far.indices[3] = 2**30
    falling.indptr[2:] = 0
    for x in (far, falling):
        with pytest.raises(ValueError, match="the sparse input's ind"):
            TOOLS[name](x)


def test_sparse_duplicates_add_as_floats():
    A = sp.coo_array((np.uint8([200, 200, 1]), ([0, 0, 1], [0, 0, 1])), shape=(3, 2))
    assert_allclose(jl.svd(A, 1)[1], [400])
    assert_allclose(jl.lstsq(A, [400, 0, 0]).x, [1, 0], atol=1e-12)
    unmerged = sp.csr_array((A.data, A.col, [0, 2, 3, 3]), shape=(3, 2))
    assert_allclose(jl.svd(unmerged, 1)[1], [400])
    assert unmerged.nnz == 3


DAYS = [datetime.date(2026, 1, 1), datetime.date(2026, 1, 2)]


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (lambda: tensor([1, 2] * 5), [1, 2]),
        (lambda: list(tensor([1, 2] * 5)), [1, 2]),
        (lambda: [1, "1"] * 5, [1, "1"]),
        (lambda: DAYS * 5, DAYS),
        (lambda: np.array(DAYS * 5, "M8[ns]"), list(np.array(DAYS, "M8[ns]"))),
        (lambda: pd.to_datetime(pd.Series([DAYS[0], None] * 5)), [pd.Timestamp(DAYS[0]), None]),
        (lambda: pd.Series([1, pd.NA] * 5, dtype="Int64"), [1, None]),
        (lambda: pl.Series(["a", None] * 5), ["a", None]),
        (lambda: pa.array(["a", "b"] * 5), ["a", "b"]),
        (lambda: da.from_array(np.array([1, 2] * 5), chunks=3), [1, 2]),
    ],
)
def test_slices_keep_their_labels(make, labels):
    audit = jl.audit(X[:10], P, slices=make())
    assert set(audit.by_slice) == set(labels)
    assert {type(label) for label in audit.by_slice} == set(map(type, labels))
    assert [audit.by_slice[label].n_pairs for label in labels] == [10, 10]
    assert len(json.loads(json.dumps(audit.to_dict()))["by_slice"]) == 2


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X.astype(np.float64) * 1e-200, "row 0 of X is so small"),
        (X.astype(np.float64) * 1e200, "row 0 of X is too large"),
        ((8 * X).astype(np.int64) + 2**60, r"row 0 of X holds \d+, in column 0. Past 2\*\*53"),
    ],
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_distances_that_float64_cannot_give_are_refused(x, message, layout):
    for name in ("audit", "recall", "tune", "index", "index of codes", "pairs"):
        with pytest.raises(ValueError, match=message):
            TOOLS[name](layout(x))
