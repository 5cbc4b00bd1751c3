"""Files of named arrays: one is the vectors, and flat ones as long as it are labels."""

import functools
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..._support.checks import some
from ..._support.extras import require
from ...data import Array
from ..reading import Reading
from ..table import MatrixTable, Table

# safetensors' names for the types that NumPy or ml_dtypes has.
_TENSOR_TYPES = {"BOOL": "bool", "BF16": "bfloat16"} | {
    f"{kind[0].upper()}{bits}": f"{kind}{bits}"
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
}


class _Stored:
    """An array that is read only when rows of it are asked for."""

    def __init__(self, shape: Any, dtype: Any, rows: Callable[[Any], Any]) -> None:
        self.shape, self.dtype, self._rows = tuple(shape), np.dtype(dtype).newbyteorder("="), rows

    def __getitem__(self, rows: Any) -> Array:
        return np.asarray(self._rows(rows), self.dtype)


def _chosen(arrays: Mapping[str, Any], reading: Reading) -> str:
    matrices = [name for name, array in arrays.items() if len(array.shape) == 2]
    if {"train", "test"} <= set(matrices):  # as ann-benchmarks lays them out
        matrices = [reading.split]
    chosen = reading.column or matrices
    if len(chosen) != 1 or chosen[0] not in arrays:
        raise ValueError(f"choose one array with column= among {some(list(arrays)) or 'none'}")
    if arrays[chosen[0]].dtype.hasobject:
        raise ValueError(f"{chosen[0]!r} is not an array of plain numbers")
    return chosen[0]


def _table(path: Path, arrays: Mapping[str, Any], name: str, matrix: Any = None) -> Table:
    stored = arrays[name]
    if len(stored.shape) not in (1, 2):
        raise ValueError(f"{name!r} has shape {stored.shape}, so is not rows of vectors")
    rows = stored.shape[:-1]
    labels = {key: array for key, array in arrays.items() if array.shape == rows != ()}
    if matrix is None:
        matrix = stored if rows else stored[:]
    table = MatrixTable(path, matrix, labels)
    table.alike = {"column": (name,)}
    if others := [key for key in arrays if key != name and key not in labels]:
        table.notes.append(f"read the array {name!r}, and not {some(others)}")
    return table


def read_npz(path: Path, reading: Reading) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): _member(path, archive, name) for name in members}
    if {"format", "shape", "data"} <= set(arrays):
        reading.refuse_columns()
        return MatrixTable(path, require("scipy.sparse", "files").load_npz(path))
    name = _chosen(arrays, reading)
    pickled = [key for key, array in arrays.items() if array.dtype.hasobject]
    table = _table(
        path, {k: v for k, v in arrays.items() if k not in pickled}, name, arrays[name][:]
    )
    if pickled:
        table.notes.append(f"left out, since they are not plain numbers or text: {some(pickled)}")
    return table


def _member(path: Path, archive: zipfile.ZipFile, name: str) -> _Stored:
    with archive.open(name) as file:
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )

    @functools.cache
    def whole() -> Array:
        with zipfile.ZipFile(path) as archive, archive.open(name) as file:
            return npy.read_array(file, allow_pickle=False)

    return _Stored(shape, dtype, lambda rows: whole()[rows])


def read_safetensors(path: Path, reading: Reading) -> Table:
    require("ml_dtypes", "files")  # which teaches NumPy bfloat16
    file = require("safetensors", "files").safe_open(path, "numpy")
    arrays = {}
    for name in file.keys():  # noqa: SIM118 (it is no mapping)
        tensor = file.get_slice(name)
        dtype = _TENSOR_TYPES.get(tensor.get_dtype(), object)
        arrays[name] = _Stored(tensor.get_shape(), dtype, tensor.__getitem__)
    return _table(path, arrays, _chosen(arrays, reading))


def read_hdf5(path: Path, reading: Reading) -> Table:
    h5py = require("h5py", "files")
    arrays: dict[str, _Stored] = {}

    def rows_of(name: str, rows: Any) -> Any:
        with h5py.File(path) as file:  # left open, it would lock writers out
            dataset = file[name]
            return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[rows]

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            dtype = object if h5py.check_string_dtype(item.dtype) else item.dtype
            arrays[name] = _Stored(item.shape, dtype, functools.partial(rows_of, name))

    with h5py.File(path) as file:
        file.visititems(add)
        name = _chosen(arrays, reading)
        dataset, matrix = file[name], None
        # Without chunks or compression, the values lie in the file as they would in memory.
        is_plain = dataset.size and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
        if is_plain and (offset := dataset.id.get_offset()) is not None:
            matrix = np.memmap(path, dataset.dtype, "r", offset, dataset.shape)
        distance = file.attrs.get("distance")
    table = _table(path, arrays, name, matrix)
    if isinstance(distance, str):
        table.notes.append(f"the file gives its distance as {distance!r}")
    return table


def read_zarr(path: Path, reading: Reading) -> Table:
    zarr = require("zarr", "files")
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        reading.refuse_columns()
        return _table(path, {"": root}, "")
    members = sorted(root.members(max_depth=None), key=lambda member: member[0])
    arrays = {name: item for name, item in members if isinstance(item, zarr.Array)}
    return _table(path, arrays, _chosen(arrays, reading))
