"""Each format has a module whose `read` gives `Vectors`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._extras import require
from ..display import listed

if TYPE_CHECKING:
    from ...artifacts import Artifact
    from .vectors import Vectors

# Each format's reader and extensions.
FORMATS = {
    "npy": ("npy", [".npy"]),
    "npz": ("npz", [".npz"]),
    "fvecs": ("vecs", [".fvecs"]),
    "bvecs": ("vecs", [".bvecs"]),
    "parquet": ("parquet", [".parquet", ".pq"]),
    "csv": ("delimited", [".csv", ".tsv", ".tab", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"]),
    "svmlight": ("svmlight", [".svm", ".svmlight", ".libsvm"]),
    "mtx": ("mtx", [".mtx", ".mtx.gz"]),
}


@dataclass(frozen=True)
class Reading:
    """How to read a file. `width` and `names` are the features that it has to meet."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    first_index: int | None = None
    width: int | None = None
    names: tuple[str, ...] | None = None

    def meeting(self, artifact: "Artifact") -> "Reading":
        width = artifact.map.n_features
        if self.width not in (None, width):
            raise ValueError(f"--width is {self.width}, but the map takes {width} features")
        return dataclasses.replace(self, width=width, names=artifact.feature_names)

    def keeping(self, label: str | None) -> "Reading":
        return self if label is None else dataclasses.replace(self, keep=(*self.keep, label))


def read(path: Path, reading: Reading) -> "Vectors":
    reading = dataclasses.replace(reading, format=reading.format or _format(path))
    reader = require(f"{__name__}.{FORMATS[str(reading.format)][0]}", "cli")
    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a regular file'}")
    from .vectors import blamed_on

    with blamed_on(path):
        vectors: Vectors = reader.read(path, reading)
        if not vectors.n_rows:
            raise ValueError("there are no rows")
        if reading.width not in (None, vectors.width):
            aside = f", besides {listed(vectors.label_names)}" * bool(vectors.label_names)
            raise ValueError(f"expected {reading.width} features, found {vectors.width}{aside}")
    return vectors


def read_queries(path: Path, reading: Reading, slices: str | None) -> tuple[Any, Any]:
    """The queries, and each one's slice."""
    queries = read(path, reading.keeping(slices))
    return queries.whole(), queries.label(slices)


def _format(path: Path) -> str:
    for name, (_, extensions) in FORMATS.items():
        if path.name.lower().endswith(tuple(extensions)):
            return name
    raise ValueError(f"{path}: unknown extension; give --format, one of {', '.join(FORMATS)}")
