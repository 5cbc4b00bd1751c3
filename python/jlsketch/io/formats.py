"""The formats, and which one a file has."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .._support.extras import require
from .reading import Reading


class Format(NamedTuple):
    reader: str  # a module of `readers`, and a name in it
    extensions: str
    is_text: bool = False  # and so may be gzipped


FORMATS = {
    "npy": Format("binary.read_npy", ".npy"),
    **{name: Format("binary.read_vecs", f".{name}") for name in ("fvecs", "bvecs", "ivecs")},
    **{
        name: Format("binary.read_bin", f".{name}")
        for name in ("fbin", "f16bin", "u8bin", "i8bin", "ibin")
    },
    "npz": Format("archives.read_npz", ".npz"),
    "safetensors": Format("archives.read_safetensors", ".safetensors"),
    "hdf5": Format("archives.read_hdf5", ".hdf5 .h5"),
    "zarr": Format("archives.read_zarr", ".zarr"),
    "parquet": Format("parquet.Parquet", ".parquet .pq"),
    "arrow": Format("arrow.Arrow", ".arrow .arrows .feather .ipc"),
    "csv": Format("delimited.Delimited", ".csv .tsv .tab .txt", True),
    "jsonl": Format("jsonl.JsonLines", ".jsonl .ndjson .json", True),
    "word2vec": Format("words.Words", ".vec .emb .w2v", True),
    "svmlight": Format("svmlight.read", ".svm .svmlight .libsvm", True),
    "mtx": Format("mtx.read", ".mtx", True),
}

_NUMBER = rb"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?+"
_SVMLIGHT = rb"(?:[-+0-9.,eE]*)(?:[ \t]+qid:[0-9]+)?(?:[ \t]+[0-9]+:%s)++\s*(?:#.*)?" % _NUMBER
_COUNTS = rb"[0-9]+ ([0-9]+)\s*"
_GLOVE = rb"(?!%s )[^\s,;|]+ -?[0-9]*\.[0-9]+((?: %s)++)\s*" % (_NUMBER, _NUMBER)


def reader_of(format: str) -> Callable[..., Any]:
    module, name = FORMATS[format].reader.split(".")
    reader: Callable[..., Any] = getattr(require(f"{__package__}.readers.{module}", "files"), name)
    return reader


def named_format(path: Path) -> str | None:
    """By the extension alone."""
    name = path.name.lower()
    if path.is_dir():
        marks = ("zarr.json", ".zarray", ".zgroup")
        return "zarr" if any((path / mark).exists() for mark in marks) else None
    for format, (_, extensions, is_text) in FORMATS.items():
        if (name.removesuffix(".gz") if is_text else name).endswith(tuple(extensions.split())):
            return format
    return None


def format_of(path: Path, reading: Reading) -> str:
    if reading.format:
        return reading.format
    if (format := named_format(path)) is None:
        raise ValueError(f"unknown extension: give format= as one of {', '.join(FORMATS)}")
    is_table = reading.column or reading.feature or reading.delimiter or reading.header
    if path.name.lower().endswith((".txt", ".txt.gz")) and not is_table:
        return _text_format(require(f"{__package__}.readers.text", "files").head(path).text)
    return format


def _text_format(head: bytes) -> str:
    """Three formats go by the name .txt. Their first two lines tell them apart."""
    lines = (line for line in head.splitlines() if line.strip() and not line.startswith(b"#"))
    first, second = next(lines, b""), next(lines, b"")
    if any(re.fullmatch(_SVMLIGHT, line) for line in (first, second)):
        return "svmlight"
    if counts := re.fullmatch(_COUNTS, first):
        return "word2vec" if len(second.split()) >= max(3, int(counts[1])) else "csv"
    if (glove := re.fullmatch(_GLOVE, first)) and len(second.split()) > len(glove[1].split()):
        return "word2vec"
    return "csv"
