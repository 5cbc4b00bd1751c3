"""Parquet, Arrow, and the files of arrays, through `read`."""

import datetime
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from numpy.testing import assert_array_equal
from pyarrow import feather
from safetensors.numpy import save_file

import jlsketch as jl

pytestmark = pytest.mark.usefixtures("any_pieces")

IDS = np.arange(150) * 3


def save_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=40)


def spark_vectors(E, is_dense):
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32())}
        | {"values": pa.list_(pa.float64())}
    )
    rows = [
        {"type": 1, "values": row}
        if is_dense(i)
        else {"type": 0, "size": 16, "indices": row.nonzero()[0], "values": row[row != 0]}
        for i, row in enumerate(E)
    ]
    return pa.array(rows, kind)


COLUMNS = {
    "list": lambda E: pa.array(list(E)),
    "list view": lambda E: pa.array(E.tolist(), pa.list_view(pa.float64())),
    "fixed size": lambda E: pa.FixedSizeListArray.from_arrays(E.ravel(), 16),
    "of shape (1, 16)": lambda E: pa.array(E[:, None].tolist()),
    "in a struct": lambda E: pa.array([{"model": "m", "values": row} for row in E]),
    "Spark, dense": lambda E: spark_vectors(E, lambda i: True),
    "Spark, mixed": lambda E: spark_vectors(E, lambda i: i % 3),
    "Spark, sparse": lambda E: spark_vectors(E, lambda i: False),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(
    ("name", "save"),
    [("a.parquet", pq.write_table), ("a.feather", feather.write_feather), ("a.arrow", save_stream)],
)
def test_a_column_of_vectors_beside_a_number(E, column, name, save):
    E[E < 0] = 0
    if (column, name) == ("list view", "a.parquet") and int(pa.__version__.split(".")[0]) < 27:
        pytest.skip("older releases may not write these")
    tags = [{"a": [1], "b": "x"}] * 150
    save(pa.table({"tags": [[*t] for t in tags], "v": COLUMNS[column](E), "score": E[:, 0]}), name)
    table = jl.read(name)
    assert table.sparse == (column in ("Spark, mixed", "Spark, sparse"))
    assert_array_equal(table.vectors.toarray() if table.sparse else table.vectors, E)
    assert_array_equal(table.labels["score"], E[:, 0])


def test_a_matrix_in_each_row_is_refused(E):
    pq.write_table(pa.table({"v": E.reshape(150, 2, 8).tolist(), "n": E[:, 0]}), "a.parquet")
    with pytest.raises(ValueError, match="row 0, column 'v' has 2 lists, not 1"):
        jl.read("a.parquet")


@pytest.mark.parametrize("width", [16, 200])
def test_columns_of_numbers(E, width):
    X = np.tile(E, 13)[:, :width].astype(np.float32)
    frame = pl.DataFrame(X).with_columns(id=IDS, name=pl.lit("x"))
    frame.write_parquet("a.parquet", row_group_size=70)
    frame.write_ipc("a.arrow", compression="zstd")
    for name in ("a.parquet", "a.arrow"):
        table = jl.read(name)
        assert_array_equal(table.vectors, X, strict=True)
        assert_array_equal(np.concatenate([block.labels["id"] for block in table.blocks()]), IDS)
        assert table.labels["name"].tolist() == ["x"] * 150


def test_ids_in_a_range_index_and_late_dates_are_kept(E):
    pd.DataFrame({"v": list(E)}, pd.RangeIndex(1000, 1150)).to_parquet("a.parquet")
    (ids,) = jl.read("a.parquet").labels.values()
    assert_array_equal(ids, np.arange(1000, 1150))
    pd.DataFrame({"v": list(E)}).to_parquet("a.parquet")
    assert not jl.read("a.parquet").labels

    day = datetime.datetime(9999, 12, 31)
    table = pa.table({"v": list(E), "until": [day] * 150})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True)
    assert jl.read("a.parquet").labels["until"].tolist() == [day] * 150


def test_a_damaged_page_is_refused(E):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"v": list(E)}), "a.parquet", **options)
    data = Path("a.parquet").read_bytes()
    Path("a.parquet").write_bytes(data.replace(E[70].tobytes(), E[71].tobytes()))
    with pytest.raises(ValueError, match=r"a\.parquet: .*(?i:checksum)"):
        jl.read("a.parquet")


def test_offsets_outside_an_arrow_file_are_refused(E):
    save_stream(pa.table({"v": list(E)}), "a.arrow")
    good, bad = np.int32([0, 16, 32]).tobytes(), np.int32([0, 2**30, 32]).tobytes()
    Path("b.arrow").write_bytes(Path("a.arrow").read_bytes().replace(good, bad))
    with pytest.raises(ValueError, match=r"b\.arrow: "):
        jl.read("b.arrow")


def save_hdf5(path, arrays, **options):
    with pytest.importorskip("h5py").File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=array, chunks=(40, *array.shape[1:]))


ARCHIVES = [
    ("a.npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
    ("a.safetensors", lambda path, arrays: save_file(arrays, path)),
    ("a.hdf5", save_hdf5),
    ("a.h5", lambda path, arrays: save_hdf5(path, arrays, compression="gzip")),
    ("a.zarr", save_zarr),
]


@pytest.mark.parametrize(("name", "save"), ARCHIVES)
def test_named_arrays(E, name, save):
    save(name, {"X": E.astype(np.float16), "ids": IDS, "other": IDS[:3]})
    table = jl.read(name)
    assert_array_equal(table.vectors, E.astype(np.float16), strict=True)
    assert {key: values.tolist() for key, values in table.labels.items()} == {"ids": IDS.tolist()}

    save(name := "b" + name, {"train": E, "test": -E[:9], "neighbors": np.ones((9, 5), np.int32)})
    assert_array_equal(jl.read(name), E)
    assert_array_equal(jl.read(name, column="test"), -E[:9])

    save(name := "c" + name, {"a": E, "b": -E})
    with pytest.raises(ValueError, match="choose one array with column= among 'a', 'b'"):
        jl.read(name)


def test_other_types_of_array(E):
    save_file({"X": E.astype(ml_dtypes.bfloat16)}, "a.safetensors")
    p = jl.SRHT(16, 4, seed=0)
    expected = p.transform(E.astype(ml_dtypes.bfloat16).astype(np.float32))
    assert_array_equal(p.transform(jl.read("a.safetensors")), expected)
    zarr.save_array("a.zarr", E)
    assert_array_equal(jl.read("a.zarr"), E)
    save_hdf5("a.h5", {"group/X": E.astype(">f8"), "words": ["é"] * 150})
    assert_array_equal(jl.read("a.h5"), E)
    assert jl.read("a.h5").labels["words"].tolist() == ["é"] * 150


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.fbin", "f4"), ("a.f16bin", "f2"), ("a.u8bin", "u1"), ("a.i8bin", "i1"), ("a.ibin", "i4")],
)
def test_the_files_of_big_ann(E, name, dtype):
    X = np.abs(20 * E).astype(dtype)
    Path(name).write_bytes(np.uint32(X.shape).tobytes() + X.tobytes())
    assert_array_equal(jl.read(name).vectors, X, strict=True)
    Path("b" + name).write_bytes(Path(name).read_bytes()[:-16])
    with pytest.raises(ValueError, match="the header says 150 x 16 values"):
        jl.read("b" + name)


def test_what_is_not_used_is_not_read(E):
    np.savez_compressed("a.npz", X=E, unused=np.zeros(10**7))
    pq.write_table(
        pa.table({"v": list(np.tile(E, (20, 1))), "text": ["x" * 50_000] * 3000}), "a.parquet"
    )
    tracemalloc.start()
    assert_array_equal(jl.read("a.npz"), E)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    table, before = jl.read("a.parquet"), pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() for _ in table.blocks(())) - before < 10**7
    assert max(pa.total_allocated_bytes() for _ in table.blocks()) - before < 5 * 10**7
