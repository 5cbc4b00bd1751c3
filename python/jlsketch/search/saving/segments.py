"""A segment's file, and its entry in the manifest."""

import functools
import mmap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._support.progress import progress
from ...data import Array, blocks
from ...data.sparse import canonical, csr
from ..array_files import FileWriter, MappedFile
from ..corpus import Checksums, Corpus
from ..ids import Ids, PackedTexts
from ..labels import Column
from ..scheme import Scheme
from ..segments import Segment
from ..stores.base import Store

_PLAIN_TYPES = ("<f", "<i", "<u", "|i", "|u", "|b")


class SavedSegment(Segment):
    """Opening one reads nothing."""

    owns_rows = False

    def __init__(self, scheme: Scheme, folder: Path, entry: Mapping[str, Any]) -> None:
        super().__init__(entry["rows"])
        self._scheme, self._entry, self._arrays = scheme, entry, entry["file"]["arrays"]
        self._file = MappedFile(folder / Path(entry["file"]["name"]).name, entry["file"]["size"])
        link = entry["link"]
        self.files = (self._file, *([MappedFile(Path(link["path"]), link["size"])] if link else []))
        self.cache["saved"] = [entry]

    def _array(self, name: str) -> Array:
        return self._file.checked(name, self._arrays[name])

    def _corpus(self) -> Corpus:
        scheme, link = self._scheme, self._entry["link"]
        assert scheme.steps is not None
        shape = self.size, scheme.steps.n_features
        if "indptr" in self._arrays:
            values, indices, indptr = map(self._array, ("values", "indices", "indptr"))
            return scheme.corpus(canonical(csr(values, indices, indptr, shape)))
        if "row checksums" not in self._arrays:
            return scheme.corpus(np.broadcast_to(np.zeros(1, scheme.dtype), shape))
        matrix = self.files[-1].view(link) if link else self._array("originals")
        checksums = Checksums(self._array("row checksums"), str(self.files[-1].path), link)
        corpus = scheme.corpus(matrix, checksums=checksums)
        if "subset" not in self._arrays:
            return corpus
        return corpus.select(
            self._file.places("subset", self._arrays["subset"], len(matrix)), False
        )

    @functools.cached_property
    def store(self) -> Store:  # type: ignore[override]
        kind, values = self._entry["store"], self._entry["values"]
        contents = {name: self._array(f"store {name}") for name in _after("store ", self._arrays)}
        store = self._scheme.restored(kind, self._corpus(), values | contents)
        if (count := len(store.corpus)) != self.size:
            raise ValueError(f"{self._file.path} holds {count:,} rows, not {self.size:,}")
        return store

    @functools.cached_property
    def ids(self) -> Ids:  # type: ignore[override]
        if (first := self._entry["first_id"]) is not None:
            return Ids(range(first, first + self.size))
        has_texts = "id texts" in self._arrays
        texts = PackedTexts(self._array("id texts"), self._array("id ends")) if has_texts else None
        ids = Ids(self._array("id keys"), texts)
        order = self._arrays.get("id order")
        ids.order = order and self._file.places("id order", order, self.size)
        return ids

    @functools.cached_property
    def labels(self) -> Mapping[str, Column]:  # type: ignore[override]
        return _SavedLabels(self._file, self._arrays)

    def verify(self) -> None:
        for name in self._arrays:
            self._array(name)
        super().verify()


class _SavedLabels(Mapping[str, Column]):
    """Each is read when it is first used."""

    def __init__(self, file: MappedFile, arrays: Mapping[str, Any]) -> None:
        self._file, self._arrays, self._read = file, arrays, dict[str, Column]()
        self._names = _after("label codes ", arrays)

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            key = f"label values {name}"
            values = Column.values_from_json(self._file.checked(key, self._arrays[key]).tobytes())
            key = f"label codes {name}"
            self._read[name] = Column(
                values, self._file.places(key, self._arrays[key], len(values))
            )
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _after(start: str, names: Iterable[str]) -> list[str]:
    return [name.removeprefix(start) for name in names if name.startswith(start)]


def link_of(segment: Segment) -> dict[str, Any] | None:
    """Where in a file of the user's its originals lie, if they are to be found there."""
    store = segment.store
    if segment.owns_rows or not store.has_originals:
        return None
    if store.corpus.checksums or segment.files:
        return store.corpus.checksums.link if store.corpus.checksums else None
    matrix: Any = store.corpus.rows.matrix
    root = matrix
    while isinstance(root, np.ndarray) and not isinstance(root.base, mmap.mmap):
        root = root.base
    is_mapped = isinstance(root, np.memmap) and root.filename is not None
    if not (is_mapped and matrix.flags.c_contiguous and matrix.dtype.str[:2] in _PLAIN_TYPES):
        raise ValueError(
            'originals="link" needs X to be a memory map of a file, row after row, such as '
            'np.load(path, mmap_mode="r") gives'
        )
    # A slice of a memmap reports its parent's offset.
    offset = root.offset + matrix.ctypes.data - root.ctypes.data
    path = Path(root.filename).resolve()
    described = {"dtype": matrix.dtype.str, "shape": [*matrix.shape], "offset": offset}
    return {"path": str(path), "size": path.stat().st_size, **described}


def write_segment(
    folder: Path, scheme: Scheme, segment: Segment, link: dict[str, Any] | None
) -> dict[str, Any]:
    segment.require_unchanged()
    store, ids, values = segment.store, segment.ids, {}
    with FileWriter(folder, ".segment") as file:
        for name, value in store.contents().items():
            if isinstance(value, np.ndarray):
                file.add(f"store {name}", value)
            else:
                values[name] = value
        if link:
            _write_link(file, store.corpus, link)
        elif store.has_originals:
            _write_originals(file, scheme, store.corpus)
        if not isinstance(ids.keys, range):
            file.add("id keys", ids.keys)
        if ids.order is not None:
            file.add("id order", ids.order)
        if ids.texts is not None:
            texts = PackedTexts.of(ids[:])
            file.add("id texts", texts.data)
            file.add("id ends", texts.ends)
        for name, column in segment.labels.items():
            file.add(f"label values {name}", np.frombuffer(column.to_json(), np.uint8))
            file.add(f"label codes {name}", column.codes)
        return {
            "rows": segment.size,
            "first_id": ids.keys.start if isinstance(ids.keys, range) else None,
            "store": store.kind,
            "values": values,
            "link": link,
            "file": file.finish(),
        }


def _write_originals(file: FileWriter, scheme: Scheme, corpus: Corpus) -> None:
    if scheme.sparse:
        matrix = corpus.originals(slice(None))
        file.add("values", matrix.data)
        file.add("indices", matrix.indices.astype(np.int64))
        file.add("indptr", matrix.indptr.astype(np.int64))
        return
    sums = []

    def checked_blocks() -> Iterator[Array]:
        for span in progress(corpus.rows.spans(blocks.LARGE), "saving"):
            block = np.ascontiguousarray(scheme.cast(corpus.originals(span)))
            sums.append(_core.row_checksums(block))
            yield block

    file.add_blocks("originals", corpus.rows.shape, scheme.dtype, checked_blocks())
    file.add("row checksums", np.concatenate(sums))


def _write_link(file: FileWriter, corpus: Corpus, link: Mapping[str, Any]) -> None:
    if corpus.checksums:
        sums = corpus.checksums.sums
    else:
        sums = _core.row_checksums(np.asarray(corpus.rows.matrix))
        on_disk = MappedFile(Path(link["path"]), link["size"]).view(link)
        if not np.array_equal(sums, _core.row_checksums(on_disk)):
            raise ValueError(f"{link['path']} no longer holds the rows of X")
    file.add("row checksums", sums)
    if corpus.rows.subset is not None:
        file.add("subset", corpus.rows.subset.astype(np.int64))
