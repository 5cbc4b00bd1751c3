import functools
import os
import pickle

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import jlsketch as jl
from jlsketch.maps.apply import Call

D = 300
MAPS = [
    *(
        family(D, 24, seed=5)
        for family in (jl.Gaussian, jl.Rademacher, jl.Achlioptas, jl.SparseJL, jl.CountSketch)
    ),
    jl.SRHT(D, 24, seed=5, block_size=256),
    jl.FJLT(D, 24, seed=5),
    jl.Rotation(D, seed=5),
]


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def assert_lazy_equal(lazy, expected):
    assert isinstance(lazy, da.Array)
    found = lazy.compute(scheduler="sync")
    assert lazy.shape == found.shape == expected.shape
    assert lazy.dtype == found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol=1e4 * np.finfo(expected.dtype).eps)


@st.composite
def chunked(draw, width):
    """An array, the same in ragged chunks (empty ones too), and the axis of that width."""
    shape = draw(st.lists(st.integers(1, 5), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, width)
    X = normal(*shape).astype(draw(st.sampled_from(["float64", "float32", "int8"])))
    cuts = [sorted(draw(st.lists(st.integers(0, size), max_size=3))) for size in shape]
    chunks = [tuple(np.diff([0, *c, size]).tolist()) for c, size in zip(cuts, shape, strict=True)]
    return X, da.from_array(X, chunks=chunks), axis - draw(st.sampled_from([0, X.ndim]))


@pytest.mark.parametrize("p", MAPS, ids=lambda p: p.family)
@settings(max_examples=15)
@given(data=st.data(), start=st.sampled_from([None, 0, 37]))
def test_any_chunking_gives_the_in_memory_result(p, data, start):
    X, lazy, axis = data.draw(chunked(D if start is None else 250))
    options = {"axis": axis, "start": start}
    assert_lazy_equal(p.transform(lazy, **options), p.transform(X, **options))
    Y, lazy, axis = data.draw(chunked(p.n_components))
    assert_lazy_equal(p.adjoint(lazy, axis=axis), p.adjoint(Y, axis=axis))


def test_sparse_chunks():
    X, p = normal(10, D).clip(min=1) - 1, MAPS[3]
    lazy = da.from_array(X, chunks=(4, 100)).map_blocks(sparse.csr_matrix)
    assert_lazy_equal(p.transform(lazy), p.transform(X))


@pytest.mark.parametrize("p", [MAPS[0], MAPS[-1]], ids=lambda p: p.family)
def test_only_the_feature_axis_needs_known_chunks(p):
    X = normal(D, D)
    lazy = da.from_array(X, chunks=100)
    filtered = lazy[lazy[:, 0] > 0]
    np.testing.assert_allclose(p.transform(filtered), p.transform(X[X[:, 0] > 0]), atol=1e-12)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        p.transform(filtered, axis=0)


def test_merged_chunks_stay_small():
    with dask.config.set({"array.chunk-size": "100 kB"}):
        rotated = MAPS[-1].transform(da.zeros((4000, D), chunks=(1000, 10)))
        widened = MAPS[0].adjoint(da.zeros((4000, 24), chunks=(500, 24)))
    assert rotated.blocks[0].nbytes <= 100_000
    assert widened.blocks[0].nbytes <= 100_000


def test_a_huge_job_is_a_small_graph_with_a_stable_name():
    X = da.zeros((10**9, 10), chunks=(10**7, 5))
    first, again, other = (jl.Gaussian(10**9, 500, seed=s).transform(X, axis=0) for s in (1, 1, 2))
    assert first.shape == (500, 10)
    assert first.name == again.name != other.name
    assert len(pickle.dumps(first)) < 100_000


@pytest.mark.parametrize("chunks", [-1, 100])
@pytest.mark.parametrize(("asked", "used"), [(None, 1), (2, 2)])
def test_tasks_use_one_thread_unless_told_otherwise(monkeypatch, chunks, asked, used):
    lazy = MAPS[0].transform(da.zeros((2, D), chunks=chunks), threads=asked)
    seen, original = set(), Call.on

    def spy(call, X):
        seen.add(call.threads)
        return original(call, X)

    monkeypatch.setattr(Call, "on", spy)
    lazy.compute(scheduler="sync")
    assert seen == {used}


@pytest.mark.parametrize("chunks", [-1, 100])
def test_mistakes_are_refused_before_anything_runs(chunks):
    p = MAPS[0]
    with pytest.raises(ValueError, match="299"):
        p.transform(da.zeros((2, D - 1), chunks=chunks))
    with pytest.raises(ValueError, match="300"):
        p.transform(da.zeros((2, D), chunks=chunks), start=1)
    with pytest.raises(TypeError, match="complex"):
        p.transform(da.zeros((2, D), chunks=chunks, dtype=complex))
    with pytest.raises(ValueError, match="axis 2"):
        p.transform(da.zeros((2, D), chunks=chunks), axis=2)


@pytest.mark.parametrize("chunks", [-1, 100])
def test_nan_is_found_when_computed(chunks):
    X = da.full((2, D), np.nan, chunks=chunks)
    checked = MAPS[0].transform(X)
    with pytest.raises(ValueError, match="NaN"):
        checked.compute()
    assert np.isnan(MAPS[0].transform(X, check_finite=False).compute()).all()


@pytest.mark.parametrize(("m", "method"), [(100, "lapack"), (5000, "solve")])
@pytest.mark.parametrize("lazy_b", [False, True])
def test_lstsq_reads_each_chunk_once(m, method, lazy_b):
    data, reads = normal(m, 11), []

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    lazy = da.from_array(data, chunks=(m // 4, 6)).map_blocks(read, meta=data[:0, :0])
    found = jl.lstsq(lazy[:, :10], lazy[:, 10] if lazy_b else data[:, 10], method="solve")
    expected = jl.lstsq(data[:, :10], data[:, 10], method="solve")
    assert (found.method, len(reads)) == (method, lazy.npartitions)
    np.testing.assert_allclose(found.x, expected.x, atol=1e-12)
    assert found.residual_norm == pytest.approx(expected.residual_norm, rel=0.08)


def test_solvers_need_known_chunks():
    A = da.ones((5000, 3))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        jl.lstsq(A[A[:, 0] > 0], np.ones(5000), method="solve")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health pages: any port
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("chunks", [(100, D), (200, 100)], ids=["rows", "tiles"])
def test_zarr_to_zarr_survives_the_death_of_a_worker(client, tmp_path, chunks):
    X, p = normal(1200, D).astype(np.float32), MAPS[5]
    zarr.create_array(tmp_path / "in.zarr", data=X, chunks=chunks)

    def die_once(marker, block, block_id=None):
        if block_id == (3, 0) and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return block

    marker = tmp_path / "died"
    source = da.from_zarr(tmp_path / "in.zarr")
    source = source.map_blocks(functools.partial(die_once, marker), meta=X[:0, :0])
    job = p.transform(source).to_zarr(tmp_path / "out.zarr", compute=False)
    client.compute(job).result(timeout=60)

    assert int(marker.read_text()) != os.getpid()
    rounding = 0 if chunks[1] == D else 1e-4
    found = zarr.open_array(tmp_path / "out.zarr")[:]
    np.testing.assert_allclose(found, p.transform(X), rtol=0, atol=rounding)
