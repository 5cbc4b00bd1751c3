"""Each format has a module whose `read` gives `Vectors`."""

import dataclasses
from pathlib import Path

from ..._support.checks import some
from ..._support.extras import require
from .reading import Reading
from .vectors import Vectors, blamed_on

__all__ = ["FORMATS", "Reading", "Vectors", "read"]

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


def read(path: Path, reading: Reading) -> Vectors:
    reading = dataclasses.replace(reading, format=reading.format or _format(path))
    reader = require(f"{__name__}.{FORMATS[str(reading.format)][0]}", "cli")
    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a regular file'}")
    notes: list[str] = []
    with blamed_on(path):
        vectors: Vectors = reader.read(path, reading, notes)
        vectors.notes = tuple(notes)
        if not vectors.n_rows:
            raise ValueError("there are no rows")
        if reading.width not in (None, vectors.width):
            aside = f", besides {some(vectors.label_names)}" if vectors.label_names else ""
            raise ValueError(f"expected {reading.width} features, found {vectors.width}{aside}")
    return vectors


def _format(path: Path) -> str:
    for name, (_, extensions) in FORMATS.items():
        if path.name.lower().endswith(tuple(extensions)):
            return name
    raise ValueError(f"{path}: unknown extension; give --format, one of {', '.join(FORMATS)}")
