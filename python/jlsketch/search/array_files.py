"""Files of arrays, which are mapped into memory and checked on first use."""

import math
import mmap
import os
import secrets
import weakref
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Array

ALIGNMENT = 64


class MappedFile:
    def __init__(self, path: Path, size: int) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._now()
        if self._stamp[0] != size:
            raise ValueError(f"{path} has {self._stamp[0]:,} bytes, but was saved with {size:,}")
        self.bytes = np.frombuffer(
            mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ), np.uint8
        )

    def _now(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def require_unchanged(self) -> None:
        """Reading past the end of a file that has shrunk would kill the process."""
        if self._now() != self._stamp:
            raise ValueError(f"{self.path} has been written to since the index was loaded")

    def view(self, described: Mapping[str, Any]) -> Array:
        dtype, shape, offset = np.dtype(described["dtype"]), described["shape"], described["offset"]
        if offset % dtype.itemsize or offset + math.prod(shape) * dtype.itemsize > len(self.bytes):
            raise ValueError(f"{self.path} cannot hold {shape} of {dtype} at byte {offset}")
        return np.ndarray(shape, dtype, self.bytes, offset)

    def checked(self, name: str, described: Mapping[str, Any]) -> Array:
        self.require_unchanged()
        array = self.view(described)
        end = described["offset"] + array.nbytes
        is_padded = not self.bytes[end : end + -end % ALIGNMENT].any()
        if not is_padded or described["crc32"] not in (None, zlib.crc32(array.data)):
            raise ValueError(f"{self.path} is damaged: {name!r} does not match its checksum")
        return array

    def places(self, name: str, described: Mapping[str, Any], count: int) -> Array:
        """An array of places among `count` things."""
        array = self.checked(name, described)
        if not 0 <= array.min() <= array.max() < count:
            raise ValueError(f"{self.path} is damaged: {name!r} must lie in [0, {count})")
        return array


class FileWriter:
    """Writes arrays one after the other, each from a multiple of ALIGNMENT bytes."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._file = (folder / f"{secrets.token_hex(8)}{suffix}").open("xb")
        self._arrays: dict[str, Any] = {}

    def __enter__(self) -> "FileWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, name: str, array: Array) -> None:
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        self.add_blocks(name, array.shape, array.dtype, [array])
        self._arrays[name]["crc32"] = zlib.crc32(array.data)

    def add_blocks(self, name: str, shape: Any, dtype: Any, blocks: Iterable[Array]) -> None:
        """For an array that is checked in another way."""
        offset = self._file.tell()
        self._arrays[name] = {
            "dtype": dtype.str,
            "shape": [*shape],
            "offset": offset,
            "crc32": None,
        }
        for block in blocks:
            self._file.write(block.data)
        self._file.write(bytes(-self._file.tell() % ALIGNMENT))

    def finish(self) -> dict[str, Any]:
        """Its entry in the manifest."""
        self._file.write(bytes(0 if self._file.tell() else ALIGNMENT))  # an empty file has no map
        self._file.flush()
        os.fsync(self._file.fileno())
        return {
            "name": Path(self._file.name).name,
            "size": self._file.tell(),
            "arrays": self._arrays,
        }
