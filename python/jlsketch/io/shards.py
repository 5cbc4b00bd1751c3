"""Finds the files of a source, and reads them as one table."""

import dataclasses
import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from .._support.checks import some
from ..data.sparse import as_csr
from .faults import FileError, NoRowsError, blamed_on
from .formats import named_format
from .reading import Reading
from .table import Block, Part, Table

# pandas' name for an index that has none.
PANDAS_INDEX = "__index_level_0__"
_DATASET_FILES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_NUMBERED = re.compile(r"(.*)-([0-9]+)-of-([0-9]+)\b.*")


@dataclasses.dataclass(frozen=True)
class Shard:
    path: Path
    # What folders such as lang=fr say of all its rows.
    partition: dict[str, str] = dataclasses.field(default_factory=dict)


def find_shards(source: Any, format: str | None, notes: list[str]) -> list[Shard]:
    if isinstance(source, str | os.PathLike):
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes | set):
        raise TypeError(f"the source must be a path, a glob or a list of them, not {source!r}")
    shards = []
    for path in (path for each in source for path in _expanded(os.fspath(each))):
        is_folder = path.is_dir() and named_format(path) is None
        shards += _in_folder(path, format, notes) if is_folder else [Shard(path)]
    if not shards:
        raise ValueError("the list of files is empty")
    return shards


def _expanded(pattern: str) -> list[Path]:
    if Path(pattern).exists():
        return [Path(pattern)]
    if matches := glob.glob(pattern, recursive=True):  # noqa: PTH207 (pathlib takes no root)
        return sorted(map(Path, matches), key=_natural)
    raise FileNotFoundError(f"{pattern}: there is no such file")


def _natural(path: Path) -> list[list[Any]]:
    """Puts part-2 before part-10."""
    runs = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[(int(run), run) if i % 2 else run for i, run in enumerate(each)] for each in runs]


def _in_folder(folder: Path, format: str | None, notes: list[str]) -> list[Shard]:
    if (folder / "_delta_log").exists():
        raise ValueError(f"{folder} is a Delta table, whose folder also holds deleted rows")
    if (state := folder / "state.json").exists() and (folder / "dataset_info.json").exists():
        with blamed_on(state):  # caches lie beside a saved Hugging Face dataset's own files
            listed = json.loads(state.read_bytes())["_data_files"]
            return [Shard(folder / Path(each["filename"]).name) for each in listed]
    files = sorted(_visible(folder), key=_natural)
    formats = {path: named_format(path) for path in files}
    if format is None:
        found = {kind: path.name for path, kind in formats.items() if kind}
        if len(found) > 1:
            raise ValueError(f"{folder} mixes {some(list(found.values()))}: choose with format=")
        format = next(iter(found), "")
    wanted = format if format in formats.values() or not format else None
    if not (chosen := [path for path in files if formats[path] == wanted]):
        raise ValueError(f"{folder} holds no file with a known extension: give format=")
    if others := [path.name for path in files if formats[path] != wanted]:
        notes.append(f"not read from {folder}: {some(others)}")
    _require_one_whole_split(folder, chosen)
    return [Shard(path, _partition(path.relative_to(folder))) for path in chosen]


def _visible(folder: Path) -> Iterator[Path]:
    """Spark and Hadoop start the names of their markers and checksums with _ or a dot."""
    for path in folder.iterdir():
        is_hidden = path.name.startswith(("_", ".")) and "=" not in path.name
        if not is_hidden and path.name not in _DATASET_FILES:
            yield from _visible(path) if path.is_dir() and not named_format(path) else [path]


def _require_one_whole_split(folder: Path, files: list[Path]) -> None:
    """Hugging Face names its files like train-00001-of-00004."""
    splits: dict[tuple[Path, int], set[int]] = {}
    for path in files:
        if match := _NUMBERED.fullmatch(path.name):
            splits.setdefault((path.with_name(match[1]), int(match[3])), set()).add(int(match[2]))
    names = [str(split.relative_to(folder)) for split, _ in splits]
    if len(splits) > 1:
        raise ValueError(f"{folder} holds the splits {some(names)}: name one, by folder or glob")
    for (_, count), numbers in splits.items():
        if len(numbers) != count:
            raise ValueError(
                f"{folder} holds {len(numbers)} of the {count} shards of {names[0]!r}; "
                "a glob reads just those"
            )


def _partition(path: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(name): unquote(value) for name, value in pairs}


class Shards(Table):
    """Only one file is open at a time, so there may be any number."""

    def __init__(
        self, shards: Sequence[Shard], reading: Reading, open_file: Callable[..., Table]
    ) -> None:
        super().__init__(f"{shards[0].path} and {len(shards) - 1:,} more")
        self.paths, self._open_file = [shard.path for shard in shards], open_file
        partitions = shards[0].partition
        self._reading = dataclasses.replace(
            reading, keep=tuple(name for name in reading.keep if name not in partitions)
        )
        if not self._survey(shards):
            # pandas leaves out an index of 0, 1, 2..., which may be just the first shard's.
            self._reading = self._reading.keeping(PANDAS_INDEX)
            self._survey(shards)

    def _survey(self, shards: Sequence[Shard]) -> bool:
        """False if they agree in all but having a pandas index."""
        self._shards: list[tuple[Shard, Reading]] = []
        reading, counts, notes = self._reading, [], dict[str, None]()
        for shard in shards:
            try:
                table = self._open_file(shard.path, reading)
            except FileError as error:
                if isinstance(error.__cause__, NoRowsError):
                    continue
                raise
            labels = list(dict.fromkeys([*table.label_names, *shard.partition]))
            self._shards.append((shard, reading))
            if len(self._shards) == 1:
                self._take_after(table, labels)
                reading = dataclasses.replace(reading, **table.alike)
            odd = set(labels) ^ set(self.label_names)
            if odd == {PANDAS_INDEX} and PANDAS_INDEX not in reading.keep:
                return False
            self._require_agreement(table, sorted(odd))
            self.dtype = np.result_type(self.dtype, table.dtype)
            self.spec = self.spec if self.spec == table.spec else None
            counts.append(table.known_rows)
            notes |= dict.fromkeys(table.notes)
        if not self._shards:
            raise FileError(f"{self.source}: there are no rows")
        self.known_rows = None if None in counts else sum(filter(None, counts))
        self.notes = list(notes)
        return True

    def _take_after(self, first: Table, labels: list[str]) -> None:
        self.width, self.feature_names, self.label_names = first.width, first.feature_names, labels
        self.dtype, self.sparse = first.dtype, first.sparse
        self.column, self.spec = first.column, first.spec

    def _require_agreement(self, table: Table, odd: list[str]) -> None:
        first = self._shards[0][0].path
        if table.width != self.width:
            fault = f"has {table.width} features, but {first} has {self.width}"
        elif odd or table.feature_names != self.feature_names:
            names = {*(table.feature_names or ())} ^ {*(self.feature_names or ())}
            fault = f"and {first} differ in the columns {some(odd or sorted(names))}"
        elif table.spec and self.spec and table.spec != self.spec:
            fault = f"was projected by {table.spec!r}, but {first} by {self.spec!r}"
        else:
            return
        raise FileError(f"{table.source} {fault}")

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        return ((block.vectors, block.labels) for block in self._blocks(labels))

    def _blocks(self, labels: Sequence[str]) -> Iterator[Block]:
        start = 0
        for shard, reading in self._shards:
            table = self._open_file(shard.path, reading)
            for block in table.blocks([name for name in labels if name in table.label_names]):
                vectors, count = block.vectors, block.vectors.shape[0]
                if table.sparse != self.sparse:
                    vectors = as_csr(vectors) if self.sparse else vectors.toarray()
                found = {name: np.full(count, value) for name, value in shard.partition.items()}
                found |= block.labels
                yield block._replace(
                    start=start,
                    vectors=vectors.astype(self.dtype, copy=False),
                    labels={name: found[name] for name in labels},
                )
                start += count

    def label_parts(self, name: str) -> Iterator[Any]:
        for shard, reading in self._shards:
            table = self._open_file(shard.path, reading)
            if name in table.label_names:
                yield from table.label_parts(name)
            else:
                for block in table.blocks(()):
                    yield np.full(block.vectors.shape[0], shard.partition[name])
